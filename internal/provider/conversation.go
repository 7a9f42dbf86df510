package provider

import (
	"fmt"
	"slices"
	"sync"

	"github.com/harness/harness/budgets"
	"github.com/harness/harness/internal/history"
)

const imageOmitted = "[An image is left out here.]"

// Conversation is one agent's live context, kept encoded for one model. A step
// costs the encoding of its new rows alone. It is safe for concurrent use: an
// attempt sends the rows that were appended before it began.
type Conversation struct {
	model    *Model
	agent    string
	cacheKey string

	mu     sync.Mutex
	setup  history.Row
	rows   []history.Row // Input, Reply and Result, as they are sent
	ids    map[string]bool
	tokens int
	wire   wire
	ledger budgets.Ledger
}

// NewConversation returns an empty conversation. The cache key tells OpenAI
// which requests share a prefix: it should name the run and the agent.
func NewConversation(model *Model, agent, cacheKey string) *Conversation {
	c := &Conversation{model: model, agent: agent, cacheKey: shortKey(cacheKey)}
	c.restart(history.Row{}, nil)
	return c
}

// Append adds the next row of the history. The conversation keeps the row's
// slices, which must not change afterwards. It sends what it is given: the
// caller owes each call one result, before any other row.
func (c *Conversation) Append(row history.Row) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch row.Kind {
	case history.Boundary:
		c.restart(history.Row{}, nil)
	case history.Setup:
		c.restart(row, without(history.Reasoning, c.rows))
	case history.Omit:
		c.restart(c.setup, without(row.Omits, c.rows))
		if row.Text != "" {
			c.add(history.Row{Kind: history.Input, Text: row.Text})
		}
	case history.Input, history.Reply, history.Result:
		c.add(row)
	default:
		c.wire.fail(fmt.Errorf("row %d has the unknown kind %q", row.Seq, row.Kind))
	}
}

// Ledger returns the work done so far: rows as Items, and BytesEncoded.
func (c *Conversation) Ledger() budgets.Ledger {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.ledger
}

// Body returns a copy of the request body that [Ask] would send. A script has none.
func (c *Conversation) Body(options Options) ([]byte, error) {
	if c.model.API == Scripted {
		return nil, nil
	}
	req, err := c.request(options)
	return slices.Concat(req.pages...), err
}

func (c *Conversation) restart(setup history.Row, rows []history.Row) {
	c.setup, c.rows, c.ids, c.wire = setup, nil, map[string]bool{}, wire{}
	c.tokens = EstimateTokens(setup)
	if d := c.model.API.dialect(); d != nil {
		d.head(&c.wire, c.model.Name, c.cacheKey, setup)
		c.ledger.Charge(budgets.BytesEncoded, c.wire.size)
	}
	for _, row := range rows {
		c.add(row)
	}
}

func (c *Conversation) add(row history.Row) {
	if !c.replays(row) {
		row.Raw = nil
	}
	if row.Kind == history.Reply && len(row.Raw) == 0 && isEmpty(row) {
		return
	}
	c.rows = append(c.rows, row)
	c.tokens += EstimateTokens(row)
	for _, call := range row.Calls {
		c.ids[call.ID] = true
	}
	c.ledger.Charge(budgets.Items, 1)
	if d := c.model.API.dialect(); d != nil {
		before := c.wire.size
		d.row(&c.wire, row)
		c.ledger.Charge(budgets.BytesEncoded, c.wire.size-before)
	}
}

// replays reports whether a reply's own blocks suit this model. Chat servers
// share only the standard fields, so there the model must be the same too.
func (c *Conversation) replays(row history.Row) bool {
	return API(row.API) == c.model.API && (c.model.API != Chat || row.Model == c.model.Name)
}

func isEmpty(reply history.Row) bool { return blank(reply.Text) && len(reply.Calls) == 0 }

// without returns rows with one kind of content left out. Reasoning always
// goes, since it is signed together with everything before it.
func without(content history.Content, rows []history.Row) []history.Row {
	rows = slices.Clone(rows)
	for i := range rows {
		row := &rows[i]
		row.Raw = nil
		if content == history.Images {
			for range row.Images {
				row.Text += "\n" + imageOmitted
			}
			row.Images = nil
		}
	}
	return rows
}

// holds reports whether an Omit row for this content would change the request.
func (c *Conversation) holds(content history.Content) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.rows, func(row history.Row) bool {
		if content == history.Images {
			return len(row.Images) > 0
		}
		return len(row.Raw) > 0
	})
}

// request is one attempt's body, and an estimate of its tokens.
type request struct {
	pages  [][]byte
	size   int64
	tokens int
}

func (c *Conversation) request(options Options) (request, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	source, d := c, c.model.API.dialect()
	var instruction history.Row
	if s := options.Summary; s != nil {
		instruction = history.Row{Kind: history.Input, Text: s.Instruction}
		if room := s.Budget - EstimateTokens(instruction); s.Budget > 0 && c.tokens > room {
			source = &Conversation{model: c.model, cacheKey: c.cacheKey}
			source.restart(c.setup, fit(c.rows, room-EstimateTokens(c.setup)))
			c.ledger.Add(source.ledger)
		}
	}
	tail, tokens := wire{cursor: source.wire.cursor, err: source.wire.err}, source.tokens
	if options.Summary != nil {
		d.row(&tail, instruction)
		tokens += EstimateTokens(instruction)
	}
	d.tail(&tail, options.MaxOutput, options.Summary != nil && len(c.setup.Tools) > 0)
	c.ledger.Charge(budgets.BytesEncoded, tail.size)
	if tail.err != nil {
		return request{}, fmt.Errorf("the history cannot be sent: %w", tail.err)
	}
	return request{slices.Concat(source.wire.pages, tail.pages), source.wire.size + tail.size, tokens}, nil
}
