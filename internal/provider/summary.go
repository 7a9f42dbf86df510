package provider

import (
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"strings"

	"github.com/harness/harness/internal/history"
)

// Summary makes an attempt a request for a summary. The tools stay listed, but
// may not be called.
type Summary struct {
	// Instruction is sent after the last row, as the user's words.
	Instruction string
	// Budget is the most input that the request may hold, as [EstimateTokens]
	// counts. Past it, the oldest material is shortened and then dropped, for
	// this request alone. Zero sends everything.
	Budget int
}

const (
	bytesPerToken = 3 // English and code run nearer to 4
	rowTokens     = 12
	imageTokens   = 4000

	shortText   = 1500 // bytes that a shortened text keeps
	rowsDropped = "[Some of the conversation is left out here.]"
)

// EstimateTokens guesses a row's size, erring high for prose and code. It reads
// only lengths, and every image costs the same.
func EstimateTokens(row history.Row) int {
	size := len(row.Text) + len(row.CallID)
	for _, call := range row.Calls {
		size += len(call.ID) + len(call.Tool) + len(call.Arguments)
	}
	for _, tool := range row.Tools {
		size += len(tool.Name) + len(tool.Description) + len(tool.Schema)
	}
	parts := 1 + len(row.Calls) + len(row.Tools)
	return max(size, len(row.Raw))/bytesPerToken + parts*rowTokens + len(row.Images)*imageTokens
}

func sumTokens(rows []history.Row) int {
	total := 0
	for _, row := range rows {
		total += EstimateTokens(row)
	}
	return total
}

// fit returns rows that cost at most budget, or no rows if nothing fits. It
// gives up the least useful material first: reasoning and images, the middles
// of long exchanges, whole exchanges, and last the inputs that the context
// opened with, which hold the task.
func fit(rows []history.Row, budget int) []history.Row {
	rows = without(history.Images, rows)
	opening := slices.IndexFunc(rows, func(row history.Row) bool { return row.Kind != history.Input })
	if opening < 0 {
		opening = len(rows)
	}
	task, work := rows[:opening], rows[opening:]
	for limit := max(budget, 0) * bytesPerToken; limit >= 64 && sumTokens(task) > max(budget/2, budget-sumTokens(work)); limit /= 2 {
		shorten(task, limit, sumTokens(task))
	}
	shorten(work, shortText, sumTokens(rows)-budget)
	if sumTokens(rows) <= budget {
		return rows
	}
	gap := history.Row{Kind: history.Input, Text: rowsDropped}
	budget -= EstimateTokens(gap)
	if budget < 0 {
		return nil
	}
	task = newest(task, budget)
	return slices.Concat(task, []history.Row{gap}, newest(work, budget-sumTokens(task)))
}

// shorten cuts texts and arguments to limit bytes, oldest first, until it has
// saved the excess tokens.
func shorten(rows []history.Row, limit, excess int) {
	for i := 0; i < len(rows) && excess > 0; i++ {
		row := &rows[i]
		excess -= EstimateTokens(*row)
		row.Text = abridge(row.Text, limit)
		row.Calls = slices.Clone(row.Calls)
		for j, call := range row.Calls {
			if len(call.Arguments) > 2*limit {
				quoted, _ := jsontext.AppendQuote(nil, abridge(string(call.Arguments), limit)) // invalid bytes are replaced
				row.Calls[j].Arguments = fmt.Appendf(nil, `{"shortened":%s}`, quoted)
			}
		}
		excess += EstimateTokens(*row)
	}
}

// abridge keeps the two ends of a text that is longer than limit.
func abridge(text string, limit int) string {
	const gap = " [...] "
	if len(text) <= limit {
		return text
	}
	keep := (limit - len(gap)) / 2
	return strings.ToValidUTF8(text[:keep]+gap+text[len(text)-keep:], "")
}

// newest returns the longest suffix within budget that parts no result from its call.
func newest(rows []history.Row, budget int) []history.Row {
	total := sumTokens(rows)
	for len(rows) > 0 && (total > budget || rows[0].Kind == history.Result) {
		total -= EstimateTokens(rows[0])
		rows = rows[1:]
	}
	return rows
}
