package crashcut

import (
	"bytes"
	"slices"

	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/history"
)

const (
	agentDir    = "/agents/root"
	livePath    = agentDir + "/" + history.LiveFile
	archivePath = agentDir + "/" + history.ArchiveFile

	markUncommittedCut = "uncommitted rows were cut"
	markBothFiles      = "a row was in both files"
)

func historyScenarios() []Scenario {
	return []Scenario{{
		Name:      "history-append",
		live:      func(l *life) error { return liveHistory(l, appendAndCut) },
		bounds:    [...]bounds{cuts(64, 23, 3, 41, 3), cuts(32, 1, 6, 1, 6), cuts(16, 1, 12, 1, 12)},
		sometimes: everyLife(markUncommittedCut),
	}, {
		Name:      "history-rotate",
		live:      func(l *life) error { return liveHistory(l, appendAndRotate) },
		bounds:    [...]bounds{cuts(128, 97, 2, 131, 2), cuts(64, 1, 6, 7, 5), cuts(32, 1, 9, 1, 9)},
		sometimes: everyLife(markUncommittedCut, markBothFiles, markLostRename),
	}}
}

// liveHistory lets the oracle stand in for the journal: an acknowledgement
// commits the rows, and the start of the context, at once.
func liveHistory(l *life, work func(*life, *history.Store) error) error {
	committed := l.oracle.submitted[:l.oracle.acknowledged]
	store, err := openHistory(l, l.oracle.context, committed)
	if err != nil {
		return err
	}
	if err := l.recovered(committed); err != nil {
		return err
	}
	if err := work(l, store); err != nil {
		return l.ended(err, func() error {
			_, err := store.Append(store.End(), history.Row{Kind: history.Input, Text: "late"})
			return err
		})
	}
	return l.observe(func() error { return readHistory(l, l.oracle.submitted) })
}

// openHistory recovers a history, and checks it against the committed rows.
func openHistory(l *life, context int64, committed []string) (*history.Store, error) {
	if err := l.observe(func() error { return readHistory(l, committed) }); err != nil {
		return nil, err
	}
	_, archived, live := historyLines(l)
	size := l.size(livePath)
	store, rows, err := history.Open(l.disk, agentDir, context, int64(len(committed)))
	if err != nil {
		return nil, err
	}
	l.search.mark(markUncommittedCut, archived == 0 && context == 0 && l.size(livePath) < size)
	l.search.mark(markBothFiles, archived > 0 && archived+live > len(committed) && l.size(livePath) < size)
	var found []string
	for _, row := range rows {
		found = append(found, row.Text)
	}
	if err := exactly(committed[max(context, 1)-1:]).admits(found); err != nil {
		return nil, err
	}
	whole, archived, live := historyLines(l)
	if !whole || archived != int(max(context-2, 0)) || archived+live != len(committed) {
		return nil, violated(RotationFinishes, "the archive has %d rows and the live file %d (whole: %t); the context is rows %d to %d",
			archived, live, whole, context, len(committed))
	}
	return store, nil
}

func exactly(rows []string) oracle { return oracle{submitted: rows, acknowledged: len(rows)} }

// historyLines counts the lines of both files, and says if each ends with one.
func historyLines(l *life) (whole bool, archived, live int) {
	whole = true
	count := func(path string) int {
		l.observing = true
		data, _ := disk.ReadFile(l.disk, path) // a missing file has no lines
		l.observing = false
		whole = whole && (len(data) == 0 || data[len(data)-1] == '\n')
		return bytes.Count(data, []byte("\n"))
	}
	archived, live = count(archivePath), count(livePath)
	return whole, archived, live
}

// readHistory checks what a reader finds in both files.
func readHistory(l *life, committed []string) error {
	var found []string
	for row, err := range history.NewReader(l.disk, agentDir, 1).Rows(int64(len(committed))) {
		if err != nil {
			return violated(AcknowledgedSurvives, "read %q of the committed %q, then: %v", found, committed, err)
		}
		found = append(found, row.Text)
	}
	return exactly(committed).admits(found)
}

// publish appends rows after the committed ones, and does not commit them.
func publish(l *life, store *history.Store, after int, kinds ...history.Kind) ([]string, error) {
	var rows []history.Row
	var texts []string
	for _, kind := range kinds {
		texts = append(texts, l.name(l.names%3))
		rows = append(rows, history.Row{Kind: kind, Text: texts[len(texts)-1]})
	}
	_, err := store.Append(int64(after), rows...)
	return texts, err
}

func commitRows(l *life, store *history.Store, kinds ...history.Kind) error {
	texts, err := publish(l, store, l.oracle.acknowledged, kinds...)
	if err != nil {
		return err
	}
	l.submit(texts...)
	if slices.Contains(kinds, history.Setup) && len(l.oracle.submitted) > 2 {
		l.oracle.context = int64(len(l.oracle.submitted))
	}
	l.acknowledge()
	return nil
}

// appendAndCut overwrites two rows that were never committed with one that is.
func appendAndCut(l *life, store *history.Store) error {
	if l.number == 0 {
		if err := commitRows(l, store, history.Setup, history.Input); err != nil {
			return err
		}
	}
	if l.number < lastLife {
		if _, err := publish(l, store, l.oracle.acknowledged, history.Reply, history.Result); err != nil {
			return err
		}
	}
	return commitRows(l, store, history.Input)
}

// appendAndRotate ends a context in each life but the last.
func appendAndRotate(l *life, store *history.Store) error {
	if err := commitRows(l, store, history.Input); err != nil || l.number == lastLife {
		return err
	}
	if err := commitRows(l, store, history.Reply, history.Boundary, history.Setup); err != nil {
		return err
	}
	return store.Rotate(l.oracle.context)
}
