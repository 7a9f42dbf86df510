package cli

import (
	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/client"
	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/volume"
	"github.com/harness/harness/internal/wire"
)

// event is one line of run --json.
type event struct {
	Type     string         `json:"type"`
	Run      string         `json:"run,omitzero"`
	Sandbox  string         `json:"sandbox,omitzero"`
	Agent    core.AgentID   `json:"agent,omitzero"`
	Text     string         `json:"text,omitzero"`
	Status   *volume.Status `json:"status,omitzero"`
	Approval int            `json:"approval,omitzero"`
	Row      *history.Row   `json:"row,omitzero"`
	Exit     *int           `json:"exit,omitzero"`
	Error    string         `json:"error,omitzero"`
	Result   *wire.Result   `json:"result,omitzero"`
}

// events writes a run's progress as JSON Lines. Rows come from the histories,
// so a slow reader misses none.
type events struct {
	run     home.Run
	out     *output
	started bool
	agents  map[core.AgentID]*reported
}

// reported is what has been said of one agent.
type reported struct {
	status   volume.Status
	approval int
	rows     *history.Reader
}

// newEvents returns a stream that leaves out the rows that the run already has.
func newEvents(c *client.Client) *events {
	e := &events{run: c.Run, out: newOutput(), agents: map[core.AgentID]*reported{}}
	views, _ := list(c) // a run that cannot be listed is new, or fails to open as well
	for _, v := range views {
		e.add(v.Agent, v.Rows+1)
	}
	return e
}

func (e *events) add(id core.AgentID, firstRow int64) {
	e.agents[id] = &reported{rows: history.NewReader(disk.OS{}, e.run.Agent(id), firstRow)}
}

func (e *events) take(u wire.Update) {
	if !e.started && len(u.Views) > 0 {
		e.started = true
		e.out.json(event{Type: "start", Run: e.run.ID, Sandbox: u.Sandbox})
	}
	for _, v := range u.Views {
		e.view(v)
	}
	for _, ev := range []event{{Type: "delta", Text: u.Delta}, {Type: "action", Text: u.Action}, {Type: "note", Text: u.Note}} {
		if ev.Agent = u.Agent; ev.Text != "" {
			e.out.json(ev)
		}
	}
}

func (e *events) view(v core.View) {
	if e.agents[v.Agent] == nil {
		e.add(v.Agent, 1)
	}
	known := e.agents[v.Agent]
	for row, err := range known.rows.Rows(v.Rows) {
		if err != nil {
			e.out.json(event{Type: "note", Agent: v.Agent, Text: err.Error()})
		} else if row.Kind != history.Setup {
			row.Raw = nil
			e.out.json(event{Type: "row", Agent: v.Agent, Row: &row})
		}
	}
	if status := volume.StatusOf(v); status != known.status || v.Approval.N != known.approval {
		known.status, known.approval = status, v.Approval.N
		e.out.json(event{Type: "status", Agent: v.Agent, Status: &status, Approval: v.Approval.N})
	}
}

// flush keeps a failure for end: the run goes on without its reader.
func (e *events) flush() { _ = e.out.flush() }

func (e *events) end(seen []wire.Sighting, failure error) error {
	last := event{Type: "end", Run: e.run.ID, Exit: new(statusOf(failure))}
	if failure != nil {
		last.Error = failure.Error()
	}
	if len(seen) > 0 {
		last.Result = seen[0].Result
	}
	return e.out.json(last).flush()
}
