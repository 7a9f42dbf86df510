// Package shape checks a row against a schema while its tokens stream past, and
// keeps only the fields that the schema names, each reduced to bounded facts.
//
// There is one path for rows of every size. As with JavaScript's JSON.parse, the
// last of two equal keys wins, also over a first value that did not fit.
package shape

import "github.com/harness/harness/internal/jsonl/scalar"

// Kind is the type of a JSON value.
type Kind uint8

// The kinds of value. Absent stands for a field that is not there, and in a
// [Schema] for any kind.
const (
	Absent Kind = iota
	Null
	Bool
	Number
	String
	Array
	Object
)

func (k Kind) String() string {
	return [...]string{"a value", "null", "true or false", "a number", "a string", "an array", "an object"}[k]
}

// Value is what is left of a JSON value. An array's elements are checked and dropped.
type Value struct {
	Kind   Kind
	True   bool
	Number float64
	Text   scalar.Text

	members []member
	fault   string // of something inside that was dropped
}

type member struct {
	name  string
	value Value
}

// Get returns an object's field, if the schema names it. Otherwise it is Absent.
func (v Value) Get(name string) Value {
	for i := range v.members {
		if v.members[i].name == name {
			return v.members[i].value
		}
	}
	return Value{}
}

// Is reports whether v is exactly the string s.
func (v Value) Is(s string) bool { return v.Kind == String && v.Text.Is(s) }

func (v *Value) set(name string, value Value) {
	for i := range v.members {
		if v.members[i].name == name {
			v.members[i].value = value
			return
		}
	}
	v.members = append(v.members, member{name, value})
}
