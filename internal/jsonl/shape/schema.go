package shape

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// Schema says what a value must be. The zero Schema accepts anything.
type Schema struct {
	Kind     Kind
	Nullable bool
	// Test is a further condition, and Want says in words what passes it.
	Test func(Value) bool
	Want string

	// Digest asks for a string's digest, however long the string is.
	Digest bool
	// Unwrap takes an array of one element for that element, at any depth.
	Unwrap bool

	Fields []Field
	Rest   *Schema // for the fields that are not named; nil ignores them
	// Tag names the field that picks one of Cases. As it may come last, cases
	// that share a field must agree on what is inside that field's arrays and objects.
	Tag   string
	Cases []Case

	Elem      *Schema
	Min, Max  int64  // elements; a Max of 0 is no limit
	Ascending string // a number in each element that must rise
}

// Field is a named member of an object.
type Field struct {
	Name     string
	Schema   *Schema
	Optional bool
}

// Case is one alternative of a [Union].
type Case struct {
	Name   string
	Schema *Schema
}

// Need is a field that must be there.
func Need(name string, s *Schema) Field { return Field{Name: name, Schema: s} }

// May is a field that can be left out.
func May(name string, s *Schema) Field { return Field{Name: name, Schema: s, Optional: true} }

// When is the case that has these fields when the tag is name.
func When(name string, fields ...Field) Case { return Case{name, ObjectOf(fields...)} }

// Any accepts every value.
func Any() *Schema { return &Schema{} }

// Of accepts every value of one kind.
func Of(kind Kind) *Schema { return &Schema{Kind: kind} }

// Identifier accepts a string, and gives its digest.
func Identifier() *Schema { return &Schema{Kind: String, Digest: true} }

// ObjectOf accepts an object with these fields, and any others.
func ObjectOf(fields ...Field) *Schema { return &Schema{Kind: Object, Fields: fields} }

// Strict accepts an object with these fields, and no others.
func Strict(fields ...Field) *Schema {
	return &Schema{Kind: Object, Fields: fields, Rest: Any().Where("no such field", func(Value) bool { return false })}
}

// Union accepts an object that fits the case that its tag names.
func Union(tag string, cases ...Case) *Schema {
	names := make([]string, len(cases))
	for i, c := range cases {
		names[i] = c.Name
	}
	return &Schema{Kind: Object, Fields: []Field{Need(tag, OneOf(names...))}, Tag: tag, Cases: cases}
}

// ArrayOf accepts an array whose elements all fit.
func ArrayOf(elem *Schema) *Schema { return &Schema{Kind: Array, Elem: elem} }

// OneOf accepts these strings.
func OneOf(names ...string) *Schema {
	return Of(String).Where("one of "+strings.Join(names, ", "), func(v Value) bool {
		return slices.ContainsFunc(names, v.Is)
	})
}

// Finite accepts a number that does not overflow a float64.
func Finite() *Schema { return Of(Number).Where("a finite number", finite) }

// FiniteJSON accepts any value in which every number is finite.
func FiniteJSON() *Schema {
	s := Any().Where("a finite number", finite)
	s.Elem, s.Rest = s, s
	return s
}

func finite(v Value) bool { return !math.IsInf(v.Number, 0) }

// Integer accepts a whole number from least on that a float64 holds exactly.
func Integer(least int64) *Schema {
	return Of(Number).Where(fmt.Sprintf("an integer from %d", least), func(v Value) bool { return v.IsInteger(least) })
}

// IsInteger reports whether [Integer] would accept v.
func (v Value) IsInteger(least int64) bool {
	return v.Kind == Number && v.Number == math.Trunc(v.Number) && float64(least) <= v.Number && v.Number < 1<<53
}

// Matching accepts a string of at most [Prefix] bytes for which ok is true.
func Matching(want string, ok func(string) bool) *Schema {
	return Of(String).Where(want, func(v Value) bool { return v.Text.Len <= Prefix && ok(v.Text.Prefix) })
}

// Where sets the schema's Test.
func (s *Schema) Where(want string, test func(Value) bool) *Schema {
	s.Want, s.Test = want, test
	return s
}

// OrNull makes the schema accept null too.
func (s *Schema) OrNull() *Schema {
	s.Nullable = true
	return s
}

// field finds a name among the fields of s and of all its cases.
func (s *Schema) field(name string) *Field {
	for i := range s.Fields {
		if s.Fields[i].Name == name {
			return &s.Fields[i]
		}
	}
	for _, c := range s.Cases {
		if f := c.Schema.field(name); f != nil {
			return f
		}
	}
	return nil
}

// check returns "" if v fits. A fault is a path from v, a colon, and a reason.
func (s *Schema) check(v Value) string {
	switch {
	case v.Kind == Null && s.Nullable:
		return ""
	case s.Kind != Absent && v.Kind != s.Kind:
		return ": wanted " + s.Kind.String()
	case v.fault != "":
		return v.fault
	}
	if fault := s.checkFields(v); fault != "" {
		return fault
	}
	if s.Test != nil && !s.Test(v) {
		return ": wanted " + s.Want
	}
	return ""
}

func (s *Schema) checkFields(v Value) string {
	for _, f := range s.Fields {
		if m := v.Get(f.Name); m.Kind != Absent {
			if fault := f.Schema.check(m); fault != "" {
				return "." + f.Name + fault
			}
		} else if !f.Optional {
			return "." + f.Name + ": missing"
		}
	}
	for _, c := range s.Cases {
		if v.Get(s.Tag).Is(c.Name) {
			return c.Schema.check(v)
		}
	}
	return ""
}
