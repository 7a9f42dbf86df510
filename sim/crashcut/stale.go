package crashcut

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/journal"
	"github.com/harness/harness/sim/simdisk"
)

const (
	journalPath    = runDir + journal.File
	checkpointPath = runDir + journal.CheckpointFile
)

// files is the content of a journal and of a checkpoint.
type files struct{ journal, checkpoint []byte }

func (f files) disk() (*simdisk.Disk, error) {
	d := simdisk.New(sweepSector)
	return d, errors.Join(disk.Replace(d, journalPath, f.journal), disk.Replace(d, checkpointPath, f.checkpoint))
}

// sweepCheckpoints pairs a journal with checkpoints that are not its own: one
// of another run whose rows have the same sizes, one from its future, and its
// own with each byte spoiled.
func sweepCheckpoints(s *search) error {
	ours, err := checkpointed("one")
	theirs, otherErr := checkpointed("two")
	if err := errors.Join(err, otherErr); err != nil {
		return s.enforce(violated(RecoverySucceeds, "%v", err), "writing the journals")
	}
	try := func(f files, story string, args ...any) error {
		return s.enforce(s.checkPair(f), fmt.Sprintf(story, args...))
	}
	err = errors.Join(try(ours, "with its own checkpoint"), try(files{ours.journal, theirs.checkpoint}, "with another run's checkpoint"))
	for size := 0; size < len(ours.journal) && err == nil; size++ {
		err = try(files{ours.journal[:size], ours.checkpoint}, "with the journal cut to %d bytes", size)
	}
	for at := 0; at < len(ours.checkpoint) && err == nil; at++ {
		bad := bytes.Clone(ours.checkpoint)
		bad[at] ^= 1
		err = try(files{ours.journal, bad}, "with a bit flipped in byte %d of the checkpoint", at)
	}
	return err
}

func checkpointed(boot string) (f files, err error) {
	d := simdisk.New(sweepSector)
	j, state, err := journal.Open(d, runDir, nil)
	if err != nil {
		return f, err
	}
	records := []core.Record{{Kind: core.Opened, Epoch: 1, Boot: boot}, {Kind: core.Opened, Epoch: 2, Boot: boot}}
	if err := errors.Join(state.Apply(records[0]), state.Apply(records[1]), j.Commit(records), j.Checkpoint(state)); err != nil {
		return f, err
	}
	if f.journal, err = disk.ReadFile(d, journalPath); err == nil {
		f.checkpoint, err = disk.ReadFile(d, checkpointPath)
	}
	return f, err
}

func (s *search) checkPair(f files) error {
	d, err := f.disk()
	if err != nil {
		return err
	}
	s.report.Images[d.Key()] = struct{}{}
	s.report.Recoveries++
	whole, err := journal.Scan(d, runDir, nil)
	if err != nil {
		return violated(RecoverySucceeds, "%v", err)
	}
	used := whole.State.Epoch > 0
	_, state, err := journal.Open(d, runDir, func(journal.Entry) error {
		used = false
		return nil
	})
	if err != nil {
		return violated(CheckpointEqualsFold, "the journal alone can be read, but: %v", err)
	}
	s.mark(markFromCheckpoint, used)
	return equalStates(state, whole.State)
}
