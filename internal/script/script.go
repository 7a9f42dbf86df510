// Package script reads a file of prepared model replies and says which one
// comes next.
//
// A script keeps no state. The next reply depends only on the agent's name and
// its conversation, so a run that is killed and resumed carries on where its
// history ends.
package script

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
)

// MaxSize is the largest script file, in bytes.
const MaxSize = 64 << 20

// Script holds each agent's replies, in order. The name "*" stands for every
// agent that is not listed. Its JSON encoding is the file format.
type Script map[string][]Reply

// Reply is one prepared model response.
type Reply struct {
	Text  string `json:"text,omitzero"`
	Calls []Call `json:"calls,omitzero"`
	Delay Delay  `json:"delay,omitzero"`
	// AgainIfLost gives this reply once more whenever one of its calls comes
	// back as "outcome unknown" or "not run".
	AgainIfLost bool `json:"again_if_lost,omitzero"`
}

// Call is one prepared tool call. Missing arguments are an empty object.
type Call struct {
	Tool      string         `json:"tool"`
	Arguments jsontext.Value `json:"arguments,omitzero"`
}

// Delay is how long the model takes to answer, written like "250ms".
type Delay time.Duration

// MarshalText writes the delay as [time.Duration] prints it.
func (d Delay) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText reads a delay that is not negative.
func (d *Delay) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if err != nil || parsed < 0 {
		return fmt.Errorf(`%q is not a delay such as "250ms" or "2s"`, text)
	}
	*d = Delay(parsed)
	return nil
}

// Load reads the script in a file.
func Load(path string) (Script, error) {
	s, err := load(path)
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		err = pathErr.Err // it repeats the path, unquoted
	}
	if err != nil {
		return nil, fmt.Errorf("script %q: %w", path, err)
	}
	return s, nil
}

func load(path string) (Script, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	case info.Size() > MaxSize:
		return nil, fmt.Errorf("it is larger than %d MiB", MaxSize>>20)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(data)
}

// Parse reads a script. An error names the line of the first mistake.
func Parse(data []byte) (Script, error) {
	if len(data) > 0 && data[0] >= 0xFE {
		return nil, errors.New("line 1: it starts as UTF-16 does; save it as UTF-8")
	}
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	p := parser{data: data, decoder: jsontext.NewDecoder(bytes.NewReader(data))}
	s, err := p.script()
	if err != nil {
		return nil, p.explain(err)
	}
	return s, nil
}

type parser struct {
	data    []byte
	decoder *jsontext.Decoder
	start   int64 // where the value being read begins
}

func (p *parser) script() (Script, error) {
	s := Script{}
	err := p.each('{', `a script is an object, such as {"root": [{"text": "Done."}]}`, func() error {
		token, err := p.decoder.ReadToken()
		if err != nil {
			return err
		}
		agent := token.String()
		s[agent], err = p.replies(agent)
		return err
	})
	if err != nil {
		return nil, err
	}
	if len(s) == 0 {
		return nil, errors.New("the script names no agent")
	}
	if p.mark(); len(bytes.TrimSpace(p.data[p.decoder.InputOffset():])) > 0 {
		return nil, errors.New("there is text after the script's closing brace")
	}
	return s, nil
}

func (p *parser) replies(agent string) ([]Reply, error) {
	var replies []Reply
	err := p.each('[', fmt.Sprintf("agent %q needs a list of replies", agent), func() error {
		var reply Reply
		if err := json.UnmarshalDecode(p.decoder, &reply, json.RejectUnknownMembers(true)); err != nil {
			return err
		}
		replies = append(replies, reply)
		return reply.check()
	})
	if err == nil && len(replies) == 0 {
		err = fmt.Errorf("agent %q has no replies", agent)
	}
	return replies, err
}

// each reads an object or an array, calling member at the start of each member.
func (p *parser) each(open jsontext.Kind, otherwise string, member func() error) error {
	p.mark()
	token, err := p.decoder.ReadToken()
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if token.Kind() != open {
		return errors.New(otherwise)
	}
	for k := p.decoder.PeekKind(); k != '}' && k != ']'; k = p.decoder.PeekKind() {
		p.mark()
		if err := member(); err != nil {
			return err
		}
	}
	_, err = p.decoder.ReadToken()
	return err
}

func (p *parser) mark() {
	rest := bytes.TrimLeft(p.data[p.decoder.InputOffset():], " \t\r\n,:")
	p.start = int64(len(p.data) - len(rest))
}

// explain puts the line number in front of an error, in a writer's terms.
func (p *parser) explain(err error) error {
	offset := p.start
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset, err = syntax.ByteOffset, syntax.Err
	} else if meaning, ok := errors.AsType[*json.SemanticError](err); ok {
		offset, err = meaning.ByteOffset, misfit(meaning)
	}
	text := bytes.TrimRight(p.data, " \t\r\n") // a file that stops short is faulted on its last line
	line := 1 + bytes.Count(text[:min(offset, int64(len(text)))], []byte("\n"))
	return fmt.Errorf("line %d: %w", line, err)
}

func misfit(e *json.SemanticError) error {
	field := e.JSONPointer.LastToken()
	switch {
	case errors.Is(e.Err, json.ErrUnknownName):
		return fmt.Errorf("unknown field %q: a reply has text, calls, delay and again_if_lost; a call has tool and arguments", field)
	case field == "delay" && e.JSONKind == '"':
		return e.Err
	}
	want := map[string]string{
		"text": "a string", "tool": "a string", "calls": "a list",
		"delay": `a string such as "250ms"`, "again_if_lost": "true or false",
	}[field]
	if want == "" {
		return errors.New("each reply and each call must be an object")
	}
	return fmt.Errorf("%q must be %s", field, want)
}

func (r Reply) check() error {
	if strings.TrimSpace(r.Text) == "" && len(r.Calls) == 0 {
		return errors.New("a reply needs text or calls")
	}
	for i, call := range r.Calls {
		if call.Tool == "" {
			return fmt.Errorf("call %d of this reply names no tool", i+1)
		}
		if len(call.Arguments) > 0 && call.Arguments.Kind() != '{' {
			return fmt.Errorf("the arguments of call %d of this reply must be an object", i+1)
		}
	}
	return nil
}
