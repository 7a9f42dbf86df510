package acp

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/wire"
)

// again parts a reply from the text of a failed attempt, which an editor cannot take back.
const again = "\n\n[The reply was cut off, and begins again.]\n\n"

// feed turns the root's history, and any agent's approvals, into updates. What
// is committed comes from the history, exactly once; deltas only bring some of
// it sooner, so missing them loses nothing.
type feed struct {
	run  home.Run
	tell func(sdk.SessionUpdate)
	ask  func(ctx context.Context, approval core.Approval, call sdk.ToolCallUpdate) // may block

	mu        sync.Mutex
	threads   map[core.AgentID]*thread // the root, and children with an approved call under way
	questions map[core.AgentID]question
	own       []string        // prompts that the editor has shown by itself
	streaming int64           // the row whose deltas are being shown
	shown     strings.Builder // those deltas
	over      int64           // deltas up to this row belong to a prompt that is answered
}

// thread follows one agent's history.
type thread struct {
	agent core.AgentID
	rows  *history.Reader
	read  int64
	open  []call // shown, and not yet ended
}

// question is an approval that has been put to the editor.
type question struct {
	approval int
	withdraw context.CancelFunc
}

func newFeed(run home.Run, tell func(sdk.SessionUpdate), ask func(context.Context, core.Approval, sdk.ToolCallUpdate)) *feed {
	f := &feed{run: run, tell: tell, ask: ask, threads: map[core.AgentID]*thread{}, questions: map[core.AgentID]question{}}
	f.follow(core.Root, 0)
	return f
}

func (f *feed) follow(agent core.AgentID, after int64) *thread {
	f.threads[agent] = &thread{agent: agent, rows: history.NewReader(disk.OS{}, f.run.Agent(agent), after+1), read: after}
	return f.threads[agent]
}

// begin shows the conversation so far, or passes over it.
func (f *feed) begin(root core.View, replay bool) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.own = nil
	f.shown.Reset()
	if !replay {
		f.follow(core.Root, root.Rows)
		return nil
	}
	return f.catchUp(f.follow(core.Root, 0), root.Rows)
}

// typed keeps a prompt from being shown a second time.
func (f *feed) typed(text string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.own = append(f.own, text)
}

// finish shows all of a prompt's work, so that none of it follows the answer.
func (f *feed) finish(root core.View) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.over = root.Rows + 1
	return f.catchUp(f.threads[core.Root], root.Rows)
}

// withdraw takes every question back.
func (f *feed) withdraw() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, q := range f.questions {
		q.withdraw()
	}
}

func (f *feed) take(ctx context.Context, u wire.Update) (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if u.Agent == core.Root && u.Delta != "" {
		err = f.delta(u)
	}
	for _, v := range u.Views {
		err = errors.Join(err, f.progress(v), f.notice(ctx, v))
	}
	return err
}

func (f *feed) delta(u wire.Update) error {
	root := f.threads[core.Root]
	if u.Row <= max(root.read, f.over) {
		return nil
	}
	// A model is asked only once the rows that it is sent are committed.
	if err := f.catchUp(root, u.Row-1); err != nil {
		return err
	}
	if u.At == 0 && f.streaming == u.Row && f.shown.Len() > 0 {
		f.tell(sdk.UpdateAgentMessageText(again))
		f.shown.Reset()
	}
	if f.streaming = u.Row; u.At == f.shown.Len() {
		f.tell(sdk.UpdateAgentMessageText(u.Delta))
		f.shown.WriteString(u.Delta)
	}
	return nil
}

func (f *feed) progress(v core.View) error {
	t := f.threads[v.Agent]
	if t == nil {
		return nil
	}
	err := f.catchUp(t, v.Rows)
	switch {
	case len(t.open) == 0 && t.agent != core.Root:
		delete(f.threads, t.agent)
	case len(t.open) > 0 && !t.open[0].running && v.Rows == t.read && v.State == core.StatusRunning:
		t.open[0].running = true
		f.tell(sdk.UpdateToolCall(t.open[0].id, sdk.WithUpdateStatus(sdk.ToolCallStatusInProgress)))
	}
	return err
}

func (f *feed) catchUp(t *thread, end int64) error {
	if end <= t.read {
		return nil
	}
	for row, err := range t.rows.Rows(end) {
		if err != nil {
			return fmt.Errorf("read the history of %s: %w", t.agent, err)
		}
		t.read = row.Seq
		if i := slices.IndexFunc(t.open, func(c call) bool { return c.ID == row.CallID }); i >= 0 && row.Kind == history.Result {
			f.tell(t.open[i].end(row))
			t.open = slices.Delete(t.open, i, i+1)
		}
		if t.agent == core.Root {
			f.show(t, row)
		}
	}
	return nil
}

func (f *feed) show(root *thread, row history.Row) {
	streamed := f.shown.String()
	f.shown.Reset()
	switch {
	case row.Kind == history.Reply:
		rest, continues := strings.CutPrefix(row.Text, streamed)
		if !continues {
			rest = again + rest
		}
		if rest != "" {
			f.tell(sdk.UpdateAgentMessageText(rest))
		}
		for i := range row.Calls {
			f.announce(root, row, i+1)
		}
	case row.Kind == history.Input && (row.Source == string(core.Message) || row.Source == string(core.Request)):
		if i := slices.Index(f.own, row.Text); i >= 0 {
			f.own = slices.Delete(f.own, i, i+1)
			return
		}
		f.tell(sdk.UpdateUserMessageText(row.Text))
		for _, image := range row.Images {
			f.tell(sdk.UpdateUserMessage(imageBlock(image)))
		}
	}
}

func imageBlock(image history.Image) sdk.ContentBlock {
	return sdk.ImageBlock(base64.StdEncoding.EncodeToString(image.Data), image.MediaType)
}

// announce shows call n of a reply, unless it is open already.
func (f *feed) announce(t *thread, reply history.Row, n int) call {
	c := newCall(f.run, t.agent, reply, n)
	if !slices.ContainsFunc(t.open, func(o call) bool { return o.id == c.id }) {
		t.open = append(t.open, c)
		f.tell(c.start())
	}
	return c
}

// notice asks for a new approval, and takes back one that was answered elsewhere.
func (f *feed) notice(ctx context.Context, v core.View) error {
	a := v.Approval
	if q, asked := f.questions[v.Agent]; asked && q.approval == a.N {
		return nil
	} else if asked {
		q.withdraw()
		delete(f.questions, v.Agent)
	}
	if a.N == 0 {
		return nil
	}
	for row, err := range history.NewReader(disk.OS{}, f.run.Agent(a.Agent), a.Row).Rows(a.Row) {
		if err != nil || a.Call < 1 || a.Call > len(row.Calls) {
			return errors.Join(fmt.Errorf("the history of %s does not give the call of approval %d", a.Agent, a.N), err)
		}
		t := f.threads[a.Agent]
		if t == nil {
			t = f.follow(a.Agent, v.Rows)
		}
		if t.read > v.Rows {
			return nil // the view is stale: a prompt has ended since
		}
		ctx, withdraw := context.WithCancel(ctx)
		f.questions[v.Agent] = question{a.N, withdraw}
		go f.ask(ctx, a, f.announce(t, row, a.Call).question(a))
	}
	return nil
}
