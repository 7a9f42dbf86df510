package budgets

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harness/harness/budgets"
	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/check/budgets/judge"
	"github.com/harness/harness/internal/check/budgets/rig"
	"github.com/harness/harness/internal/script"
	"github.com/harness/harness/internal/wire"
)

// inspect returns the cost of one request to an owner that has opened a
// prepared run, with the length of the response as bytes encoded.
func inspect(ctx context.Context, dir string, prepare func(*rig.Rig), req wire.Request) (budgets.Ledger, wire.Response, error) {
	run, err := newRun(dir)
	if err != nil {
		return budgets.Ledger{}, wire.Response{}, err
	}
	r := rig.New(run.Dir(), 1)
	prepare(r)
	if err := r.Close(); err != nil {
		return budgets.Ledger{}, wire.Response{}, err
	}
	// Any reply of the core's waits until the owner's epoch is durable.
	opened := func(o *tenure) {
		o.expect(core.NotFound, wire.Request{Op: wire.Wait, Agents: []core.AgentID{"nobody"}})
	}
	// The first owner writes the agent volume, in the background.
	if err := own(ctx, run, true, opened); err != nil {
		return budgets.Ledger{}, wire.Response{}, err
	}
	var work budgets.Ledger
	var resp wire.Response
	err = own(ctx, run, true, func(o *tenure) {
		opened(o)
		before := o.fsys.all.Ledger()
		resp = o.expect(core.OK, req)
		work = new(o.fsys.all.Ledger()).Since(before)
	})
	encoded, encodeErr := json.Marshal(resp)
	work.Charge(budgets.BytesEncoded, int64(len(encoded)))
	return work, resp, errors.Join(err, encodeErr)
}

func listing(ctx context.Context, dir string, s *judge.Sheet) error {
	for _, n := range []int{10, 100} {
		var lengths []int64
		for _, size := range []int{1, 8 << 10} {
			label := fmt.Sprintf("%d children, %d-byte prompts", n, size)
			spawn := func(r *rig.Rig) { r.Tell(r.Spawns(n, strings.Repeat("p", size))...) }
			work, resp, err := inspect(ctx, filepath.Join(dir, label), spawn, wire.Request{Op: wire.List})
			if err != nil || len(resp.Views) != n+1 {
				return errors.Join(err, fmt.Errorf("%d of %d agents were listed", len(resp.Views), n+1))
			}
			s.AtMost(s.Exact(label, work, budgets.Reads, budgets.BytesRead, budgets.BytesEncoded), budgets.Reads, 0)
			lengths = append(lengths, work[budgets.BytesEncoded])
		}
		s.Require(lengths[0] == lengths[1], "listings of %d children have %v bytes", n, lengths)
	}
	return nil
}

func lifecycleRead(ctx context.Context, dir string, s *judge.Sheet) error {
	var readings []judge.Reading
	for _, turns := range []int{1, 32, 320} {
		work := func(r *rig.Rig) {
			for i := range turns {
				r.Tell(core.Start{}, r.Message(core.Root, i))
			}
		}
		label := fmt.Sprint("after turn ", turns)
		cost, resp, err := inspect(ctx, filepath.Join(dir, label), work, wire.Request{Op: wire.Wait, Agents: []core.AgentID{core.Root}})
		if err != nil || len(resp.Seen) != 1 || resp.Seen[0].Result == nil || resp.Seen[0].Result.Turn != turns {
			return errors.Join(err, fmt.Errorf("the wait did not return turn %d", turns))
		}
		reading := s.Exact(label, cost, budgets.Syncs, budgets.Reads, budgets.BytesRead, budgets.BytesEncoded)
		readings = append(readings, reading)
		s.AtMost(reading, budgets.Reads, 1)
		s.Within(1, readings[0], reading)
	}
	return nil
}

// scripted returns a message for the root whose settings name a script, in
// which the root lists a folder in each of some steps and then answers.
func scripted(dir string, steps int) (wire.Request, error) {
	list := script.Reply{Calls: []script.Call{{Tool: "fs", Arguments: jsontext.Value(`{"command":"ls .volumes"}`)}}}
	answer := script.Reply{Text: "done"}
	data, err := json.Marshal(script.Script{"root": append(slices.Repeat([]script.Reply{list}, steps), answer), "*": {answer}})
	path := filepath.Join(dir, "script.json")
	req := wire.Request{Op: wire.Send, Text: "work"}
	req.Settings.Model, req.Settings.Approve, req.Settings.Fork = "script/"+path, "all", "copy"
	return req, errors.Join(err, os.WriteFile(path, data, 0o600))
}

func ownerSteps(ctx context.Context, dir string, s *judge.Sheet) error {
	for _, steps := range []int{10, 100} {
		label := fmt.Sprint(steps, " steps, the history")
		run, err := newRun(filepath.Join(dir, label))
		first, scriptErr := scripted(dir, steps)
		if err := errors.Join(err, scriptErr); err != nil {
			return err
		}
		var fsys *countedLogs
		if err := own(ctx, run, false, func(o *tenure) { fsys = o.fsys; o.finish(first) }); err != nil {
			return err
		}
		reading := s.Exact(label, fsys.live.Ledger(), budgets.Syncs, budgets.Reads)
		s.AtMost(reading, budgets.Reads, 0)
		s.AtMost(reading, budgets.Syncs, int64(2*steps+2))
	}
	return nil
}

func ownerArchive(ctx context.Context, dir string, s *judge.Sheet) error {
	var counts, bytes []judge.Reading
	for _, size := range []int64{1 << 10, 1 << 30} {
		fsys, err := afterArchiving(ctx, filepath.Join(dir, fmt.Sprint(size)), size)
		if err != nil {
			return err
		}
		label := fmt.Sprint(size, " bytes archived, ")
		archive := fsys.archive.Ledger()
		s.Exact(label+"the archive", archive, budgets.Syncs, budgets.BytesRead, budgets.BytesCopied)
		s.Require(archive == budgets.Ledger{}, "an archive of %d bytes was read or written", size)
		// The system prompt names the project's path, and the date.
		counts = append(counts, s.Exact(label+"live histories", fsys.live.Ledger(), budgets.Syncs, budgets.Reads))
		bytes = append(bytes, s.Varying(label+"live histories", fsys.live.Ledger(), budgets.BytesRead, budgets.BytesCopied))
	}
	s.Within(1, counts[0], counts[1])
	s.Within(1, bytes[0], bytes[1])
	return nil
}

// afterArchiving counts what a new owner takes to stop, spawn and resume.
func afterArchiving(ctx context.Context, dir string, size int64) (fsys *countedLogs, err error) {
	run, err := newRun(dir)
	first, scriptErr := scripted(dir, 0)
	if err := errors.Join(err, scriptErr); err != nil {
		return nil, err
	}
	err = own(ctx, run, false, func(o *tenure) {
		o.finish(first)
		o.finish(wire.Request{Op: wire.Send, Text: "start again", Reset: true})
	})
	if err := errors.Join(err, rig.Age(run.Agent(core.Root), size)); err != nil {
		return nil, err
	}
	err = own(ctx, run, false, func(o *tenure) {
		fsys = o.fsys
		o.expect(core.OK, wire.Request{Op: wire.Control, Verb: core.VerbStop})
		o.finish(wire.Request{Op: wire.Spawn, Name: "a", Text: "work"})
		o.finish(wire.Request{Op: wire.Control, Verb: core.VerbResume})
		o.finish(wire.Request{Op: wire.Send, Text: "go on"})
	})
	return fsys, err
}
