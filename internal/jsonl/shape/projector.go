package shape

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/harness/harness/internal/jsonl"
	"github.com/harness/harness/internal/jsonl/scalar"
)

// Prefix is how many bytes of each named string are kept, at least.
const Prefix = 256

// Projector judges one row after another.
type Projector struct {
	schema *Schema
	keep   int

	open    []frame
	skipped int  // open containers inside a value that no schema looks into
	partway bool // the last token said More
	text    scalar.TextReader
	number  scalar.NumberReader
	root    Value
}

// frame is an open array or object.
type frame struct {
	schema *Schema
	value  Value
	count  int64
	last   float64 // of the Ascending field

	key   scalar.Text
	field *Field // what key names, if anything
	// misfits has the unnamed fields whose latest value does not fit Rest.
	misfits map[[sha256.Size]byte]struct{}
	first   Value // for Unwrap
}

// NewProjector returns a projector that keeps max(keep, [Prefix]) bytes of a string.
func NewProjector(s *Schema, keep int) *Projector {
	return &Projector{schema: s, keep: max(keep, Prefix)}
}

// Finish ends a row, and returns its value and, if it cannot be read, why.
// Bytes that are not UTF-8 and duplicate keys leave a row readable.
func (p *Projector) Finish(row jsonl.Row) (v Value, fault string) {
	v = p.root
	p.open, p.skipped, p.partway, p.root = p.open[:0], 0, false, Value{}
	if !row.ValidJSON {
		return Value{}, fmt.Sprintf("%s, at byte %d", row.Cause, row.CauseAt)
	}
	return v, strings.TrimLeft(p.schema.check(v), ".: ")
}

// Token takes the row's next token.
func (p *Projector) Token(t jsonl.Token) {
	switch {
	case t.Kind == jsonl.BeginObject:
		p.begin(Object)
	case t.Kind == jsonl.BeginArray:
		p.begin(Array)
	case t.Kind == jsonl.EndObject || t.Kind == jsonl.EndArray:
		p.end()
	case p.skipped > 0:
	case t.Kind == jsonl.Key:
		p.addKey(t)
	default:
		if s := p.next(); s != nil {
			p.addScalar(s, t)
		} else if !t.More {
			p.deliver(Value{})
		}
	}
	p.partway = t.More
}

// next returns the schema of the value that comes next, or nil if it has none.
func (p *Projector) next() *Schema {
	if len(p.open) == 0 {
		return p.schema
	}
	switch f := &p.open[len(p.open)-1]; {
	case f.value.Kind == Array && f.schema.Unwrap:
		return f.schema
	case f.value.Kind == Array:
		return f.schema.Elem
	case f.field != nil:
		return f.field.Schema
	default:
		return f.schema.Rest
	}
}

func (p *Projector) begin(kind Kind) {
	if s := p.next(); s != nil && p.skipped == 0 {
		p.open = append(p.open, frame{schema: s, value: Value{Kind: kind}})
	} else {
		p.skipped++
	}
}

func (p *Projector) end() {
	if p.skipped > 0 {
		if p.skipped--; p.skipped == 0 {
			p.deliver(Value{})
		}
		return
	}
	v := p.open[len(p.open)-1].close()
	p.open = p.open[:len(p.open)-1]
	p.deliver(v)
}

func (p *Projector) addKey(t jsonl.Token) {
	if !p.partway {
		p.text.Reset(Prefix, true)
	}
	if p.text.Add(t.Text); !t.More {
		f := &p.open[len(p.open)-1]
		f.key = p.text.Text()
		f.field = f.schema.field(f.key.Prefix) // no name is as long as a prefix that was cut
	}
}

func (p *Projector) addScalar(s *Schema, t jsonl.Token) {
	switch t.Kind {
	case jsonl.String:
		if !p.partway {
			p.text.Reset(p.keep, s.Digest)
		}
		if p.text.Add(t.Text); !t.More {
			p.deliver(Value{Kind: String, Text: p.text.Text()})
		}
	case jsonl.Number:
		if !p.partway {
			p.number.Reset()
		}
		if p.number.Add(t.Text); !t.More {
			p.deliver(Value{Kind: Number, Number: p.number.Float()})
		}
	case jsonl.Null:
		p.deliver(Value{Kind: Null})
	default:
		p.deliver(Value{Kind: Bool, True: t.Kind == jsonl.True})
	}
}

// deliver gives a finished value to its container. It is Absent if it had no schema.
func (p *Projector) deliver(v Value) {
	if len(p.open) == 0 {
		p.root = v
		return
	}
	switch f := &p.open[len(p.open)-1]; {
	case f.value.Kind == Array:
		f.addElement(v)
	case f.field != nil:
		f.value.set(f.field.Name, v)
	case f.schema.Rest != nil:
		f.addUnnamed(v)
	}
}

func (f *frame) addElement(v Value) {
	s := f.schema
	if f.count++; s.Unwrap {
		f.first = v
	}
	if s.Elem == nil || f.value.fault != "" {
		return
	}
	fault := s.Elem.check(v)
	if fault == "" && s.Ascending != "" {
		n := v.Get(s.Ascending).Number
		if f.count > 1 && n <= f.last {
			fault = "." + s.Ascending + ": out of order"
		}
		f.last = n
	}
	if f.value.fault = fault; fault != "" && len(fault) < Prefix { // a deep path loses its start
		f.value.fault = fmt.Sprintf("[%d]%s", f.count-1, fault)
	}
}

func (f *frame) addUnnamed(v Value) {
	switch {
	case f.schema.Rest.check(v) != "":
		if f.misfits == nil {
			f.misfits = map[[sha256.Size]byte]struct{}{}
		}
		f.misfits[f.key.Digest()] = struct{}{}
	case len(f.misfits) > 0:
		delete(f.misfits, f.key.Digest())
	}
}

func (f *frame) close() Value {
	s, v := f.schema, f.value
	switch {
	case len(f.misfits) > 0:
		v.fault = ": an unexpected field or value; wanted " + s.Rest.Want
	case v.Kind != Array || v.fault != "":
	case s.Unwrap && f.count == 1:
		return f.first
	case f.count < s.Min:
		v.fault = fmt.Sprintf(": fewer than %d elements", s.Min)
	case s.Max > 0 && f.count > s.Max:
		v.fault = fmt.Sprintf(": more than %d elements", s.Max)
	}
	return v
}
