package budgets

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing/fstest"

	"github.com/harness/harness/budgets"
	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/check/budgets/judge"
	"github.com/harness/harness/internal/check/budgets/rig"
	"github.com/harness/harness/internal/tool/filetool"
	"github.com/harness/harness/internal/workspace"
)

func allowances(ctx context.Context, dir string, s *judge.Sheet) error {
	var err error
	for _, times := range []int{1, 10} {
		dir := filepath.Join(dir, fmt.Sprint(times))
		err = errors.Join(err, refuseFiles(dir, s, times), refuseForks(ctx, dir, s, times), refuseWait(dir, s, times))
	}
	return err
}

func names(s *judge.Sheet, job, refusal string, c budgets.Counter) {
	s.Require(strings.Contains(refusal, fmt.Sprintf(" %v, and its allowance is ", c)), "%s was not refused for its %v: %.100q", job, c, refusal)
}

// refuseFiles asks the file tools for just over some multiple of their allowances.
func refuseFiles(dir string, s *judge.Sheet, times int) error {
	if err := fill(dir, 1, "x"); err != nil {
		return err
	}
	for _, c := range []struct {
		op      filetool.Op
		size    int
		counter budgets.Counter
	}{
		{filetool.Cat, times*filetool.MaxCatBytes + 1, budgets.BytesRead},
		{filetool.Edit, times*filetool.MaxChangeBytes + 1, budgets.PeakBytes},
	} {
		if err := os.Truncate(filepath.Join(dir, "c0000"), int64(c.size)); err != nil {
			return err
		}
		label := fmt.Sprintf("%s of %d bytes", c.op, c.size)
		resp := filetool.Do(dir, filetool.Request{Op: c.op, Path: "c0000", OldString: "x", NewString: "y"})
		names(s, label, resp.Text, c.counter)
		s.AtMost(s.Exact(label, resp.Work, budgets.BytesRead), budgets.BytesRead, 0)
	}
	folder := fstest.MapFS{}
	for _, name := range rig.Names(times*filetool.MaxListItems + 1) {
		folder[name] = &fstest.MapFile{}
	}
	label := fmt.Sprint("ls of ", len(folder), " names")
	resp := filetool.View(folder, ".", filetool.Request{Op: filetool.List, Path: "."})
	names(s, label, resp.Text, budgets.Items)
	s.AtMost(s.Exact(label, resp.Work, budgets.Items), budgets.Items, filetool.MaxListItems+1)
	return nil
}

func refuseForks(ctx context.Context, dir string, s *judge.Sheet, times int) error {
	const allowed = 10
	files := times*allowed + 1
	config := overlays(dir)
	if err := fill(config.Project, files, "x"); err != nil {
		return err
	}
	byNames, byBytes := config, config
	byNames.MaxNames, byBytes.MaxBytes = allowed, allowed
	fork := func(config workspace.Config, c budgets.Counter) {
		store := workspace.Open(config)
		label := fmt.Sprintf("a fork of %d one-byte files, allowed %d %v", files, allowed, c)
		names(s, label, fmt.Sprint(store.Fork(ctx, workspace.Root, c.String(), []string{c.String()})), c)
		s.AtMost(s.Exact(label, store.Work(), budgets.BytesCopied), budgets.BytesCopied, 0)
	}
	fork(byNames, budgets.Items)
	fork(byBytes, budgets.BytesCopied)
	return nil
}

func refuseWait(dir string, s *judge.Sheet, times int) error {
	targets := rig.Names(times*int(core.TargetAllowance().Limit) + 1)
	r := rig.New(filepath.Join(dir, "wait"), 1)
	r.Calls = func(core.AgentID, int) []core.Call {
		return []core.Call{{Tool: "wait", Action: core.WaitChild, Targets: targets}}
	}
	r.Hold = rig.Kinds(core.DoAsk)
	r.Tell(core.Start{}, r.Message(core.Root, 0))
	r.Hold = rig.Kinds(core.DoPublish)
	label := fmt.Sprint("a wait for ", len(targets), " agents")
	s.AtMost(s.Exact(label, r.Measure(func() { r.Release(1) }), budgets.Items), budgets.Items, 10)
	r.Expect(len(r.Held) == 1, "the call has its result")
	for _, e := range r.Held {
		names(s, label, e.Publication.Calls[0].Outcome.Text, budgets.Items)
	}
	return r.Close()
}
