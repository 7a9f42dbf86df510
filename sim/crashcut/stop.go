package crashcut

import (
	"bytes"
	"errors"
	"fmt"
	"syscall"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/journal"
	"github.com/harness/harness/internal/log"
	"github.com/harness/harness/sim/simdisk"
)

const (
	markStopFound     = "the Stop was found"
	markStopUnread    = "a read error refused the run"
	markStopMalformed = "a malformed Stop refused the run"
)

// sweepStop makes the Stop that ends a journal hard to read: each call fails in
// turn, each byte of its row is spoiled, and the row is one that a later version wrote.
func sweepStop(s *search) error {
	good, err := stoppedJournal(nil)
	newer, newerErr := stoppedJournal([]byte(`{"kind":"stop","epoch":2,"agent":"root","verb":"stop","until":"noon"}`))
	if err := errors.Join(err, newerErr); err != nil {
		return s.enforce(violated(RecoverySucceeds, "%v", err), "writing the journal")
	}
	try := func(f files, failing int, story string, args ...any) error {
		return s.enforce(s.checkStop(f, failing), fmt.Sprintf(story, args...))
	}
	const calls = 32 // more than an open makes
	err = try(newer, 0, "with a field that is not known")
	for call := 0; call <= calls && err == nil; call++ {
		err = try(good, call, "with EIO at call %d", call)
	}
	last := bytes.LastIndexByte(good.journal[:len(good.journal)-1], '\n') + 1
	for at := last; at < len(good.journal)-1 && err == nil; at++ {
		bad := bytes.Clone(good.journal)
		bad[at] ^= 1
		err = try(files{bad, good.checkpoint}, 0, "with a bit flipped in byte %d", at)
	}
	return err
}

// stoppedJournal has a checkpoint and then a Stop, whose row is the payload given, if any.
func stoppedJournal(payload []byte) (f files, err error) {
	if f, err = checkpointed("one"); err != nil {
		return f, err
	}
	d, err := f.disk()
	if err != nil {
		return f, err
	}
	if payload == nil {
		err = appendStop(d)
	} else {
		err = appendPayload(d, payload)
	}
	data, readErr := disk.ReadFile(d, journalPath)
	return files{data, f.checkpoint}, errors.Join(err, readErr)
}

func appendStop(d *simdisk.Disk) error {
	j, state, err := journal.Open(d, runDir, nil)
	if err != nil {
		return err
	}
	return j.Commit([]core.Record{{Kind: core.Stopped, Epoch: state.Epoch, Agent: core.Root, Verb: core.VerbStop, Stop: core.Stop{Nonce: "n", Generation: 1}}})
}

func appendPayload(d *simdisk.Disk, payload []byte) error {
	w, err := log.Open(d, journalPath, 0, func(log.Row) error { return nil })
	if err != nil {
		return err
	}
	_, err = w.Append(payload)
	return errors.Join(err, w.Sync())
}

// checkStop opens a run as an observer and as an owner, each with one call failing.
func (s *search) checkStop(f files, failing int) error {
	for _, open := range []func(*simdisk.Disk) (*core.State, error){observeRun, ownRun} {
		d, err := f.disk()
		if err != nil {
			return err
		}
		s.report.Images[d.Key()] = struct{}{}
		s.report.Recoveries++
		calls, failed := 0, simdisk.Op("")
		d.Before = func(op simdisk.Op, _ string) error {
			if calls++; calls != failing {
				return nil
			}
			failed = op
			s.report.Failures++
			return syscall.EIO
		}
		state, err := open(d)
		if err == nil && !state.Agent(core.Root).Stop.InForce() {
			return violated(StopNeverMissed, "the run opens, and shows no Stop")
		}
		s.mark(markStopFound, err == nil)
		s.mark(markStopUnread, err != nil && failed == simdisk.Read)
		s.mark(markStopMalformed, err != nil && failed == "")
	}
	return nil
}

func observeRun(d *simdisk.Disk) (*core.State, error) {
	view, err := journal.Load(d, runDir)
	if err != nil {
		return nil, err
	}
	return view.State, nil
}

func ownRun(d *simdisk.Disk) (*core.State, error) {
	_, state, err := journal.Open(d, runDir, nil)
	return state, err
}
