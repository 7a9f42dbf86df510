package crashcut

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/harness/harness/sim/simdisk"
)

// The situations that scenarios can require.
const (
	markTornTail       = "a torn tail was cut"
	markUnacknowledged = "an unacknowledged row was recovered"
	markLostSectors    = "lost sectors"
	markLostName       = "a lost name"
	markLostRename     = "a lost rename"
	markFailedSync     = "a failed sync"
	markShortWrite     = "a short write"
	markKillThenLoss   = "a kill, then a power loss inside recovery"
	markLossThenKill   = "a power loss, then a kill inside recovery"
	markGarbageRefused = "garbage was refused"
)

// everyLife is what each scenario with lives must reach.
func everyLife(more ...string) []string {
	return append(more, markLostSectors, markLostName, markFailedSync, markShortWrite, markKillThenLoss, markLossThenKill)
}

const lastLife = 2

// search is one run of one scenario.
type search struct {
	ctx     context.Context
	config  Config
	live    func(*life) error
	bounds  bounds
	seen    map[visit]struct{}
	report  Report
	dropped bool // an invariant that is off was broken
}

// visit is all that the future of an image or a snapshot depends on.
type visit struct {
	disk     [16]byte
	oracle   string
	life     int
	snapshot bool
}

func (s *search) first(v visit) bool {
	_, seen := s.seen[v]
	s.seen[v] = struct{}{}
	return !seen
}

func (s *search) mark(name string, reached bool) {
	if reached {
		s.report.Marks[name]++
	}
}

// start is the beginning of a life.
type start struct {
	disk   *simdisk.Disk
	oracle oracle
	number int
	cause  *crash // nil in the first life
}

// crash is how a life ended.
type crash struct {
	at   *snapshot
	loss *simdisk.Loss // nil for a kill
}

func (c *crash) String() string {
	if c == nil {
		return ""
	}
	text := c.at.life.cause.String() + fmt.Sprintf("life %d", c.at.life.number+1)
	if f := c.at.life.fault; f.errno != 0 {
		text += fmt.Sprintf(" met %q at call %d, and", f.errno, f.call)
	}
	if c.loss == nil {
		return fmt.Sprintf("%s was killed after %s %s; ", text, c.at.after, c.at.path)
	}
	text += fmt.Sprintf(" lost power after %s %s, leaving %s", c.at.after, c.at.path, c.loss.Tear)
	if c.loss.Path != "" {
		text += " in " + c.loss.Path
	}
	if c.loss.LostName {
		text += " and " + markLostName
	}
	if c.loss.LostRename {
		text += " and " + markLostRename
	}
	return text + "; "
}

// explore runs a life from an image, and then all that can follow it.
func (s *search) explore(from start) error {
	key := from.disk.Key()
	if !s.first(visit{disk: key, oracle: from.oracle.key(), life: from.number}) {
		return nil
	}
	s.report.Images[key] = struct{}{}
	calls, err := s.run(from, fault{})
	if err != nil || !s.injects(from) {
		return err
	}
	for call := 1; call <= calls; call++ {
		for _, errno := range []syscall.Errno{syscall.ENOSPC, syscall.EIO} {
			s.report.Failures++
			if _, err := s.run(from, fault{call, errno}); err != nil {
				return err
			}
		}
	}
	return nil
}

// injects says which lives also run with each call failing: the first, and the
// second where no file was torn. Deep adds torn files that are mere prefixes.
func (s *search) injects(from start) bool {
	if from.number != 1 {
		return from.number == 0
	}
	loss := from.cause.loss
	return s.config.Depth >= Standard && (loss == nil || loss.Tear == simdisk.Untorn) ||
		s.config.Depth == Deep && loss.Tear == simdisk.Prefix
}

// run is one life, followed by each crash of it. It returns the calls made.
func (s *search) run(from start, f fault) (int, error) {
	if err := s.ctx.Err(); err != nil {
		return 0, err
	}
	s.report.Recoveries++
	l := newLife(s, from, f)
	if err := l.verdict(s.live(l)); err != nil {
		return 0, s.enforce(err, from.cause.String()+l.String())
	}
	for i := range l.snapshots {
		if err := s.cut(&l.snapshots[i]); err != nil {
			return 0, err
		}
	}
	return l.calls, nil
}

// enforce adds the story to a violation, or drops it if its invariant is off.
func (s *search) enforce(err error, story string) error {
	v, ok := errors.AsType[*Violation](err)
	if !ok {
		return err
	}
	if slices.Contains(s.config.Off, v.Invariant) {
		s.dropped = true
		return nil
	}
	return &Violation{v.Invariant, story + ": " + v.Detail}
}

// cut ends a life at a snapshot, in every way.
func (s *search) cut(at *snapshot) error {
	l := at.life
	if !s.first(visit{disk: at.disk.Key(), oracle: at.oracle.key(), life: l.number, snapshot: true}) {
		return nil
	}
	inside := at.recovering && l.cause != nil
	s.mark(markLossThenKill, inside && l.cause.loss != nil)
	s.mark(markKillThenLoss, inside && l.cause.loss == nil)
	if err := s.explore(start{at.disk, at.oracle, l.number + 1, &crash{at: at}}); err != nil {
		return err
	}
	for loss := range at.disk.PowerLosses(s.bounds.crashes[l.number]) {
		s.mark(markLostSectors, loss.Tear == simdisk.LostSectors)
		s.mark(markLostName, loss.LostName)
		s.mark(markLostRename, loss.LostRename)
		next := start{loss.Disk, at.oracle, l.number + 1, &crash{at, &loss}}
		next.oracle.garbage = at.oracle.garbage || loss.Tear == simdisk.GarbageFill
		if err := s.explore(next); err != nil {
			return err
		}
	}
	return nil
}
