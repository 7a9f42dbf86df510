package script

import (
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/harness/harness/internal/history"
)

// A conversation shows its place in the script in two ways, so that the place
// is found without reading it all, and outlasts compaction: in the ids of its
// calls, and in the words of a summary.
const (
	callID     = "script-%d-%d-%d" // position, rows before the reply, call
	summaryEnd = "Agent %q goes on from reply "
	agentName  = "{{agent}}"
)

// Answer is what the scripted model says next.
type Answer struct {
	Text  string
	Calls []history.Call
	Delay time.Duration
}

// Next returns an agent's answer to its conversation, given as the Input,
// Reply and Result rows of the live context.
//
// Past the end of its list an agent repeats its last reply, if that makes no
// calls. Otherwise running out is an error.
func (s Script) Next(agent string, rows []history.Row) (Answer, error) {
	replies := s.replies(agent)
	if len(replies) == 0 {
		return Answer{}, fmt.Errorf(`the script has no replies for agent %q, and none for "*"`, agent)
	}
	at := position(agent, replies, rows)
	reply := replies[min(at, len(replies)-1)]
	if at >= len(replies) && len(reply.Calls) > 0 {
		return Answer{}, fmt.Errorf("the script ran out for agent %q after reply %d: end its list with a reply that makes no calls", agent, len(replies))
	}
	answer := Answer{Text: strings.ReplaceAll(reply.Text, agentName, agent), Delay: time.Duration(reply.Delay)}
	for i, call := range reply.Calls {
		answer.Calls = append(answer.Calls, history.Call{
			ID: fmt.Sprintf(callID, at, len(rows), i), Tool: call.Tool, Arguments: call.argumentsFor(agent),
		})
	}
	return answer, nil
}

// Summary returns the answer to a summary request. An agent whose next context
// holds this text keeps its place.
func (s Script) Summary(agent string, rows []history.Row) Answer {
	at := position(agent, s.replies(agent), rows)
	return Answer{Text: fmt.Sprintf("This conversation follows a script. "+summaryEnd+"%d.", agent, at+1)}
}

func (s Script) replies(agent string) []Reply {
	if replies, ok := s[agent]; ok {
		return replies
	}
	return s["*"]
}

func (c Call) argumentsFor(agent string) jsontext.Value {
	if len(c.Arguments) == 0 {
		return jsontext.Value("{}")
	}
	quoted, _ := jsontext.AppendQuote(nil, agent) // invalid bytes are replaced
	return jsontext.Value(strings.ReplaceAll(string(c.Arguments), agentName, string(quoted[1:len(quoted)-1])))
}

// position returns the index of the reply that comes after rows.
func position(agent string, replies []Reply, rows []history.Row) int {
	at, from := latestMark(agent, rows)
	for i := from; i < len(rows); i++ {
		if rows[i].Kind != history.Reply {
			continue
		}
		if again := at < len(replies) && replies[at].AgainIfLost && lostCall(rows[i+1:]); !again {
			at++
		}
	}
	return at
}

// latestMark finds the last row that states the position reached before it.
func latestMark(agent string, rows []history.Row) (at, index int) {
	marker := fmt.Sprintf(summaryEnd, agent)
	for i, row := range slices.Backward(rows) {
		if len(row.Calls) > 0 {
			var before, call int
			if _, err := fmt.Sscanf(row.Calls[0].ID, callID, &at, &before, &call); err == nil && at >= 0 {
				return at, i
			}
		}
		if row.Kind != history.Input {
			continue
		}
		if _, number, ok := strings.Cut(row.Text, marker); ok {
			if _, err := fmt.Sscanf(number, "%d", &at); err == nil && at > 0 {
				return at - 1, i
			}
		}
	}
	return 0, 0
}

// lostCall reports whether the results at the start of rows tell of a call
// that a crash or a Stop cut off.
func lostCall(rows []history.Row) bool {
	for _, row := range rows {
		if row.Kind != history.Result {
			break
		}
		line, _, _ := strings.Cut(row.Text, "\n")
		says := func(phrase string) bool { return strings.Contains(strings.ToLower(line), phrase) }
		if row.Failed && (says("outcome unknown") || says("outcome is unknown") || says("not run")) {
			return true
		}
	}
	return false
}
