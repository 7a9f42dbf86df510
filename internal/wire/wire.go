// Package wire is what a client and an owner say to each other: one request on
// a connection, then updates, then one response, each a line of JSON.
//
// A connection that ends without a response means that the owner has gone. The
// client then sends the same request, with the same id, to the next owner.
package wire

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"uuid"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/settings"
)

// Op says what a request asks for.
type Op string

// The requests, each with the fields that it uses beside ID and Agent.
const (
	Send    Op = "send"    // Text, Images, Auto, Reset
	Spawn   Op = "spawn"   // Text, Images, Auto, Name, Grants, Model, Exec, Access. Agent is the parent
	Control Op = "control" // Verb, Scope
	Wait    Op = "wait"    // Agents, Any
	Move    Op = "move"    // Order; Argv and Stdio for a Lend
	Tidy    Op = "tidy"    // Chore
	Verdict Op = "verdict" // Approval, Allow; Always, or the reason for a denial in Text
	GC      Op = "gc"      // Over. The response's text is a workspace.Collected, in JSON
	List    Op = "list"    // with an Agent, an owner leaves out the others
	Diff    Op = "diff"    // the patch comes in updates
	Watch   Op = "watch"   // Stay, Attend, Drive. Updates until the run is quiet; then as a Wait for the root, with Views
)

// Request is one thing that a client asks of a run.
type Request struct {
	Token string       `json:"token,omitzero"`
	Op    Op           `json:"op"`
	ID    string       `json:"id"` // from [NewID]; for a Send, also the name of its inbox file
	Agent core.AgentID `json:"agent,omitzero"`

	// Settings change the run's, before anything else is done.
	Settings settings.Settings `json:"settings,omitzero"`

	Text   string          `json:"text,omitzero"`
	Images []history.Image `json:"images,omitzero"`
	Auto   bool            `json:"auto,omitzero"` // not from a person
	Reset  bool            `json:"reset,omitzero"`

	Name   string          `json:"name,omitzero"`
	Grants []string        `json:"grants,omitzero"` // nil inherits
	Model  string          `json:"model,omitzero"`
	Exec   bool            `json:"exec,omitzero"`   // Text is a shell command
	Access settings.Access `json:"access,omitzero"` // for that child alone

	Verb     core.Verb      `json:"verb,omitzero"`
	Scope    core.Scope     `json:"scope,omitzero"`
	Agents   []core.AgentID `json:"agents,omitzero"`
	Any      bool           `json:"any,omitzero"`
	Order    core.Order     `json:"order,omitzero"`
	Chore    core.ChoreKind `json:"chore,omitzero"`
	Approval int            `json:"approval,omitzero"`
	Allow    bool           `json:"allow,omitzero"`
	Always   bool           `json:"always,omitzero"` // save the approval's suggested rules
	Over     bool           `json:"over,omitzero"`   // nobody means to go on with the run
	Stay     bool           `json:"stay,omitzero"`   // go on watching when the run is quiet, and keep its owner
	Attend   bool           `json:"attend,omitzero"` // a person is there: go on watching while an approval is open
	Drive    bool           `json:"drive,omitzero"`  // set a passive owner working

	Redact bool `json:"redact,omitzero"` // of a Diff: replace secrets, since a model or a terminal gets the patch

	Argv  []string   `json:"argv,omitzero"`
	Stdio []*os.File `json:"-"` // standard input, output and error; they travel beside the line
}

// NewID returns an id for a request. Later ones sort later.
func NewID() string { return uuid.NewV7().String() }

// Attachment returns what to add to a request's text for a file that goes with it.
func Attachment(name, content string) string {
	return fmt.Sprintf("\n\n<attachment name=%q>\n%s\n</attachment>", name, content)
}

// StartsWork reports whether the request may set agents working.
func (r *Request) StartsWork() bool {
	switch r.Op {
	case Send, Spawn, Verdict:
		return true
	case Control:
		return r.Verb == core.VerbResume
	case Tidy:
		return r.Chore == core.Compact
	default:
		return false
	}
}

// The codes of a response, beside those of [core.Code].
const (
	Invalid core.Code = "invalid" // the request itself is wrong
	Stalled core.Code = "stalled" // the run went quiet before the request was done
)

// Response ends a request.
type Response struct {
	Code  core.Code    `json:"code"`
	Agent core.AgentID `json:"agent,omitzero"`
	// Text is the cause of a failure or the report of a Move. After a Send, a Spawn
	// or a resume that went well, it says why nothing starts, if so.
	Text  string      `json:"text,omitzero"`
	Seen  []Sighting  `json:"seen,omitzero"`
	Views []core.View `json:"views,omitzero"`
	Exit  int         `json:"exit,omitzero"` // of a Lend's command
}

// Err returns the refusal or failure that the response tells of, or nil. That of
// an [Invalid] request matches [settings.ErrInvalid].
func (r Response) Err() error {
	switch text := cmp.Or(r.Text, string(r.Code)); r.Code {
	case core.OK:
		return nil
	case Invalid:
		return settings.Invalid("%s", text)
	default:
		return errors.New(text)
	}
}

// Sighting is what a wait saw of one agent.
type Sighting struct {
	Agent   core.AgentID `json:"agent"`
	State   core.Status  `json:"state"`
	Settled bool         `json:"settled"`
	Reason  string       `json:"reason,omitzero"`
	Result  *Result      `json:"result,omitzero"` // its latest, if it is settled and has one
}

// Result is the end of one turn, as results/N.json holds it.
type Result struct {
	Agent   core.AgentID `json:"agent"`
	Turn    int          `json:"turn"`
	Outcome core.Ending  `json:"outcome"`
	Text    string       `json:"text"`
	Error   string       `json:"error"`
}

// Update is news while a request is under way. One with nothing in it only
// shows that the owner is alive. A slow watcher gets the latest views, and may
// miss the rest, which the histories hold.
type Update struct {
	Sandbox string       `json:"sandbox,omitzero"` // in the first update of a Watch, with every view
	Views   []core.View  `json:"views,omitzero"`   // those that have changed
	Quiet   bool         `json:"quiet,omitzero"`   // for a Watch that stays: the run has just gone quiet
	Agent   core.AgentID `json:"agent,omitzero"`   // whom the next three are about
	Delta   string       `json:"delta,omitzero"`   // more of the reply that is streaming
	Action  string       `json:"action,omitzero"`  // a call has started, such as "bash go test ./..."
	Note    string       `json:"note,omitzero"`    // something that a person should know
	Data    []byte       `json:"data,omitzero"`    // more of a Diff

	// A Delta may overtake views, so it says where it belongs: in the reply that
	// is to be history row Row, after At bytes. A retry begins again at 0.
	Row int64 `json:"row,omitzero"`
	At  int   `json:"at,omitzero"`
}
