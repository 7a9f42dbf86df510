package attribution

import (
	"bytes"
	"encoding/json/v2"
	"os"
	"time"

	"github.com/harness/harness/internal/workspace/merge"
)

// logLine is one line of a turn's activity log, which is JSON Lines. The log
// is not synced. What a power loss takes from it counts as the user's work, and
// so is left alone.
type logLine struct {
	Time        int64        `json:"time"`
	IsStart     bool         `json:"start,omitzero"`
	IsEnd       bool         `json:"end,omitzero"`
	IsExact     bool         `json:"exact,omitzero"` // the tool wrote only Paths
	IsUnwatched bool         `json:"unwatched,omitzero"`
	Paths       []merge.Path `json:"paths,omitempty"` // touched, or at the end written
	Removed     []merge.Path `json:"removed,omitempty"`
}

// activityLog appends to a log. After a failure it does nothing.
type activityLog struct{ file *os.File }

func createLog(path string) *activityLog {
	file, _ := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	return &activityLog{file}
}

func openLog(path string) *activityLog {
	file, _ := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	return &activityLog{file}
}

// WriteUnwatchedLog writes at path the log of one command that ran from start
// until its owner was killed, at some time after lastAlive.
func WriteUnwatchedLog(path string, start, lastAlive time.Time) {
	log := createLog(path)
	defer log.close()
	log.append(logLine{Time: start.UnixNano(), IsStart: true, IsUnwatched: true})
	log.append(logLine{Time: max(start.UnixNano(), lastAlive.UnixNano())})
}

func (l *activityLog) append(line logLine) {
	if l.file != nil && appendLine(l.file, line) != nil {
		l.close()
	}
}

func (l *activityLog) close() {
	if l.file != nil {
		l.file.Close()
		l.file = nil
	}
}

// appendLine starts with the line break, so that a torn line costs only itself.
func appendLine[T logLine | edit](file *os.File, line T) error {
	data, err := json.Marshal(line)
	if err == nil {
		_, err = file.Write(append([]byte{'\n'}, data...))
	}
	return err
}

// readLines returns the lines of the file at path that are whole.
func readLines[T logLine | edit](path string) (lines []T) {
	data, _ := os.ReadFile(path)
	for text := range bytes.Lines(data) {
		var line T
		if json.Unmarshal(text, &line) == nil {
			lines = append(lines, line)
		}
	}
	return lines
}

// readLog returns the evidence of the tools that ended at or after since.
func readLog(path string, since int64) *Evidence {
	e := newEvidence(since, false)
	var tool *runningTool
	finish := func(written []string) {
		if tool != nil && (tool.end >= since || tool.isKilled && tool.end+killGrace >= since) {
			e.addTool(tool, written)
		}
		tool = nil
	}
	for _, line := range readLines[logLine](path) {
		if line.IsStart {
			finish(nil)
			tool = &runningTool{start: line.Time, isCommand: true, isWatched: true, isKilled: true, isPresent: map[string]bool{}}
		}
		if tool == nil {
			continue
		}
		tool.end, tool.isWatched = line.Time, tool.isWatched && !line.IsUnwatched
		if line.IsEnd {
			tool.isKilled, tool.isCommand = false, !line.IsExact
			finish(fromPaths(line.Paths))
			continue
		}
		for _, path := range line.Paths {
			tool.touch(string(path), true)
		}
		for _, path := range line.Removed {
			tool.touch(string(path), false)
		}
	}
	finish(nil)
	return e
}

func toPaths(names []string) (paths []merge.Path) {
	for _, name := range names {
		paths = append(paths, merge.Path(name))
	}
	return paths
}

func fromPaths(paths []merge.Path) (names []string) {
	for _, path := range paths {
		names = append(names, string(path))
	}
	return names
}
