package budgets

import (
	"context"
	"encoding/json/jsontext"
	"fmt"

	"github.com/harness/harness/budgets"
	"github.com/harness/harness/internal/check/budgets/judge"
	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/provider"
)

// request builds request bodies, and sends none.
func request(_ context.Context, _ string, s *judge.Sheet) error {
	getenv := func(name string) string {
		return map[string]string{"ANTHROPIC_API_KEY": "made-up", "OPENAI_API_KEY": "made-up"}[name]
	}
	for _, api := range []provider.API{provider.Anthropic, provider.Responses, provider.Chat} {
		model, err := provider.Resolve(string(api)+"/model", getenv)
		if err != nil {
			return err
		}
		var readings []judge.Reading
		for _, steps := range []int{10, 1000} {
			work, err := encodeStep(model, steps)
			if err != nil {
				return err
			}
			readings = append(readings, s.Exact(fmt.Sprintf("%s, one step after %d", api, steps), work, budgets.Items, budgets.BytesEncoded))
		}
		s.Within(1, readings[0], readings[1])
	}
	return nil
}

func encodeStep(model *provider.Model, after int) (budgets.Ledger, error) {
	c := provider.NewConversation(model, "root", "run/root")
	c.Append(history.Row{Kind: history.Setup, Text: "You are an agent."})
	c.Append(history.Row{Kind: history.Input, Text: "Work."})
	var before budgets.Ledger
	for i := range after + 1 {
		before = c.Ledger()
		id := fmt.Sprintf("call_%04d", i)
		c.Append(history.Row{Kind: history.Reply, Calls: []history.Call{{ID: id, Tool: "bash", Arguments: jsontext.Value(`{"command":"true"}`)}}})
		c.Append(history.Row{Kind: history.Result, CallID: id, Text: "exit status 0"})
	}
	_, err := c.Body(provider.Options{})
	return new(c.Ledger()).Since(before), err
}
