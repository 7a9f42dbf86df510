// Package linearizability asks whether what concurrent clients were told about
// a run's children could have come from one order of their requests.
//
// Callers feed a [Recorder], and [History.Check] has Porcupine search for that
// order. The model shares no code with the core. It is told nothing of what
// children do between requests, so it allows whatever the rules do: a turn may
// begin, read a message, end or drain at any moment.
//
// It covers the root's own children, with no pause. A request that is never
// answered breaks nothing here; that is for the explorer to find.
package linearizability

import (
	"fmt"
	"strings"
)

// MaxChildren is how many children a history may name.
const MaxChildren = 4

// Child is a child of the root, numbered from 0.
type Child int

// String gives the child a name: a, b, and so on.
func (c Child) String() string { return string(rune('a' + c)) }

// Verb says what a request asks for.
type Verb string

// The requests of a client.
const (
	Spawn    Verb = "spawn"
	Send     Verb = "send"
	SendAuto Verb = "send --auto"
	WaitAll  Verb = "wait"
	WaitAny  Verb = "wait --any"
	Stop     Verb = "stop"
	Resume   Verb = "resume"
	Cancel   Verb = "cancel"
	Archive  Verb = "archive"
)

// Verbs lists every request.
func Verbs() []Verb {
	return []Verb{Spawn, Send, SendAuto, WaitAll, WaitAny, Stop, Resume, Cancel, Archive}
}

// Waits reports whether the request only looks.
func (v Verb) Waits() bool { return v == WaitAll || v == WaitAny }

func (v Verb) drains() bool { return v == Stop || v == Cancel || v == Archive }

// Request is what a client asks. Only a wait names more than one child.
type Request struct {
	Verb     Verb
	Children []Child
}

// Words returns the request as a command line, less any text.
func (r Request) Words() []string {
	words := strings.Fields(string(r.Verb))
	for _, c := range r.Children {
		words = append(words, c.String())
	}
	return words
}

// Code says how a request ended.
type Code string

// The ways that a request ends.
const (
	Unknown  Code = ""     // its client never heard, and it may or may not have happened
	OK       Code = "ok"   // for a Stop, the drain is over too
	Held     Code = "held" // a message is kept, and starts nothing
	Refused  Code = "refused"
	NotFound Code = "not found"
	Unproven Code = "unproven" // a Stop is in force, and may still be draining
)

// Result is the end of a child's latest turn. The zero Result is none.
type Result struct {
	Turn      int
	Cancelled bool
	Heard     int // the task and messages that it had read by then; 0 if cancelled
}

// Sighting is a settled child, as a wait returned it.
type Sighting struct {
	Child  Child
	Result Result
}

// Response is what a client is told.
type Response struct {
	Code Code
	Seen []Sighting
}

func (r Response) String() string {
	if r.Code == Unknown {
		return "unknown"
	}
	var text strings.Builder
	text.WriteString(string(r.Code))
	for _, s := range r.Seen {
		fmt.Fprintf(&text, " %v%+v", s.Child, s.Result)
	}
	return text.String()
}
