package modeltest

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/harness/harness/internal/script"
)

// Reply is what the model says. The zero value is an empty reply.
type Reply struct {
	Reasoning string
	Text      string
	Calls     []Call
	Finish    Finish
	Delay     time.Duration // before the first byte
	Fault     Fault
}

// Call is a tool call. Its arguments are sent as they are, valid or not.
type Call struct {
	ID        string // the server makes one if it is empty
	Tool      string
	Arguments string
}

// NewCall returns a call whose arguments are the JSON form of a map or a
// struct. It panics if they have none.
func NewCall[Arguments any](tool string, arguments Arguments) Call {
	data, err := json.Marshal(arguments, json.Deterministic(true))
	if err != nil {
		panic(fmt.Sprintf("modeltest: arguments of %s: %v", tool, err))
	}
	return Call{Tool: tool, Arguments: string(data)}
}

// Finish is the reason that a reply gives for its end.
type Finish uint8

// The ways that a reply can end. The last two exist only on Anthropic: the
// other APIs send Done for Pause and OutputLimit for ContextFull.
const (
	Done Finish = iota
	OutputLimit
	Refusal
	Pause
	ContextFull
)

// Fault makes a reply go wrong. The zero value is no fault.
type Fault struct {
	// Status answers with an HTTP error in place of a stream.
	Status     int
	RetryAfter time.Duration
	// Code and Message describe the error of a Status or of a StreamError.
	// Code is Anthropic's error type or OpenAI's error code; by default it
	// suits the status, or says that the server is overloaded.
	Code    string
	Message string

	Stream StreamFault
	IDs    IDQuirk // Chat Completions only
}

// StreamFault is what goes wrong after a 200. All but HoldOpen strike once the
// content has been sent, in place of the events that finish the reply.
type StreamFault uint8

// The faults of a stream.
const (
	Cut         StreamFault = iota + 1 // the body ends cleanly
	Drop                               // the connection breaks
	StreamError                        // an error event
	Stall                              // keep-alives until the client leaves
	HoldOpen                           // the reply is whole, but the body never ends
)

// IDQuirk is a set of liberties that compatible servers take with calls.
type IDQuirk uint8

// The quirks, which can be combined.
const (
	RepeatedIDs IDQuirk = 1 << iota // every call is "call_0"
	MissingIDs
	ZeroIndexes
)

// FromScript answers from a script. One that has run out gives a 400.
func FromScript(s script.Script) func(*Request) Reply {
	return func(r *Request) Reply {
		_ = r.Decode() // a strict server has rejected a faulty request already
		if r.Summary {
			return Reply{Text: s.Summary(r.Agent, r.Rows).Text}
		}
		answer, err := s.Next(r.Agent, r.Rows)
		if err != nil {
			return Reply{Fault: Fault{Status: http.StatusBadRequest, Message: err.Error()}}
		}
		reply := Reply{Text: answer.Text, Delay: answer.Delay}
		for _, call := range answer.Calls {
			reply.Calls = append(reply.Calls, Call{ID: call.ID, Tool: call.Tool, Arguments: string(call.Arguments)})
		}
		return reply
	}
}

const (
	pingEvery     = 5 * time.Millisecond
	cachedAtMost  = 1 << 16 // prefixes remembered
	piecesPerText = 3
)

// stream is a reply being written.
type stream struct {
	Reply
	request *Request
	id      string // unique to this reply
	usage   usage
	out     bytes.Buffer
	events  int
	items   []raw // the blocks or output items sent so far
}

type usage struct{ input, cacheRead, cacheWrite, output int }

// writer holds the steps of one API's stream.
type writer struct{ content, finish, fail, ping func() }

func (s *Server) answer(w http.ResponseWriter, r *Request, serial int, reply Reply) {
	if !sleep(r, reply.Delay) {
		return
	}
	if reply.Fault.Status != 0 {
		writeError(w, r.API, reply.Fault)
		return
	}
	if reply.Reasoning == "" && !s.config.NoReasoning && !s.config.Lenient {
		reply.Reasoning = "Let me think."
	}
	whole := r.whole().digest
	st := &stream{Reply: reply, request: r, id: fmt.Sprintf("%x%dx", whole[:4], serial), usage: s.usage(r, reply)}
	st.send(w, st.writer())
}

func (st *stream) writer() writer {
	switch st.request.API {
	case Anthropic:
		return st.anthropic()
	case Responses:
		return st.responses()
	}
	return st.chat()
}

func (st *stream) send(w http.ResponseWriter, steps writer) {
	flush := func() {
		_, _ = st.out.WriteTo(w) // a client may leave at any time
		_ = http.NewResponseController(w).Flush()
	}
	w.Header().Set("Content-Type", "text/event-stream")
	steps.content()
	switch st.Fault.Stream {
	case Cut:
	case Drop:
		flush()
		panic(http.ErrAbortHandler)
	case StreamError:
		steps.fail()
	case Stall:
		for flush(); sleep(st.request, pingEvery); flush() {
			steps.ping()
		}
	case HoldOpen:
		steps.finish()
		flush()
		<-st.request.Context.Done()
	default:
		steps.finish()
	}
	_, _ = st.out.WriteTo(w)
}

// sleep reports whether the client is still there after d.
func sleep(r *Request, d time.Duration) bool {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-r.Context.Done():
		}
	}
	return r.Context.Err() == nil
}

// usage reads from the cache the longest prefix that was once a whole request.
func (s *Server) usage(r *Request, reply Reply) usage {
	size := len(reply.Reasoning) + len(reply.Text)
	for _, call := range reply.Calls {
		size += len(call.Tool) + len(call.Arguments)
	}
	u := usage{input: r.whole().tokens, output: 1 + size/bytesPerToken}
	if !r.caching {
		return u
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range r.prefixes {
		if s.cached[p.digest] {
			u.cacheRead = p.tokens - blockTokens
		}
	}
	if len(s.cached) >= cachedAtMost {
		clear(s.cached)
	}
	s.cached[r.whole().digest] = true
	if r.API != Chat {
		u.cacheWrite = u.input - blockTokens - u.cacheRead
	}
	u.input -= u.cacheRead + u.cacheWrite
	return u
}

func (u usage) allInput() int { return u.input + u.cacheRead + u.cacheWrite }

func (st *stream) callID(prefix string, i int) string {
	return cmp.Or(st.Calls[i].ID, prefix+st.id+strconv.Itoa(i))
}

// event writes a named event. Its fields, if any, begin with a comma.
func (st *stream) event(name string, fields raw) {
	fmt.Fprintf(&st.out, "event: %s\ndata: {\"type\":%[1]q%s}\n\n", name, fields)
}

// raw is JSON text, or a fragment of it.
type raw []byte

func sprint(format string, args ...any) raw { return fmt.Appendf(nil, format, args...) }

func quote(text string) raw {
	quoted, _ := jsontext.AppendQuote(nil, text) // invalid bytes are replaced
	return quoted
}

func list(values []raw) raw {
	out := raw("[")
	for i, value := range values {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(out, value...)
	}
	return append(out, ']')
}

// pieces splits a text into a few quoted deltas.
func pieces(text string) []raw {
	var all []raw
	for size := len(text)/piecesPerText + 1; text != ""; {
		end := min(size, len(text))
		for end < len(text) && !utf8.RuneStart(text[end]) {
			end++
		}
		all, text = append(all, quote(text[:end])), text[end:]
	}
	return all
}

func writeJSON(w http.ResponseWriter, status int, body raw) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(body) // a client may leave at any time
}

func writeError(w http.ResponseWriter, api API, f Fault) {
	if f.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int((f.RetryAfter+time.Second-1)/time.Second)))
		if f.RetryAfter%time.Second != 0 {
			w.Header().Set("Retry-After-Ms", strconv.FormatInt(f.RetryAfter.Milliseconds(), 10))
		}
	}
	if api == Anthropic {
		writeJSON(w, f.Status, sprint(`{"type":"error","error":%s,"request_id":"req_test"}`, f.anthropicError()))
		return
	}
	writeJSON(w, f.Status, sprint(`{"error":%s}`, f.openAIError()))
}

func (f Fault) message() raw {
	return quote(cmp.Or(f.Message, http.StatusText(f.Status), "Overloaded"))
}

func (f Fault) anthropicError() raw {
	kind := map[int]string{
		0: "overloaded_error", 400: "invalid_request_error", 401: "authentication_error", 402: "billing_error",
		403: "permission_error", 404: "not_found_error", 413: "request_too_large", 429: "rate_limit_error", 529: "overloaded_error",
	}[f.Status]
	return sprint(`{"type":%s,"message":%s}`, quote(cmp.Or(f.Code, kind, "api_error")), f.message())
}

func (f Fault) openAIError() raw {
	kind, code := "invalid_request_error", raw("null")
	switch {
	case f.Status == 0 || f.Status >= 500:
		kind, code = "server_error", quote("server_error")
	case f.Status == http.StatusTooManyRequests:
		kind, code = "requests", quote("rate_limit_exceeded")
	}
	if f.Code != "" {
		code = quote(f.Code)
	}
	return sprint(`{"message":%s,"type":%q,"param":null,"code":%s}`, f.message(), kind, code)
}
