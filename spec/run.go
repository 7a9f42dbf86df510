package spec

import (
	"maps"
	"slices"
)

// Root is the name of the agent at the top of the tree.
const Root = "root"

// Run is what a journal has established so far. The zero Run is an empty journal.
type Run struct {
	Epoch      int
	Limits     Limits
	Spent      int64
	Generation int
	Resumes    int
	Agents     map[string]*Agent
	Requests   map[string]bool // true once the request has ended
}

// Agent is what is established about one agent.
type Agent struct {
	Name, Parent string
	Children     []string
	Tools        []string
	Exec         bool
	Reports      bool // its results go to its parent
	Forked       bool
	End          string // cancelled or archived
	Paused       *Pause
	Stop         Stop

	Resting bool // drained, with nothing to do since
	Touched bool // its files may have changed since it last rested

	Inputs   int
	Frontier int // the newest mail that is published
	Pending  []Input
	Deferred []Input
	Jobs     []string

	InTurn    bool
	Steps     int
	Compacted bool // since the last reply, reset or resume
	Last      Result
	Unsent    []Result
	Context   Span
	Calls     []Call

	HooksDue []Moment
	HooksRun []Moment // since the last reply
	Refusals int      // by a hook, to let this turn end

	PromptBlocked  bool // hooks blocked every input that began this turn
	SummaryAllowed bool // by a hook
	RestartDue     bool // a SessionStart hook must precede the next reply
	SessionOpen    bool // a turn has begun since the last SessionEnd hook

	Unforked []Fork
	Orders   []Order
	Holds    int // its parent's orders that name it
	Chore    Chore
}

// Fork is a child that is not yet admitted.
type Fork struct {
	Child    string
	Snapshot int
	Request  string
	Call     int
}

// Clone returns a copy that can be judged further on its own.
func (r *Run) Clone() *Run {
	c := *r
	c.Requests = maps.Clone(r.Requests)
	c.Agents = maps.Clone(r.Agents)
	for name, a := range c.Agents {
		b := *a
		b.Children, b.Stop.Waiting = slices.Clip(a.Children), slices.Clip(a.Stop.Waiting)
		b.Deferred, b.Unsent, b.Orders = slices.Clip(a.Deferred), slices.Clip(a.Unsent), slices.Clip(a.Orders)
		b.HooksRun, b.Unforked = slices.Clip(a.HooksRun), slices.Clip(a.Unforked)
		b.Pending, b.Calls = slices.Clone(a.Pending), slices.Clone(a.Calls)
		b.Jobs, b.HooksDue = slices.Clone(a.Jobs), slices.Clone(a.HooksDue)
		c.Agents[name] = &b
	}
	return &c
}

// judgement is one entry being judged. Its agent is a.
type judgement struct {
	*Run
	*Findings
	entry Entry
	a     *Agent
}

// Judge takes the next entry of the journal.
func (r *Run) Judge(e Entry, f *Findings) {
	j := &judgement{Run: r, Findings: f, entry: e, a: r.Agents[e.Agent]}
	needsAgent := true
	switch e.Fact.(type) {
	case Takeover:
		e.Fact.judge(j)
		return
	case Limits, Birth:
		needsAgent = false
	}
	if e.Epoch != r.Epoch {
		f.Breach(FencedOwner, "the owner of epoch %d wrote to the journal in epoch %d", e.Epoch, r.Epoch)
		return
	}
	if r.Epoch == 0 || needsAgent && j.a == nil {
		f.Breach(WellFormed, "there is no agent %q", e.Agent)
		return
	}
	r.Spent += e.Tokens
	j.begin(e.Request)
	if e.Fact != nil {
		e.Fact.judge(j)
	}
}

func (t Takeover) judge(j *judgement) {
	if j.entry.Epoch != j.Epoch+1 {
		j.Breach(FencedOwner, "epoch %d follows epoch %d", j.entry.Epoch, j.Epoch)
	}
	if j.Agents == nil {
		j.Agents = map[string]*Agent{Root: {Name: Root, Tools: t.Tools, Forked: true, Resting: true}}
		j.Requests, j.Limits = map[string]bool{}, t.Limits
	}
	j.Epoch = j.entry.Epoch
}

func (l Limits) judge(j *judgement) { j.Limits = l }

func (u Unknown) judge(j *judgement) {
	j.Breach(WellFormed, "there are no rules for a %q entry", u.Kind)
}

// begin notes a request. A retry must not be recorded again.
func (j *judgement) begin(request string) {
	if request == "" {
		return
	}
	if _, known := j.Requests[request]; known {
		j.Breach(InputOnce, "request %s is recorded twice", request)
	}
	j.Requests[request] = false
}

func (j *judgement) end(request string) {
	if request != "" {
		j.Requests[request] = true
	}
}

// Subtree lists an agent and its descendants, each before its children.
func (r *Run) Subtree(name string) []*Agent {
	if r.Agents[name] == nil {
		return nil
	}
	list := []*Agent{r.Agents[name]}
	for i := 0; i < len(list); i++ {
		for _, child := range list[i].Children {
			list = append(list, r.Agents[child])
		}
	}
	return list
}

// Settled reports whether observers may take the agent as settled.
func (a *Agent) Settled() bool { return a.Resting && !a.Stopping() }

// Held reports whether a pause covers the agent.
func (r *Run) Held(a *Agent) bool {
	for ; a != nil; a = r.Agents[a.Parent] {
		if a.Paused != nil {
			return true
		}
	}
	return false
}

// stir ends the rest of an agent, and so of its ancestors.
func (r *Run) stir(a *Agent) {
	for ; a != nil; a = r.Agents[a.Parent] {
		a.Resting = false
	}
}

// mayWork requires that nothing keeps an agent from going on with a turn.
func (j *judgement) mayWork(a *Agent, deed string) {
	switch {
	case a.Stop.Phase != NoStop:
		j.Breach(StopHalts, "%s %s under a Stop", a.Name, deed)
	case !a.InTurn:
		j.Breach(WellFormed, "%s %s outside a turn", a.Name, deed)
	}
}

// mayStart requires that too, and that no pause covers the agent.
func (j *judgement) mayStart(a *Agent, deed string) {
	j.mayWork(a, deed)
	if j.Held(a) {
		j.Breach(PauseHolds, "%s %s while paused", a.Name, deed)
	}
}
