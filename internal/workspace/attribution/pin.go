package attribution

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"

	"github.com/harness/harness/internal/workspace/snapshot"
)

// pin keeps the files at paths as a tool has just left them, so that an edit
// that the user makes before the next snapshot can be told from the tool's.
// Those that content lacks are read, if they are few and small. A file that
// does not have digest, where that is set, has been edited already.
func (r *Recorder) pin(paths []string, content map[string]snapshot.Entry, digest string) {
	const maxReads, maxFileSize = 16, 256 << 10
	if len(paths) == 0 {
		return
	}
	project, err := r.config.Disk.Open(r.config.Project)
	if err != nil {
		return
	}
	defer project.Close()
	readCount := 0
	for _, path := range paths {
		if snapshot.InGit(path) || r.evidence.idle.Covers(path) {
			continue
		}
		e, isKnown := content[path]
		if !isKnown && readCount < maxReads {
			readCount++
			e, isKnown = snapshot.ReadLive(r.config.Disk, project, path, maxFileSize)
		}
		if sum := sha256.Sum256([]byte(e.Text)); isKnown && digest != "" && hex.EncodeToString(sum[:]) != digest {
			r.evidence.idle.Add(path)
		} else if isKnown {
			r.evidence.pinned[path] = e
		}
	}
}

// Unpin drops the pinned files at the paths of changes, which a snapshot has
// seen, if someone else has touched them since the tool.
func (r *Recorder) Unpin(changes []snapshot.Change) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range changes {
		if r.evidence.idle.Covers(c.Path) {
			delete(r.evidence.pinned, c.Path)
		}
	}
}

// unpin drops the pinned files that tool may have changed. It has said that it wrote those in written.
func (e *Evidence) unpin(tool *runningTool, written []string) {
	if len(e.pinned) == 0 {
		return
	}
	var changed snapshot.PathSet
	for _, path := range written {
		changed.Add(path)
	}
	for i := 0; tool.isCommand && i < len(tool.touched); i++ {
		changed.Add(tool.touched[i])
	}
	maps.DeleteFunc(e.pinned, func(path string, _ snapshot.Entry) bool { return changed.Covers(path) || tool.isUnwatchedCommand() })
}

func (i interval) isUnwatchedCommand() bool { return i.isCommand && !i.isWatched }
