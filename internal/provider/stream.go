package provider

import (
	"bufio"
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"io"
	"slices"
)

// Limits on one response, far above the largest output that a model gives.
const (
	largestEvent = 16 << 20
	largestReply = 16 << 20
	blockCost    = 4 << 10 // charged for each block, so at most 4,096 fit
	largestError = 64 << 10
	mostCommas   = 1 << 18 // in one event: a list of empty values takes many times its size to decode
)

// An assembler builds a reply from the events of one stream.
type assembler interface {
	// event takes one event's data. An error is a *Failure, or says why the
	// data could not be read.
	event(data []byte) (terminal bool, err error)
	// complete reports whether the stream may end here with no terminal event.
	complete() bool
	reply(calls *callList) Reply
}

// meter watches a stream for an assembler. Only content counts as progress, and
// content is bounded, so no stream goes on for ever.
type meter struct {
	onDelta    func(Delta)
	onProgress func()
	onComplete func(size int)
	size       int
	usage      Usage
}

func (m *meter) charge(n int) {
	m.size += n
	if n > 0 && m.onProgress != nil {
		m.onProgress()
	}
}

// add appends a piece to a text.
func (m *meter) add(to *joined, piece jsontext.Value) {
	if piece.Kind() == '"' {
		*to = append(*to, piece[1:len(piece)-1]...)
		m.charge(len(piece) - len(`""`))
	}
}

// show passes a piece of text on for display.
func (m *meter) show(piece jsontext.Value, reasoning bool) {
	if m.onDelta != nil && hasText(piece) {
		m.onDelta(Delta{Text: unquote(piece), Reasoning: reasoning})
	}
}

// joined is a text that came in pieces. It is unescaped only when whole, since
// a piece may end between the halves of a character.
type joined []byte

func (j joined) String() string {
	return unquote(slices.Concat[jsontext.Value]([]byte(`"`), []byte(j), []byte(`"`)))
}

func hasText(v jsontext.Value) bool { return v.Kind() == '"' && len(v) > len(`""`) }

// unquote returns a JSON string's text, and nothing for any other value.
func unquote(v jsontext.Value) string {
	text, _ := jsontext.AppendUnquote(make([]byte, 0, len(v)), v) // invalid bytes and lone surrogates are replaced
	return string(text)
}

func lenient() json.Options {
	return json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}

func decode[T any](data []byte) (T, error) {
	var v T
	err := json.Unmarshal(data, &v, lenient())
	return v, err
}

// ReadStream reads the body of one streamed response, as [Ask] does. It stops
// at the terminal event. onDelta may be nil.
func ReadStream(api API, body io.Reader, onDelta func(Delta)) (Reply, *Failure) {
	d := api.dialect()
	if d == nil {
		return Reply{}, failure(Permanent, "the API %q has no stream format", api)
	}
	reply, fail := readStream(d, body, &meter{onDelta: onDelta}, func(string) bool { return false })
	if fail == nil {
		reply.Row.API = string(api)
	}
	return reply, fail
}

func readStream(d dialect, body io.Reader, m *meter, taken func(id string) bool) (Reply, *Failure) {
	a := d.newAssembler(m)
	if fail := assemble(a, newEventReader(body), m); fail != nil {
		fail.Usage = m.usage
		return Reply{}, fail
	}
	if m.onComplete != nil {
		m.onComplete(m.size)
	}
	reply := a.reply(&callList{taken: taken})
	reply.Usage = m.usage
	return reply, nil
}

func assemble(a assembler, events *eventReader, m *meter) *Failure {
	for {
		data, err := events.next()
		if err != nil {
			if a.complete() {
				return nil
			}
			return events.explain(err)
		}
		terminal, err := a.event(data)
		if fail, ok := errors.AsType[*Failure](err); ok {
			return fail
		}
		switch {
		case err != nil:
			return failure(Transient, "the response holds a malformed event: %v", err)
		case m.size > largestReply:
			return failure(Transient, "the response passed the limit of %d MiB or %d blocks", largestReply>>20, largestReply/blockCost)
		case terminal:
			return nil
		}
	}
}

// eventReader reads server-sent events. Every API repeats an event's name in
// its data, so only the data is kept.
type eventReader struct {
	lines  *bufio.Scanner
	data   []byte
	framed bool   // a line in the event format was seen
	stray  []byte // the start of a body that is in some other format
}

func newEventReader(body io.Reader) *eventReader {
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, largestEvent)
	return &eventReader{lines: lines}
}

// next returns the data of the next event, which is valid until the next call.
// An event that no blank line closes is lost.
func (r *eventReader) next() ([]byte, error) {
	r.data = r.data[:0]
	for r.lines.Scan() {
		line := r.lines.Bytes()
		if !r.framed {
			line = bytes.TrimPrefix(line, []byte("\uFEFF"))
		}
		if len(line) == 0 {
			if bytes.Count(r.data, []byte(",")) > mostCommas {
				return nil, bufio.ErrTooLong
			}
			if data := bytes.TrimSpace(r.data); len(data) > 0 {
				return data, nil
			}
			r.data = r.data[:0]
			continue
		}
		if r.take(line); len(r.data) > largestEvent {
			return nil, bufio.ErrTooLong
		}
	}
	if err := r.lines.Err(); err != nil {
		return nil, err
	}
	return nil, io.EOF
}

func (r *eventReader) take(line []byte) {
	field, value, found := bytes.Cut(line, []byte(":"))
	switch string(field) {
	case "data":
		r.data = append(append(r.data, bytes.TrimPrefix(value, []byte(" "))...), '\n')
		r.framed = true
	case "", "event", "id", "retry":
		r.framed = true
	default:
		cutField := !found && (bytes.HasPrefix([]byte("event"), line) || bytes.HasPrefix([]byte("data"), line))
		if !r.framed && !cutField {
			r.stray = append(r.stray, line[:min(len(line), largestError-len(r.stray))]...)
		}
	}
}

// explain says why a stream that ended with err gave no reply.
func (r *eventReader) explain(err error) *Failure {
	switch {
	case errors.Is(err, bufio.ErrTooLong):
		return failure(Transient, "an event in the response passed the limit of %d MiB or %d values", largestEvent>>20, mostCommas)
	case !errors.Is(err, io.EOF):
		return failure(Transient, "the response broke off: %v", err)
	case r.framed || len(bytes.TrimSpace(r.stray)) == 0:
		return failure(Transient, "the response ended before its last event")
	}
	if body, err := decode[errorBody](r.stray); err == nil && present(body.Error) {
		return classify(0, r.stray)
	}
	return failure(Permanent, "the response is not an event stream, so check the base URL: %s", r.stray)
}

func present(v jsontext.Value) bool { return len(v) > 0 && v.Kind() != 'n' }

// eventType reads an event's type alone, so that an unknown event may have any
// fields. One that holds an error and has no type is an error.
func eventType(data []byte) (string, error) {
	event, err := decode[struct {
		Type  string         `json:"type"`
		Error jsontext.Value `json:"error"`
	}](data)
	if event.Type == "" && present(event.Error) {
		return "error", nil
	}
	if err != nil {
		return "", err
	}
	return event.Type, nil
}

// count keeps a reported number of tokens in a range that is safe to add up.
func count(tokens int64) int64 { return min(max(tokens, 0), 1<<32) }

// splitUsage is for the APIs whose input count includes the cached tokens.
func splitUsage(input, output int64, cache cacheDetails) Usage {
	read, written := count(cache.Read), count(cache.Written)
	return Usage{Input: count(count(input) - read - written), CacheRead: read, CacheWrite: written, Output: count(output)}
}

type cacheDetails struct {
	Read    int64 `json:"cached_tokens"`
	Written int64 `json:"cache_write_tokens"`
}
