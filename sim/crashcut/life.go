package crashcut

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/harness/harness/internal/log"
	"github.com/harness/harness/sim/simdisk"
)

// oracle is what the world outside the disk knows.
type oracle struct {
	submitted    []string // never changed in place
	acknowledged int
	context      int64 // where a history's live context starts
	// garbage is set while the disk may hold bytes that were never written.
	// That is outside the fault model: recovery may refuse, but not be wrong.
	garbage bool
}

func (o oracle) key() string {
	return strings.Join(o.submitted, ",") + ";" + strconv.Itoa(o.acknowledged) + ";" +
		strconv.FormatInt(o.context, 10) + ";" + strconv.FormatBool(o.garbage)
}

// admits checks the rows that were found on the disk.
func (o oracle) admits(found []string) error {
	if len(found) > len(o.submitted) || !slices.Equal(found, o.submitted[:len(found)]) {
		return violated(NothingInvented, "found %q, and %q were submitted", found, o.submitted)
	}
	if len(found) < o.acknowledged {
		return violated(AcknowledgedSurvives, "found %q, and %q were acknowledged", found, o.submitted[:o.acknowledged])
	}
	return nil
}

// fault fails one call, counted from 1. The zero fault fails none.
type fault struct {
	call  int
	errno syscall.Errno
}

// snapshot is a moment at which a life can end. Nothing in memory survives it.
type snapshot struct {
	life        *life
	disk        *simdisk.Disk
	oracle      oracle
	recovering  bool
	after, path string
}

// life is one process, from its start on an image.
type life struct {
	start
	search     *search
	fault      fault
	calls      int
	mutations  int
	names      int
	recovering bool
	observing  bool // the checker itself is reading, so calls neither count nor fail
	snapshots  []snapshot
}

func newLife(s *search, from start, f fault) *life {
	l := &life{start: from, search: s, fault: f, recovering: true}
	l.disk = from.disk.Clone()
	l.disk.Before = l.before
	l.disk.After = func(op simdisk.Op, path string) {
		l.mutations++
		l.snap(string(op), path)
	}
	return l
}

func (l *life) String() string {
	if l.failed() {
		return fmt.Sprintf("in life %d, with %q at call %d", l.number+1, l.fault.errno, l.fault.call)
	}
	return fmt.Sprintf("in life %d", l.number+1)
}

func (l *life) before(op simdisk.Op, _ string) error {
	if l.observing {
		return nil
	}
	if l.calls++; l.calls != l.fault.call {
		return nil
	}
	l.search.mark(markFailedSync, op == simdisk.Sync)
	l.search.mark(markShortWrite, op == simdisk.Write && l.fault.errno == syscall.ENOSPC)
	return l.fault.errno
}

func (l *life) failed() bool { return l.fault.call > 0 && l.calls >= l.fault.call }

// snap takes a snapshot. Before its fault, a life has only those of the life without one.
func (l *life) snap(after, path string) {
	if l.number < lastLife && l.calls >= l.fault.call {
		l.snapshots = append(l.snapshots, snapshot{l, l.disk.Clone(), l.oracle, l.recovering, after, path})
	}
}

// verdict turns the end of a life into a violation, if it is one.
func (l *life) verdict(err error) error {
	_, broken := errors.AsType[*Violation](err)
	_, damaged := errors.AsType[*log.DamageError](err)
	switch {
	case err == nil || broken:
		return err
	case l.failed() && errors.Is(err, l.fault.errno):
		return nil
	case damaged && l.oracle.garbage:
		l.search.mark(markGarbageRefused, true)
		return nil
	}
	return violated(RecoverySucceeds, "%v", err)
}

// recovered checks what recovery exposed, which from now on is acknowledged.
func (l *life) recovered(found []string) error {
	if err := l.oracle.admits(found); err != nil {
		return err
	}
	l.search.mark(markUnacknowledged, len(found) > l.oracle.acknowledged)
	l.oracle.submitted, l.oracle.garbage = found, false
	l.acknowledge()
	l.recovering = false
	return nil
}

// name returns a text that no other row of this life or an earlier one has.
func (l *life) name(padding int) string {
	l.names++
	return string(rune('a'+l.number)) + strconv.Itoa(l.names) + strings.Repeat("x", padding)
}

func (l *life) submit(rows ...string) { l.oracle.submitted = slices.Concat(l.oracle.submitted, rows) }

func (l *life) acknowledge() {
	l.oracle.acknowledged = len(l.oracle.submitted)
	l.snap("an", "acknowledgement")
}

// ended is called with a failure, and a way to write again that must fail too.
func (l *life) ended(failure error, again func() error) error {
	if !l.failed() {
		return failure
	}
	before := l.mutations
	if err := again(); err == nil || l.mutations != before {
		return violated(FailureEndsWriting, "after %q, another write made %d changes and returned %v", failure, l.mutations-before, err)
	}
	return failure
}

// observe runs read-only code.
func (l *life) observe(read func() error) error {
	before := l.mutations
	l.observing = true
	err := read()
	l.observing = false
	if l.mutations != before {
		return violated(ReadingChangesNothing, "a reader made %d changes", l.mutations-before)
	}
	return err
}

// size returns the size of a file, or 0 if there is none.
func (l *life) size(path string) int64 {
	l.observing = true
	info, _ := l.disk.Stat(path)
	l.observing = false
	return info.Size
}
