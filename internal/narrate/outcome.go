package narrate

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"strings"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/volume"
)

// Outcome returns the result row of a call that the core answered.
func Outcome(read volume.Bodies, callID string, c core.Call) (history.Row, error) {
	o := c.Outcome
	row := history.Row{Kind: history.Result, CallID: callID, Failed: o.Kind != core.Succeeded}
	body, err := read(cmp.Or(o.Replacement, o.Body))
	if err != nil {
		return row, err
	}
	words := strings.TrimSpace(o.Text + "\n" + body.Text)
	switch {
	case o.Withheld:
		row.Text = "[The call succeeded. Its output is withheld, because the user's PostToolUse hook was cut off before it had checked it.]"
	case o.Replacement != core.Ref{}, o.Kind == core.Succeeded && (c.Action == core.Run || c.Action == core.Look):
		row.Text, row.Images = body.Text, body.Images
	case o.Kind == core.Unknown:
		row.Text = "outcome unknown: this call had started when it was cut off, so it may have done none, part or all of its work. " +
			"It was not repeated. Check the state of things before you try it again."
	case o.Kind == core.NotRun:
		row.Text = "not run: " + words
	case o.Kind == core.Declined || c.Action == core.MoveFiles:
		row.Text = words
	case c.Action == core.WaitChild:
		row.Text, err = waited(read, o)
	default:
		_, name := o.Agent.Split()
		row.Text, err = encode(handled{Agent: name, Held: o.Text != "", Reason: o.Text})
	}
	return row, err
}

// handled is the result of spawn, send and archive.
type handled struct {
	Agent  string `json:"agent"`
	Held   bool   `json:"held,omitzero"`
	Reason string `json:"reason,omitzero"`
}

// waitResult is the result of wait.
type waitResult struct {
	Agents     []waitEntry `json:"agents"`
	EndedEarly string      `json:"ended_early,omitzero"`
}

type waitEntry struct {
	Name    string      `json:"name"`
	State   core.Status `json:"state"`
	Settled bool        `json:"settled"`
	Reason  string      `json:"reason,omitzero"`
	Latest  result      `json:",embed"`
	Earlier []result    `json:"earlier,omitzero"` // results that the parent had not yet seen
}

type result struct {
	Outcome core.Ending `json:"outcome,omitzero"`
	Path    string      `json:"path,omitzero"`
	Error   string      `json:"error,omitzero"`
	Text    string      `json:"text,omitzero"`
}

func resultEntry(read volume.Bodies, child core.AgentID, c core.Chosen) (result, error) {
	entry := result{Outcome: c.Result.Outcome, Path: ChildPath(child, volume.ResultPath(c.Result.Turn)), Error: c.Result.Error}
	if !c.Inline {
		return entry, nil
	}
	body, err := read(c.Result.Text)
	entry.Text = body.Text
	return entry, err
}

func waited(read volume.Bodies, o core.Outcome) (string, error) {
	out := waitResult{EndedEarly: o.Text}
	for _, seen := range o.Wait.Seen {
		_, name := seen.Agent.Split()
		entry := waitEntry{Name: name, State: seen.State, Settled: seen.Settled, Reason: seen.Reason}
		for i, c := range seen.Results {
			if i > 0 {
				entry.Earlier = append(entry.Earlier, entry.Latest)
			}
			var err error
			if entry.Latest, err = resultEntry(read, seen.Agent, c); err != nil {
				return "", err
			}
		}
		out.Agents = append(out.Agents, entry)
	}
	return encode(out)
}

func encode[T handled | waitResult](result T) (string, error) {
	data, err := json.Marshal(result, jsontext.AllowInvalidUTF8(true))
	return string(data), err
}
