// Package canon encodes plain data canonically, for use as the key of a state.
//
// An [Encoder] is compiled from a type by reflection, so a field that is added
// later is covered without anyone remembering it, and a field that cannot be
// encoded is a panic. Two values have one encoding exactly when they are deeply
// equal, apart from the fields that a [Rule] names, and except that an empty
// slice or map equals a nil one.
package canon

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"
	"unsafe"
)

// Key is a truncated SHA-256. Among 10^8 keys, the chance that two collide is about 10^-23.
type Key [16]byte

// Sum returns the key of an encoding.
func Sum(encoding []byte) Key {
	sum := sha256.Sum256(encoding)
	return Key(sum[:16])
}

// Rule weakens the encoding of one field.
type Rule struct {
	owner    reflect.Type
	field    string
	presence bool
}

// Skip leaves a field of T out.
func Skip[T any](field string) Rule { return rule[T](field, false) }

// Presence encodes only whether an integer field of T is zero.
func Presence[T any](field string) Rule { return rule[T](field, true) }

func rule[T any](field string, presence bool) Rule {
	t := reflect.TypeFor[T]()
	if _, ok := t.FieldByName(field); !ok {
		panic(fmt.Sprintf("canon: %v has no field %s", t, field))
	}
	return Rule{t, field, presence}
}

// Encoder encodes values of one type. It is safe for concurrent use.
type Encoder[T any] struct{ plan *plan }

// For compiles an encoder.
func For[T any](rules ...Rule) Encoder[T] {
	c := compiler{rules: rules, plans: map[reflect.Type]*plan{}}
	return Encoder[T]{c.plan(reflect.TypeFor[T]())}
}

// Append appends the encoding of v. No encoding is a prefix of another.
func (e Encoder[T]) Append(out []byte, v *T) []byte { return e.plan.append(out, unsafe.Pointer(v)) }

type kind uint8

const (
	fixed    kind = iota // a number or a boolean
	presence             // likewise, but only whether it is zero
	text
	list
	pointer
	table
	group // the next skip leaves, which are passed over at once if all zero
)

// plan lists the leaves of a type, with nested structs and arrays flattened.
type plan struct {
	leaves []leaf
	size   uintptr
	zeros  []byte
}

type leaf struct {
	kind         kind
	offset, size uintptr
	skip         int
	key, elem    *plan
	typ          reflect.Type
}

type compiler struct {
	rules []Rule
	plans map[reflect.Type]*plan
}

func (c *compiler) plan(t reflect.Type) *plan {
	if c.plans[t] == nil {
		p := &plan{size: t.Size(), zeros: make([]byte, t.Size())}
		c.plans[t] = p
		c.add(p, t, 0)
	}
	return c.plans[t]
}

func (c *compiler) add(p *plan, t reflect.Type, offset uintptr) {
	l := leaf{offset: offset, size: t.Size(), typ: t}
	switch k := t.Kind(); {
	case reflect.Bool <= k && k <= reflect.Uint64:
	case k == reflect.String:
		l.kind = text
	case k == reflect.Slice:
		l.kind, l.elem = list, c.plan(t.Elem())
	case k == reflect.Pointer:
		l.kind, l.elem = pointer, c.plan(t.Elem())
	case k == reflect.Map:
		l.kind, l.key, l.elem = table, c.plan(t.Key()), c.plan(t.Elem())
	case k == reflect.Struct || k == reflect.Array:
		l.kind = group
	default:
		panic(fmt.Sprintf("canon: %v is not plain data", t))
	}
	at := len(p.leaves)
	p.leaves = append(p.leaves, l)
	if l.kind == group {
		c.addParts(p, t, offset)
		p.leaves[at].skip = len(p.leaves) - at - 1
	}
}

func (c *compiler) addParts(p *plan, t reflect.Type, offset uintptr) {
	if t.Kind() == reflect.Array {
		for i := range uintptr(t.Len()) {
			c.add(p, t.Elem(), offset+i*t.Elem().Size())
		}
		return
	}
	for f := range t.Fields() {
		i := slices.IndexFunc(c.rules, func(r Rule) bool { return r.owner == t && r.field == f.Name })
		if i < 0 {
			c.add(p, f.Type, offset+f.Offset)
		} else if c.rules[i].presence {
			p.leaves = append(p.leaves, leaf{kind: presence, offset: offset + f.Offset, size: f.Type.Size()})
		}
	}
}

// append writes the number and value of each leaf that is not zero, then a zero.
func (p *plan) append(out []byte, base unsafe.Pointer) []byte {
	for i := 0; i < len(p.leaves); i++ {
		l := &p.leaves[i]
		if l.size == 0 {
			continue
		}
		at, tag := unsafe.Add(base, l.offset), uint64(i+1)
		switch l.kind {
		case group:
			if bytes.Equal(unsafe.Slice((*byte)(at), l.size), p.zeros[:l.size]) {
				i += l.skip
			}
		case fixed:
			if n := number(at, l.size); n != 0 {
				out = binary.AppendUvarint(binary.AppendUvarint(out, tag), n)
			}
		case presence:
			if number(at, l.size) != 0 {
				out = binary.AppendUvarint(out, tag)
			}
		case text:
			if s := *(*string)(at); s != "" {
				out = append(binary.AppendUvarint(binary.AppendUvarint(out, tag), uint64(len(s))), s...)
			}
		case pointer:
			if to := *(*unsafe.Pointer)(at); to != nil {
				out = l.elem.append(binary.AppendUvarint(out, tag), to)
			}
		case list:
			if header := *(*[]byte)(at); len(header) > 0 {
				out = l.appendList(binary.AppendUvarint(out, tag), unsafe.Pointer(unsafe.SliceData(header)), len(header))
			}
		case table:
			if m := reflect.NewAt(l.typ, at).Elem(); m.Len() > 0 {
				out = l.appendTable(binary.AppendUvarint(out, tag), m)
			}
		}
	}
	return append(out, 0)
}

func number(at unsafe.Pointer, size uintptr) uint64 {
	switch size {
	case 1:
		return uint64(*(*uint8)(at))
	case 2:
		return uint64(*(*uint16)(at))
	case 4:
		return uint64(*(*uint32)(at))
	default:
		return *(*uint64)(at)
	}
}

func (l *leaf) appendList(out []byte, first unsafe.Pointer, n int) []byte {
	out = binary.AppendUvarint(out, uint64(n))
	for i := range uintptr(n) {
		out = l.elem.append(out, unsafe.Add(first, i*l.elem.size))
	}
	return out
}

// appendTable encodes the entries past the end of out, and moves them back in sorted order.
func (l *leaf) appendTable(out []byte, m reflect.Value) []byte {
	out = binary.AppendUvarint(out, uint64(m.Len()))
	start := len(out)
	key, elem := reflect.New(l.typ.Key()), reflect.New(l.typ.Elem())
	spans := make([][2]int, 0, 16)
	for it := m.MapRange(); it.Next(); {
		key.Elem().SetIterKey(it)
		elem.Elem().SetIterValue(it)
		from := len(out)
		out = l.elem.append(l.key.append(out, key.UnsafePointer()), elem.UnsafePointer())
		spans = append(spans, [2]int{from, len(out)})
	}
	slices.SortFunc(spans, func(a, b [2]int) int { return bytes.Compare(out[a[0]:a[1]], out[b[0]:b[1]]) })
	end := len(out)
	for _, s := range spans {
		out = append(out, out[s[0]:s[1]]...)
	}
	return append(out[:start], out[end:]...)
}
