package audit

import (
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/check"
	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/journal"
	"github.com/harness/harness/sim"
	"github.com/harness/harness/spec"
)

func simulate(t *testing.T, s *sim.Scenario, seed uint64) (records []core.Record) {
	t.Helper()
	if err := sim.Random(s, seed, sim.Observer{Durable: func(r core.Record) { records = append(records, r) }}); err != nil {
		t.Fatal(err)
	}
	return records
}

func store(t *testing.T, records []core.Record) string {
	t.Helper()
	dir := t.TempDir()
	j, _, err := journal.Open(disk.OS{}, dir, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer j.Close()
	if err := j.Commit(records); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestJournalsOfSoundRunsPass(t *testing.T) {
	for seed := range uint64(20) {
		records := simulate(t, sim.Generate(rand.New(rand.NewPCG(seed, 1)).IntN), seed)
		var out strings.Builder
		if err := Run(&out, store(t, records)); err != nil || !strings.Contains(out.String(), "break no rule") {
			t.Errorf("seed %d: %v; printed %q", seed, err, out.String())
		}
	}
}

func TestAForgedJournalIsCaught(t *testing.T) {
	sound := simulate(t, &sim.Scenario{
		Prelude: []core.Event{sim.Message(core.Root, core.Manual, "task")},
		Scripts: map[core.AgentID][]sim.Reply{core.Root: {sim.Calls(sim.Bash(), sim.Spawn("a"), sim.WaitAll("a"))}},
	}, 1)
	before := func(r core.Record) func([]core.Record, int) []core.Record {
		return func(list []core.Record, i int) []core.Record { return slices.Insert(list, i, r) }
	}
	twice := func(list []core.Record, i int) []core.Record { return slices.Insert(list, i, list[i]) }
	for _, c := range []struct {
		want  spec.Invariant
		at    core.RecordKind
		forge func(list []core.Record, i int) []core.Record
	}{
		{spec.CommandOnce, core.Started, twice},
		{spec.InputOnce, core.Accepted, twice},
		{spec.PauseHolds, core.Started, before(core.Record{Kind: core.Paused, Epoch: 1, Agent: core.Root, Pause: core.Pause{Cause: core.ByPerson}})},
		{spec.StopHalts, core.Started, before(core.Record{Kind: core.Stopped, Epoch: 1, Agent: core.Root, Verb: core.VerbStop, Stop: core.Stop{Generation: 1}})},
		{spec.TrulySettled, core.Admitted, before(core.Record{Kind: core.Settled, Epoch: 1, Agent: core.Root})},
		{spec.GrantsShrink, core.Spawned, func(list []core.Record, i int) []core.Record {
			list[i].Profile.Grants = []string{"sudo"}
			return list
		}},
	} {
		i := slices.IndexFunc(sound, func(r core.Record) bool { return r.Kind == c.at })
		err := Run(io.Discard, store(t, c.forge(slices.Clone(sound), i)))
		if v, ok := errors.AsType[*check.Violation](err); !ok || v.Invariant != string(c.want) {
			t.Errorf("got %v, want a violation of %s", err, c.want)
		}
	}
}

func TestOnlyWhatARepairSavedIsExcused(t *testing.T) {
	sound := simulate(t, &sim.Scenario{
		Prelude: []core.Event{sim.Message(core.Root, core.Manual, "task")},
		Scripts: map[core.AgentID][]sim.Reply{core.Root: {sim.Calls(sim.Bash())}},
	}, 1)
	lost := slices.IndexFunc(sound, func(r core.Record) bool { return r.Kind == core.Started })
	for before, passes := range map[int]bool{lost: false, lost + 2: true} {
		dir := store(t, slices.Delete(slices.Clone(sound), lost, lost+1))
		if err := os.CopyFS(filepath.Join(dir, "repairs", "1"), os.DirFS(store(t, sound[:before]))); err != nil {
			t.Fatal(err)
		}
		if err := Run(io.Discard, dir); (err == nil) != passes {
			t.Errorf("with record %d lost, and %d before the repair: %v", lost+1, before, err)
		}
	}
}

func TestNothingToAuditIsAnError(t *testing.T) {
	for _, dir := range []string{t.TempDir(), store(t, nil)} {
		err := Run(io.Discard, dir)
		if _, violated := errors.AsType[*check.Violation](err); err == nil || violated {
			t.Errorf("got %v, want an error that is no violation", err)
		}
	}
}
