package crashcut

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/log"
	"github.com/harness/harness/sim/simdisk"
)

const (
	sweepSector = 16

	markLastRow = "damage in the last row was reported"
	markNewer   = "a newer version was refused"
	markFenced  = "a writer was fenced"
)

func sweepScenarios() []Scenario {
	return []Scenario{
		{Name: "log-damage", sweep: sweepDamage, sometimes: []string{markLastRow, markNewer}},
		{Name: "stale-checkpoints", sweep: sweepCheckpoints, sometimes: []string{markFromCheckpoint}},
		{Name: "unreadable-stop", sweep: sweepStop, sometimes: []string{markStopFound, markStopUnread, markStopMalformed}},
		{Name: "two-writers", sweep: sweepWriters, sometimes: []string{markFenced}},
	}
}

// sweepDamage spoils each byte of a synced log, in ways that no crash can.
func sweepDamage(s *search) error {
	d := simdisk.New(sweepSector)
	w, _, err := openLog(d)
	if err == nil {
		err = errors.Join(commit(w, "a", "b"), commit(w, "c"), commit(w, "d", "e"))
	}
	good, readErr := disk.ReadFile(d, logPath)
	if err := errors.Join(err, readErr); err != nil {
		return s.enforce(violated(RecoverySucceeds, "%v", err), "writing the log")
	}
	lastGroup := bytes.Index(good, []byte(`{"t":"d"`))
	for at := range len(good) - 1 { // without its last line feed the log is still whole
		for how, bad := range spoil(good, at, lastGroup) {
			err := s.checkDamage(good, bad, at)
			if err := s.enforce(err, fmt.Sprintf("byte %d of %d %s", at, len(good), how)); err != nil {
				return err
			}
		}
	}
	return nil
}

func spoil(good []byte, at, lastGroup int) iter.Seq2[string, []byte] {
	put := func(length int, with ...byte) []byte { return slices.Concat(good[:at], with, good[at+length:]) }
	return func(yield func(string, []byte) bool) {
		ways := []struct {
			how  string
			bad  []byte
			when bool
		}{
			{"had bit 0 flipped", put(1, good[at]^1), true},
			{"had bit 1 flipped", put(1, good[at]^2), true},
			{"had bit 5 flipped", put(1, good[at]^32), true},
			{"became a line feed", put(1, '\n'), good[at] != '\n'},
			{"was removed", put(1), true},
			{"was doubled", put(0, good[at]), good[at] != '\n'},
			// One zero that starts a row and ends a sector is a possible tear.
			{"became zero", put(1, 0), at < lastGroup || good[at-1] != '\n' || (at+1)%sweepSector != 0},
			{"began a sector of zeros", put(min(sweepSector, len(good)-at), make([]byte, sweepSector)...), at < lastGroup && at%sweepSector == 0},
			{"began a row that was removed", put(bytes.IndexByte(good[at:], '\n') + 1), at <= lastGroup && (at == 0 || good[at-1] == '\n')},
		}
		for _, way := range ways {
			if way.when && !yield(way.how, way.bad) {
				return
			}
		}
	}
}

func (s *search) checkDamage(good, bad []byte, at int) error {
	d := simdisk.New(sweepSector)
	if err := disk.Replace(d, logPath, bad); err != nil {
		return err
	}
	key := d.Key()
	s.report.Images[key] = struct{}{}
	s.report.Recoveries++
	_, found, err := openLog(d)
	offset := int64(-1)
	if damage, ok := errors.AsType[*log.DamageError](err); ok {
		offset = damage.Offset
	} else if newer, ok := errors.AsType[*log.VersionError](err); ok {
		offset = newer.Offset
		s.mark(markNewer, true)
	}
	if row := bytes.LastIndexByte(good[:at], '\n') + 1; offset != int64(row) || d.Key() != key {
		return violated(DamageReported, "the row at %d is damaged, and Open found %q and returned: %v", row, found, err)
	}
	s.mark(markLastRow, bytes.Count(good[at:], []byte("\n")) == 1)
	return nil
}

// sweepWriters lets a second process take each kind of log from a first, which
// then wakes and writes.
func sweepWriters(s *search) error {
	takeovers := []struct {
		name string
		run  func(d *simdisk.Disk, rows int) (stale func() error, err error)
	}{
		{"a log was appended to", takeLog},
		{"a log was replaced by a copy", replaceLog},
		{"a history was appended to", func(d *simdisk.Disk, rows int) (func() error, error) { return takeHistory(d, rows, rows) }},
		{"a history was cut and appended to", func(d *simdisk.Disk, rows int) (func() error, error) { return takeHistory(d, rows+2, rows) }},
	}
	for _, takeover := range takeovers {
		for rows := range 4 {
			d := simdisk.New(sweepSector)
			stale, err := takeover.run(d, rows)
			if err != nil {
				err = violated(RecoverySucceeds, "%v", err)
			} else {
				err = s.checkFenced(d, stale)
			}
			if err := s.enforce(err, fmt.Sprintf("after %d rows %s", rows, takeover.name)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *search) checkFenced(d *simdisk.Disk, stale func() error) error {
	key := d.Key()
	s.report.Images[key] = struct{}{}
	s.report.Recoveries++
	if err := stale(); !errors.Is(err, log.ErrFenced) || d.Key() != key {
		return violated(FencedWritesNothing, "the old writer returned %v (disk changed: %t)", err, d.Key() != key)
	}
	s.mark(markFenced, true)
	return nil
}

func writeLog(d *simdisk.Disk, rows int) (stale func() error, err error) {
	w, _, err := openLog(d)
	if err != nil {
		return nil, err
	}
	return func() error { return commit(w, "stale") }, commit(w, slices.Repeat([]string{"row"}, rows)...)
}

func takeLog(d *simdisk.Disk, rows int) (stale func() error, err error) {
	if stale, err = writeLog(d, rows); err == nil {
		_, err = writeLog(d, 1)
	}
	return stale, err
}

func replaceLog(d *simdisk.Disk, rows int) (stale func() error, err error) {
	stale, err = writeLog(d, rows)
	data, readErr := disk.ReadFile(d, logPath)
	return stale, errors.Join(err, readErr, disk.Replace(d, logPath, data))
}

func takeHistory(d *simdisk.Disk, rows, committed int) (stale func() error, err error) {
	row := history.Row{Kind: history.Input, Text: "row"}
	first, _, err := history.Open(d, agentDir, 1, 0)
	if err != nil {
		return nil, err
	}
	if _, err := first.Append(0, slices.Repeat([]history.Row{row}, rows)...); err != nil {
		return nil, err
	}
	second, _, err := history.Open(d, agentDir, 1, int64(committed))
	if err == nil {
		_, err = second.Append(int64(committed), row)
	}
	return func() error {
		_, err := first.Append(int64(committed), row)
		return err
	}, err
}
