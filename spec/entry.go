package spec

// Entry is one line of a journal, in the words of this package.
type Entry struct {
	Epoch   int
	Agent   string
	Request string // the client's request that caused it
	Call    int    // the tool call that it is about, or that caused it
	Tokens  int64
	Fact    Fact // nil if it only charges tokens
}

// Fact is what an entry says. It is one of the types in this file.
type Fact interface{ judge(*judgement) }

// Takeover begins an owner's epoch. The first one gives the root its tools,
// and the run its limits.
type Takeover struct {
	Tools  []string
	Limits Limits
}

// Limits bound a run. As a fact, they replace the limits in force.
type Limits struct {
	Depth, Children, Parallel, Steps int
	Tokens                           int64
	AskAlways, AskOutside            bool // which commands need approval
	StartHook, EndHook               bool

	PromptHook, RestartHook, BeforeSummaryHook, AfterSummaryHook, InterruptHook, ExitHook bool
}

// Birth is a spawn. The entry's agent is the child.
type Birth struct {
	Parent   string
	Tools    []string
	Exec     bool
	Snapshot int
	Task     Input
}

// Admission says that the forks of one of the agent's snapshots exist, or never will.
type Admission struct {
	Snapshot int
	Failed   bool
}

// Arrival is an input for the agent.
type Arrival struct{ Input Input }

// Span is the place of new rows in a history.
type Span struct {
	First int64 // of the new context, if they hold a boundary
	Last  int64
}

// Publication commits history rows that the model did not write.
type Publication struct {
	Span
	Results int  // for this many calls
	Through int  // the pending mail up to this one
	Opens   bool // a turn
	Witness string
	Reset   bool
	Job     string // a wake-up is to follow
	Rows    []Row  // what was written, if the history is at hand
}

// Reply commits what the model said.
type Reply struct {
	Span
	Calls  []Call
	Result Result
	Review bool // it is an answer, which a hook must see first

	Refused   bool // it has calls, and ended in a refusal
	Truncated bool // it has calls, and ended at the output limit
}

// Summary commits a compaction.
type Summary struct{ Span }

// Launch says that a command is about to run.
type Launch struct{}

// Conclusion gives a call an outcome that no tool wrote.
type Conclusion struct {
	Succeeded bool
	Unknown   bool
	Seen      []Sighting // of a wait
	Output    int64      // of a tool that ran, kept for its hook
	Job       string     // a wake-up is to follow
}

// Question asks a person to approve a call.
type Question struct{}

// Consent approves a call.
type Consent struct {
	Always bool // it also allows every open call with the same Suggested rules
}

// Moment says which hook, and on what.
type Moment struct {
	Point  string
	Row    int64
	Call   int
	Input  int
	Source string
}

// HookLaunch says that a hook is about to run.
type HookLaunch struct{ Moment }

// HookVerdict is the end of a hook.
type HookVerdict struct {
	Moment
	Blocked bool
	Doubts  bool // a person is to approve the call
	Allows  bool // it approves the call
	Lost    bool
	Words   int64
	Output  int64 // replaces the call's result
	Result  Result
}

// Finish ends a turn without a reply.
type Finish struct{ Result Result }

// Rest says that the agent is drained, with the result of a turn that a Stop cut.
type Rest struct{ Result Result }

// Pause says who or what paused the agent.
type Pause struct{ ByPerson, ByOutage bool }

// Resume lifts pauses and Stops.
type Resume struct{ All, Auto bool }

// Halt is a Stop. Verb is stop, interrupt, cancel or archive.
type Halt struct {
	Verb       string
	Nonce      string
	Generation int
}

// Lift retires a resumed Stop that left nothing to do.
type Lift struct{}

// Echo is a cancel or archive that was already in force.
type Echo struct{}

// Order queues work on the agent's files: a merge, say, or a person's command.
type Order struct {
	N       int
	Verb    string
	Child   string
	Request string
	Call    int
}

// Fulfilment ends the oldest order.
type Fulfilment struct {
	Succeeded bool
	Words     int64
}

// Chore is a request to compact or reset the agent's context.
type Chore struct {
	Request string
	Reset   bool
}

// Abandonment gives a chore up.
type Abandonment struct{}

// Import says that an import or a repair has replaced the agent's history.
type Import struct{ Span }

// Unknown is an entry of a kind that this model has no rules for.
type Unknown struct{ Kind string }

// Result is the end of a turn. Text names a body; the zero Result is none.
type Result struct {
	Turn    int
	Outcome string // answered, failed or cancelled
	Text    int64
}

// Sighting is what a wait saw of one agent.
type Sighting struct {
	Agent   string
	Settled bool
	Paused  bool
	Results []Result
}

// Row is one line of a history, as far as the rules look into it.
type Row struct {
	Kind    RowKind
	N       int // an input's place, a result's call, or the number of calls in a reply
	Body    int64
	Witness string
	Seen    []Sighting // in the result of a wait
}

// RowKind says what a row holds.
type RowKind uint8

// The kinds of row.
const (
	OtherRow RowKind = iota
	InputRow
	ReplyRow
	ResultRow
	ResetRow // a boundary that is a privacy floor
)
