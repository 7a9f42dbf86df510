package owner

import (
	"bytes"
	"encoding/json/jsontext"
	"slices"
	"strings"
	"sync"

	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/provider"
	"github.com/harness/harness/internal/redact"
	"github.com/harness/harness/internal/redact/discovery"
	"github.com/harness/harness/internal/wire"
)

// A replyStream redacts one attempt at a model's reply, and sends its deltas to
// watchers. A model can know a secret from a person's message, or by decoding one.
type replyStream struct {
	owner *Owner
	// next is the next update, without its Delta.
	next wire.Update
	// getSecrets returns one set for the deltas and the row, so that they agree.
	getSecrets func() *redact.Set
	stream     redact.Stream
}

// newReplyStream returns the stream for the reply that is to be history row rowNumber.
func (d *desk) newReplyStream(rowNumber int64) *replyStream {
	d.owner.prefetchSecrets()
	return &replyStream{
		owner: d.owner, next: wire.Update{Agent: d.id, Row: rowNumber},
		getSecrets: sync.OnceValue(func() *redact.Set { return d.owner.scanSecrets(d.id, discovery.Shallow) }),
	}
}

func (s *replyStream) writeDelta(delta provider.Delta) {
	if !delta.Reasoning {
		s.broadcastText(string(s.stream.Redact(s.getSecrets(), []byte(delta.Text))))
	}
}

func (s *replyStream) broadcastText(text string) {
	if update := s.next; text != "" {
		update.Delta = strings.ToValidUTF8(text, "\uFFFD")
		s.owner.broadcast(update)
		s.next.At += len(update.Delta)
	}
}

// finishRow sends the text that the stream withheld, and returns row with its
// text redacted. Calls and signed reasoning stay as the model sent them.
func (s *replyStream) finishRow(row history.Row) history.Row {
	if row.Text == "" {
		return row
	}
	s.broadcastText(strings.TrimSuffix(string(s.stream.Redact(s.getSecrets(), []byte("\n"))), "\n")) // a line break ends any match
	if text := redactUTF8(s.getSecrets(), row.Text); text != row.Text {
		row.Text, row.Raw = text, redactJSON(s.getSecrets(), row.Raw, isReplyText)
	}
	return row
}

// isReplyText reports whether pointer names visible text in the blocks of a reply, on any API.
func isReplyText(pointer jsontext.Pointer) bool {
	return slices.Contains([]string{"text", "content", "refusal"}, pointer.LastToken()) &&
		!slices.ContainsFunc(slices.Collect(pointer.Tokens()), func(name string) bool {
			return name == "input" || name == "summary" || strings.HasPrefix(name, "reasoning")
		})
}

// redactJSON redacts the strings of value whose pointers satisfy isSelected, and keeps all other bytes.
func redactJSON(secrets *redact.Set, value jsontext.Value, isSelected func(jsontext.Pointer) bool) jsontext.Value {
	var result jsontext.Value
	decoder, copied := jsontext.NewDecoder(bytes.NewReader(value), jsontext.AllowDuplicateNames(true)), 0
	for {
		start := int(decoder.InputOffset())
		token, err := decoder.ReadToken()
		if err != nil {
			return append(result, value[copied:]...)
		}
		if token.Kind() != '"' {
			continue
		}
		if text, redacted := token.String(), redactUTF8(secrets, token.String()); redacted != text && isSelected(decoder.StackPointer()) {
			start += bytes.IndexByte(value[start:], '"')
			result, _ = jsontext.AppendQuote(append(result, value[copied:start]...), redacted) // it fails only on invalid UTF-8
			copied = int(decoder.InputOffset())
		}
	}
}
