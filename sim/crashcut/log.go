package crashcut

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/log"
	"github.com/harness/harness/sim/simdisk"
)

const logPath = "/log.jsonl"

func logScenarios() []Scenario {
	return []Scenario{{
		Name:      "log-groups",
		live:      func(l *life) error { return liveLog(l, commitGroups) },
		bounds:    [...]bounds{cuts(32, 7, 4, 13, 3), cuts(16, 1, 14, 1, 10), cuts(12, 1, 16, 1, 12)},
		sometimes: everyLife(markTornTail, markUnacknowledged, markGarbageRefused),
	}, {
		Name:      "log-append-during-sync",
		live:      func(l *life) error { return liveLog(l, commitOverlapping) },
		bounds:    [...]bounds{cuts(32, 11, 3, 17, 3), cuts(16, 1, 9, 1, 9), cuts(10, 1, 14, 1, 14)},
		sometimes: everyLife(markTornTail, markUnacknowledged),
	}}
}

func logPayload(text string) []byte { return []byte(`{"t":"` + text + `"}`) }

func logText(row log.Row) string {
	return strings.TrimSuffix(strings.TrimPrefix(string(row.Payload), `{"t":"`), `"}`)
}

func openLog(fsys disk.FS) (w *log.Writer, found []string, err error) {
	w, err = log.Open(fsys, logPath, 0, func(row log.Row) error {
		found = append(found, logText(row))
		return nil
	})
	return w, found, err
}

func commit(w *log.Writer, texts ...string) error {
	for _, text := range texts {
		if _, err := w.Append(logPayload(text)); err != nil {
			return err
		}
	}
	return w.Sync()
}

func liveLog(l *life, work func(*life, *log.Writer) error) error {
	if err := l.observe(func() error { return readLog(l) }); err != nil {
		return err
	}
	size := l.size(logPath)
	w, found, err := openLog(l.disk)
	if err != nil {
		return err
	}
	l.search.mark(markTornTail, l.size(logPath) < size)
	if err := l.recovered(found); err != nil {
		return err
	}
	if err := work(l, w); err != nil {
		return l.ended(err, func() error { return commit(w, "late") })
	}
	return l.observe(func() error { return readLog(l) })
}

// readLog checks what a read-only open finds.
func readLog(l *life) error {
	r, err := log.OpenReader(l.disk, logPath)
	if errors.Is(err, fs.ErrNotExist) {
		return l.oracle.admits(nil)
	}
	if err != nil {
		return err
	}
	var found []string
	for row, err := range r.Rows(0) {
		if err != nil {
			return err
		}
		found = append(found, logText(row))
	}
	return l.oracle.admits(found)
}

// commitGroups syncs groups of rows, one after another.
func commitGroups(l *life, w *log.Writer) error {
	for _, size := range [][]int{{1, 3, 2}, {2, 1}, {1}}[l.number] {
		var texts []string
		for i := range size {
			texts = append(texts, l.name(i))
		}
		l.submit(texts...)
		if err := commit(w, texts...); err != nil {
			return err
		}
		l.acknowledge()
	}
	return nil
}

// commitOverlapping appends a row while each sync is at the disk, as another
// goroutine would. That row belongs to the next group.
func commitOverlapping(l *life, w *log.Writer) error {
	var late error
	after := l.disk.After
	l.disk.After = func(op simdisk.Op, path string) {
		if after(op, path); op == simdisk.Write {
			text := l.name(0)
			l.submit(text)
			_, late = w.Append(logPayload(text))
		}
	}
	for range lastLife + 1 - l.number {
		text := l.name(3)
		l.submit(text)
		group := len(l.oracle.submitted)
		if err := errors.Join(commit(w, text), late); err != nil {
			return err
		}
		l.oracle.acknowledged = group
		l.snap("an", "acknowledgement")
	}
	return nil
}
