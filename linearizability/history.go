package linearizability

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"
)

// The verdicts of [History.Check], beside nil.
var (
	ErrIllegal   = errors.New("no order of the requests explains their answers")
	ErrUndecided = errors.New("the search for an order ran out of time")
)

// maxDrains is how many acknowledged Stops one history may hold.
const maxDrains = 64

// Operation is one request, from when it was first sent until it was answered.
// A retry after a crash is the same operation. One with no answer never ends:
// its request may be on disk, for any later owner to find.
type Operation struct {
	Client int
	Request
	Response     Response
	Call, Return int64
}

// Recorder gathers the operations of one run. Its clock is a counter, so no two
// moments are equal. The zero Recorder is ready, and safe for concurrent use.
type Recorder struct {
	mu      sync.Mutex
	clock   int64
	history History
}

// Begin notes a request just before it is sent. Call end just after its answer.
func (r *Recorder) Begin(client int, req Request) (end func(Response)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.clock++
	i := len(r.history)
	r.history = append(r.history, Operation{Client: client, Request: req, Call: r.clock, Return: math.MaxInt64})
	return func(resp Response) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.clock++; resp.Code != Unknown {
			r.history[i].Response, r.history[i].Return = resp, r.clock
		}
	}
}

// History returns what has been recorded.
func (r *Recorder) History() History {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.history)
}

// History is the operations of one run, in the order that they began.
type History []Operation

// Completed returns the operations that were answered.
func (h History) Completed() History {
	return slices.DeleteFunc(slices.Clone(h), func(op Operation) bool { return op.Response.Code == Unknown })
}

// Overlapping counts the answered operations that ran beside another such.
func (h History) Overlapping() (n int) {
	done := h.Completed()
	for _, a := range done {
		if slices.ContainsFunc(done, func(b Operation) bool { return a.Call != b.Call && a.Call < b.Return && b.Call < a.Return }) {
			n++
		}
	}
	return n
}

// String lists the operations, one a line.
func (h History) String() string {
	var b strings.Builder
	for _, op := range h {
		end := fmt.Sprint(op.Return)
		if op.Response.Code == Unknown {
			end = ""
		}
		fmt.Fprintf(&b, "%3d..%-3s client %d: %s\n", op.Call, end, op.Client, describe(step{Request: op.Request}, op.Response))
	}
	return b.String()
}

// Check returns nil if the history is linearizable, and [ErrIllegal] if it is not.
func (h History) Check(limit time.Duration) error {
	steps, err := h.steps()
	if err != nil {
		return err
	}
	switch porcupine.CheckOperationsTimeout(model(), steps, limit) {
	case porcupine.Ok:
		return nil
	case porcupine.Illegal:
		return ErrIllegal
	default:
		return ErrUndecided
	}
}

// Visualize writes Porcupine's HTML view, with the longest orders that it finds.
func (h History) Visualize(out io.Writer, limit time.Duration) error {
	steps, err := h.steps()
	if err != nil {
		return err
	}
	_, info := porcupine.CheckOperationsVerbose(model(), steps, limit)
	return porcupine.Visualize(model(), info, out)
}

// steps gives each client two lanes, the second for its acknowledgements.
func (h History) steps() ([]porcupine.Operation, error) {
	var steps []porcupine.Operation
	drains := 0
	for _, op := range h {
		stranger := slices.ContainsFunc(op.Children, func(c Child) bool { return c < 0 || c >= MaxChildren })
		if stranger || len(op.Children) == 0 || drains == maxDrains {
			return nil, fmt.Errorf("%v: the model takes 1 to %d children, and fewer than %d Stops", op.Request, MaxChildren, maxDrains)
		}
		s := step{Request: op.Request}
		add := func(lane int) {
			steps = append(steps, porcupine.Operation{ClientId: 2*op.Client + lane, Input: s, Output: op.Response, Call: op.Call, Return: op.Return})
		}
		switch {
		case op.Verb.Waits() && op.Response.Code == Unknown:
		case op.Verb.drains() && op.Response.Code == OK:
			s.ticket = 1 << drains
			drains++
			add(0)
			s.acknowledges = true
			add(1)
		default:
			add(0)
		}
	}
	return steps, nil
}
