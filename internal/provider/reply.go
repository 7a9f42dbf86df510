package provider

import (
	"bytes"
	"crypto/sha256"
	"encoding/json/jsontext"
	"fmt"
	"strings"

	"github.com/harness/harness/internal/history"
)

// Reply is a response that reached its terminal event.
type Reply struct {
	// Row is ready to store, but for its Seq.
	Row    history.Row
	Usage  Usage
	Finish Finish
	// Empty says that the model gave neither words nor calls, or calls in place
	// of a summary. An empty row adds no empty block to later requests.
	Empty bool
}

// Usage counts tokens, with the same meaning on every API. The four counts do
// not overlap.
type Usage struct {
	Input      int64 `json:"input"` // neither read from the cache nor written to it
	CacheRead  int64 `json:"cache_read"`
	CacheWrite int64 `json:"cache_write"`
	Output     int64 `json:"output"` // reasoning included
}

// Total is the sum of the counts, which is also the context's size after the reply.
func (u Usage) Total() int64 { return u.Input + u.CacheRead + u.CacheWrite + u.Output }

// Finish says why the model stopped.
type Finish string

// The reasons that a finished response can give.
const (
	Done        Finish = "done"         // it answered, or called tools
	OutputLimit Finish = "output_limit" // it was cut off
	Refusal     Finish = "refusal"      // the model or a filter declined
	Continue    Finish = "continue"     // append the row and ask again
	ContextFull Finish = "context_full" // it was cut off by the context window
)

// Delta is a piece of a reply as it streams, for display only.
type Delta struct {
	Text      string
	Reasoning bool
}

const (
	longestID   = 40 // on Chat Completions, the strictest API
	longestName = 64
	longestKey  = 64
	deepest     = 64 // nesting of arguments and of unknown fields
)

func notNameChar(r rune) bool {
	return r != '_' && r != '-' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
}

func validName(name string, longest int) bool {
	return name != "" && len(name) <= longest && !strings.ContainsFunc(name, notNameChar)
}

func shortKey(key string) string {
	if len(key) <= longestKey {
		return key
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(key)))
}

// callList gathers the calls of one reply, in a form that every API takes back.
type callList struct {
	taken func(id string) bool // by an earlier reply
	ids   map[string]bool
	made  int
	calls []history.Call
}

// add takes a call as the model gave it. mayBeCut says that the response was
// stopped early, and nothing shows that this call was finished.
func (l *callList) add(id, tool, arguments string, mayBeCut bool) history.Call {
	call := history.Call{ID: l.unique(id), Tool: tool}
	call.Arguments, call.Broken = parseArguments(arguments, mayBeCut)
	if !validName(tool, longestName) {
		call.Tool, call.Broken = "invalid_name", fmt.Sprintf("%q is not the name of a tool", abridge(tool, 2*longestName))
	}
	if call.Broken != "" {
		call.Arguments = jsontext.Value("{}")
	}
	l.calls = append(l.calls, call)
	return call
}

func (l *callList) unique(id string) string {
	for !validName(id, longestID) || l.ids[id] || l.taken(id) {
		l.made++
		id = fmt.Sprintf("call%05d", l.made)
	}
	if l.ids == nil {
		l.ids = map[string]bool{}
	}
	l.ids[id] = true
	return id
}

// parseArguments never mends: it gives the model's object, or why there is none.
func parseArguments(text string, mayBeCut bool) (arguments jsontext.Value, broken string) {
	if blank(text) && !mayBeCut {
		return jsontext.Value("{}"), ""
	}
	arguments, err := jsontext.AppendFormat(nil, text)
	switch {
	case err != nil && mayBeCut:
		return nil, "the reply was cut off before these arguments ended; make the call again, in smaller parts if it is long"
	case err != nil:
		return nil, "the arguments are not valid JSON: " + abridge(strings.TrimPrefix(err.Error(), "jsontext: "), 300)
	case arguments.Kind() != '{':
		return nil, "the arguments must be a JSON object"
	case tooDeep(arguments):
		return nil, fmt.Sprintf("the arguments are nested more than %d levels deep", deepest)
	}
	return arguments, ""
}

func tooDeep(value jsontext.Value) bool {
	if bytes.Count(value, []byte("{"))+bytes.Count(value, []byte("[")) <= deepest {
		return false
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(value), lenient())
	for decoder.StackDepth() <= deepest {
		if _, err := decoder.ReadToken(); err != nil {
			return false
		}
	}
	return true
}

// newReply builds a reply. Raw is left out when blocks is empty, or would be
// more than a history can hold: the reply is then replayed from its text and calls.
func newReply[Block any](text string, calls []history.Call, blocks []Block, finish Finish) Reply {
	row := history.Row{Kind: history.Reply, Text: text, Calls: calls}
	if len(blocks) > 0 {
		var w wire
		if raw := w.encode(blocks); w.err == nil && !tooDeep(raw) {
			row.Raw = raw
		}
	}
	return Reply{Row: row, Finish: finish, Empty: isEmpty(row)}
}
