package core

import (
	"maps"
	"slices"

	"github.com/harness/harness/budgets"
)

// State is one run. Its JSON form is what a checkpoint stores. Apart from the
// fields named Live, it changes only in [State.Apply].
type State struct {
	Epoch    int                   `json:"epoch"`
	Boot     string                `json:"boot"`
	Limits   Limits                `json:"limits"`
	Settings Ref                   `json:"settings"`
	Usage    Usage                 `json:"usage"`
	Stops    int                   `json:"stops"`  // the newest Stop's generation
	Pauses   int                   `json:"pauses"` // agents with a pause of their own
	Jobs     int                   `json:"jobs"`   // wake-ups still to fire
	Agents   map[AgentID]*Agent    `json:"agents"`
	Receipts map[RequestID]Receipt `json:"receipts"`

	Asks      int        `json:"asks,omitzero"`      // approvals ever sought
	Approvals []Approval `json:"approvals,omitzero"` // those still open

	Live Process        `json:"-"`
	Work budgets.Ledger `json:"-"`

	step scratch
}

// Limits bound a run. A zero MaxTime is no limit.
type Limits struct {
	MaxDepth    int    `json:"max_depth"`
	MaxAgents   int    `json:"max_agents"` // children, over the run's lifetime
	MaxParallel int    `json:"max_parallel"`
	MaxSteps    int    `json:"max_steps"`
	MaxTokens   int64  `json:"max_tokens"`
	MaxTime     Millis `json:"max_time"`
	Window      int64  `json:"window"` // tokens in a context
	Outage      Millis `json:"outage"` // how long a model request is retried

	Approve   Policy `json:"approve,omitzero"`
	StartHook bool   `json:"start_hook,omitzero"` // there is a SessionStart hook
	EndHook   bool   `json:"end_hook,omitzero"`   // there is a TurnEnd hook

	Hooks HookSet `json:"hooks,omitzero"`
}

// DefaultLimits returns the limits of a run that sets none.
func DefaultLimits() Limits {
	return Limits{
		MaxDepth: 3, MaxAgents: 100, MaxParallel: 16, MaxSteps: 500,
		MaxTokens: 50_000_000, Window: 200_000, Outage: 16 * 60_000,
	}
}

// Process is what one owner has in flight for the run as a whole.
type Process struct {
	Working  bool // false until Start: only drains, forks, transfers and resets go on
	Busy     int  // effects in flight that keep the run from being quiet
	Permits  int
	Eager    []AgentID // waiting for a permit, and served first
	Fresh    []AgentID // waiting for a permit to begin a turn
	Deadline int       // the timer for Limits.MaxTime
	Watchers []Watcher
}

// Agent is one node of the tree.
type Agent struct {
	ID AgentID `json:"id"`
	Profile
	Children []AgentID `json:"children,omitzero"`
	ByClient bool      `json:"by_client,omitzero"` // its results wake no one
	Admitted bool      `json:"admitted,omitzero"`  // its fork is durable
	Fate     Status    `json:"fate,omitzero"`      // Cancelled or Archived, for good
	Failure  string    `json:"failure,omitzero"`   // why it was never admitted
	Pause    Pause     `json:"pause,omitzero"`
	Stop     Stop      `json:"stop,omitzero"`

	Settled   bool `json:"settled,omitzero"`
	Unsettled int  `json:"unsettled,omitzero"` // how many of its children are
	Worked    bool `json:"worked,omitzero"`    // it may have processes or unsaved files

	Inbox   Inbox `json:"inbox,omitzero"`
	Request Ref   `json:"request,omitzero"`
	Waits   int   `json:"waits,omitzero"` // selections stored

	Turn       Turn     `json:"turn,omitzero"`
	Turns      int      `json:"turns,omitzero"` // finished ones
	Last       Result   `json:"last,omitzero"`
	Unreported []Result `json:"unreported,omitzero"`
	Usage      Usage    `json:"usage,omitzero"`

	Context Context `json:"context,omitzero"`
	Chore   Chore   `json:"chore,omitzero"`

	// Calls are those of the reply in row CallRow whose results are not yet
	// committed. The first Decided of them have an outcome.
	Calls   []Call `json:"calls,omitzero"`
	CallRow int64  `json:"call_row,omitzero"`
	Decided int    `json:"decided,omitzero"`
	Jobs    []Job  `json:"jobs,omitzero"`
	Hooks   []Hook `json:"hooks,omitzero"` // to run before anything else

	Session    Session        `json:"session,omitzero"`
	PreCompact CompactVerdict `json:"pre_compact,omitzero"`

	// Work on its workspace, in order. Locks counts its parent's transfers
	// that need its files to stand still.
	Forks     []Fork     `json:"forks,omitzero"`
	Cuts      int        `json:"cuts,omitzero"`
	Transfers []Transfer `json:"transfers,omitzero"`
	Moves     int        `json:"moves,omitzero"` // transfers ever queued
	Locks     int        `json:"locks,omitzero"`

	Live Activity `json:"-"`
}

// Profile is what is fixed about an agent when it is spawned.
type Profile struct {
	Number   int      `json:"number,omitzero"` // 0 for the root, then in order of spawning
	Grants   []string `json:"grants,omitzero"`
	Model    string   `json:"model,omitzero"`    // empty for the run's own
	Exec     bool     `json:"exec,omitzero"`     // its request is a shell command
	Settings Ref      `json:"settings,omitzero"` // sandbox settings of its own
}

// Activity is what one owner has in flight for one agent.
type Activity struct {
	Ops   int
	Talk  Op    // the one effect that may write its history
	Files Op    // the one effect on its workspace as a whole
	Timer Op    // a back-off, or the timeout of a wait
	Batch Batch // what the DoPublish in flight holds
	Watch Watch // the wait call that it is blocked in

	Queued   bool   // for a permit
	Joinable int    // a cut that this owner made and has not yet asked for
	Marked   int    // the turn whose starting files are saved
	Expired  bool   // its wait has timed out
	Drained  bool   // nothing has started since its processes were proven gone
	Overflow bool   // the provider says that the context does not fit
	Omit     string // content that the provider refuses
	Attempts int
	Waited   Millis
	Trouble  string // why it is backing off

	touched bool
}

// Op is an effect in flight. The zero Op is none.
type Op struct {
	N          int
	Kind       EffectKind
	Generation int // of the agent's newest Stop when the effect was decided
	Permit     bool
	Summary    bool
	Cancelled  bool
	Idle       bool // it does not keep the run from being quiet
	Parked     bool // it is idle for as long as its agent is paused
}

// scratch lives for one step.
type scratch struct {
	out      Output
	touched  []*Agent // to be shown
	pending  []*Agent // to be advanced
	answered []RequestID
	granted  *Agent
	shifted  bool // something that a wait looks at has changed
}

// Clone returns a copy that shares nothing that either side changes.
func (s *State) Clone() *State {
	c := *s
	c.step = scratch{}
	c.Receipts = maps.Clone(s.Receipts)
	c.Approvals = slices.Clone(s.Approvals)
	c.Live.Eager = slices.Clone(s.Live.Eager)
	c.Live.Fresh = slices.Clone(s.Live.Fresh)
	c.Live.Watchers = slices.Clone(s.Live.Watchers)
	if s.Agents != nil {
		c.Agents = make(map[AgentID]*Agent, len(s.Agents))
		for _, a := range s.Tree() {
			c.Agents[a.ID.key()] = a.clone()
		}
	}
	return &c
}

// Durable returns a copy of the part of the state that the journal holds.
func (s *State) Durable() *State {
	c := s.Clone()
	c.Live, c.Work = Process{}, budgets.Ledger{}
	for _, a := range c.Tree() {
		a.Live = Activity{}
	}
	return c
}

// clone copies every list that is changed in place. Lists inside their
// elements, and Grants, are never changed.
func (a *Agent) clone() *Agent {
	c := *a
	c.Children = slices.Clone(a.Children)
	c.Stop.Asked = slices.Clone(a.Stop.Asked)
	c.Inbox.Mail = slices.Clone(a.Inbox.Mail)
	c.Inbox.Reports = slices.Clone(a.Inbox.Reports)
	c.Inbox.Deferred = slices.Clone(a.Inbox.Deferred)
	c.Unreported = slices.Clone(a.Unreported)
	c.Calls = slices.Clone(a.Calls)
	c.Hooks = slices.Clone(a.Hooks)
	c.Jobs = slices.Clone(a.Jobs)
	c.Forks = slices.Clone(a.Forks)
	c.Transfers = slices.Clone(a.Transfers)
	return &c
}

// Agent returns the agent with that id in any letter case, or nil.
// Callers must not change it.
func (s *State) Agent(id AgentID) *Agent { return s.Agents[id.key()] }

// Tree lists every agent, each before its children.
func (s *State) Tree() []*Agent {
	root := s.Agent(Root)
	if root == nil {
		return nil
	}
	return s.appendTree(make([]*Agent, 0, len(s.Agents)), root)
}

func (s *State) appendTree(list []*Agent, a *Agent) []*Agent {
	list = append(list, a)
	for _, id := range a.Children {
		list = s.appendTree(list, s.Agent(id))
	}
	return list
}

// subtree lists a and its descendants, and charges for the visit.
func (s *State) subtree(a *Agent) []*Agent {
	list := s.appendTree(nil, a)
	s.visit(len(list))
	return list
}

func (s *State) parent(a *Agent) *Agent {
	id, _ := a.ID.Split()
	return s.Agent(id)
}

func (s *State) visit(items int) { s.Work.Charge(budgets.Items, int64(items)) }

// rest drops the first n elements. An emptied list is nil, so that equal
// states are equal values.
func rest[T any](list []T, n int) []T {
	if n == len(list) {
		return nil
	}
	return list[n:]
}
