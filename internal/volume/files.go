package volume

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"path"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/journal"
	"github.com/harness/harness/internal/wire"
)

// Bodies reads a body from the journal.
type Bodies func(core.Ref) (journal.Body, error)

// Status is the content of status.json.
type Status struct {
	Agent       core.AgentID `json:"agent"`
	State       core.Status  `json:"state"`
	Settled     bool         `json:"settled"`
	Inputs      int          `json:"inputs"`
	Undelivered int          `json:"undelivered"`
	Turns       int          `json:"turns"`
	Reason      string       `json:"reason"`
	Usage       core.Usage   `json:"usage"`
}

// StatusOf returns what status.json says of an agent.
func StatusOf(v core.View) Status {
	return Status{
		Agent: v.Agent, State: v.State, Settled: v.Settled, Inputs: v.Inputs,
		Undelivered: v.Inputs - v.Delivered, Turns: v.Turns, Reason: v.Reason, Usage: v.Usage,
	}
}

// delivered is the content of delivered.json.
type delivered struct {
	Frontier  int `json:"frontier"`  // the newest request or message that is published, by its place among the inputs
	Delivered int `json:"delivered"` // how many inputs are
}

// selection is the content of child-waits/ID.json.
type selection struct {
	InputHash string   `json:"input_hash"`
	Chosen    []chosen `json:"chosen"`
}

type chosen struct {
	Agent  core.AgentID `json:"agent"`
	Result string       `json:"result"`
	Inline bool         `json:"inline"`
}

// ResultPath is where a turn's result is, inside its agent's folder.
func ResultPath(turn int) string { return fmt.Sprintf("%s/%d.json", ResultsDir, turn) }

// ResultOf loads the text of a result.
func ResultOf(read Bodies, agent core.AgentID, r core.Result) (wire.Result, error) {
	body, err := read(r.Text)
	return wire.Result{Agent: agent, Turn: r.Turn, Outcome: r.Outcome, Text: body.Text, Error: r.Error}, err
}

// Sightings loads the results of a client's wait.
func Sightings(read Bodies, seen []core.Sighting) ([]wire.Sighting, error) {
	list := make([]wire.Sighting, len(seen))
	for i, s := range seen {
		list[i] = wire.Sighting{Agent: s.Agent, State: s.State, Settled: s.Settled, Reason: s.Reason}
		for _, c := range s.Results {
			result, err := ResultOf(read, s.Agent, c.Result)
			if err != nil {
				return nil, err
			}
			list[i].Result = &result
		}
	}
	return list, nil
}

// fixedFile returns the name of the write-once file that a record makes, or "".
func fixedFile(r *core.Record) string {
	switch {
	case r.Input.Source == core.Request:
		return RequestFile
	case r.Input.Source == core.Message:
		return path.Join(InboxDir, FormatMessageName(r.Input.Name))
	case r.Result.Turn != 0:
		return ResultPath(r.Result.Turn)
	case r.Outcome.Wait.Name != "":
		return path.Join(WaitsDir, r.Outcome.Wait.Name+".json")
	default:
		return ""
	}
}

func fixedContent(read Bodies, r *core.Record) ([]byte, error) {
	switch {
	case r.Result.Turn != 0:
		result, err := ResultOf(read, r.Agent, r.Result)
		return encode(result), err
	case r.Outcome.Wait.Name != "":
		return encode(selectionOf(r.Outcome.Wait)), nil
	}
	body, err := read(r.Input.Body)
	if r.Input.Source == core.Message {
		return FormatMessage(body.Text), err
	}
	return FormatRequest(Request{Task: body.Text, Grants: r.Profile.Grants, Model: r.Profile.Model}), err
}

func selectionOf(w core.Selection) selection {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %t", w.Agents, w.Any))
	sel := selection{InputHash: hex.EncodeToString(sum[:])}
	for _, seen := range w.Seen {
		for _, c := range seen.Results {
			sel.Chosen = append(sel.Chosen, chosen{Agent: seen.Agent, Result: ResultPath(c.Result.Turn), Inline: c.Inline})
		}
	}
	return sel
}

func encode[T Status | delivered | selection | wire.Result | core.StopView](content T) []byte {
	data, err := json.Marshal(content, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		panic(fmt.Sprintf("views-encode: %+v: %v", content, err))
	}
	return append(data, '\n')
}
