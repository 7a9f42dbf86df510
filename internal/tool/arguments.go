package tool

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// arguments gives the members of one call their types. An absent one is the
// zero value. Only the first mistake is kept.
type arguments struct {
	values map[string]jsontext.Value
	err    error
}

func (in *arguments) fail(format string, a ...any) {
	if in.err == nil {
		in.err = fmt.Errorf(format, a...)
	}
}

func readArguments(d definition, raw jsontext.Value) *arguments {
	in := &arguments{values: map[string]jsontext.Value{}}
	var members map[string]jsontext.Value
	if err := json.Unmarshal(raw, &members); err != nil {
		in.fail("the arguments must be one JSON object that names each once: %s", d.usage())
	}
	for _, key := range slices.Sorted(maps.Keys(members)) {
		in.add(d, key, members[key])
	}
	for _, p := range d.params {
		if p.required && in.values[p.name] == nil {
			in.fail("%s is missing; the arguments are %s", p.name, d.usage())
		}
	}
	return in
}

func (in *arguments) add(d definition, key string, value jsontext.Value) {
	i := slices.IndexFunc(d.params, func(p param) bool { return key == p.name || p.alias != "" && key == p.alias })
	switch {
	case value.Kind() == 'n':
	case i >= 0 && in.values[d.params[i].name] != nil:
		in.fail("%s and %s are the same argument; give only %[1]s", d.params[i].name, d.params[i].alias)
	case i >= 0:
		in.values[d.params[i].name] = value
	case key == "description", value.Kind() == 'f':
		// A remark, or a switch left off, asks for nothing.
	default:
		in.fail("there is no argument %.80q; the arguments are %s", key, d.usage())
	}
}

func (d definition) usage() string {
	var names []string
	for _, p := range d.params {
		if p.required {
			names = append(names, p.name)
		} else {
			names = append(names, p.name+" (optional)")
		}
	}
	return strings.Join(names, ", ")
}

func (in *arguments) mistyped(name, want string) {
	in.fail("%s must be %s, not %.60s", name, want, string(in.values[name]))
}

func (in *arguments) text(name string) string {
	var s string
	if value := in.values[name]; value != nil && json.Unmarshal(value, &s) != nil {
		in.mistyped(name, "a string")
	}
	return s
}

// words is text that must say something.
func (in *arguments) words(name string) string {
	s := in.text(name)
	if strings.TrimSpace(s) == "" {
		in.fail("%s is empty; give it a value", name)
	}
	return s
}

// unquoted returns a value's JSON, without the quotes that some models add.
func (in *arguments) unquoted(name string) string {
	if in.values[name].Kind() == '"' {
		return strings.TrimSpace(in.text(name))
	}
	return string(in.values[name])
}

func (in *arguments) flag(name string) bool {
	s := strings.ToLower(in.unquoted(name))
	if s != "" && s != "true" && s != "false" {
		in.mistyped(name, "true or false")
	}
	return s == "true"
}

// number returns a value from 0 to most, and whether it was one.
func (in *arguments) number(name string, most float64) (float64, bool) {
	s := in.unquoted(name)
	if s == "" {
		return 0, true
	}
	n, err := strconv.ParseFloat(s, 64)
	return n, err == nil && n >= 0 && n <= most
}

func (in *arguments) whole(name string) int {
	n, ok := in.number(name, math.MaxFloat64)
	if !ok || n != math.Trunc(n) {
		in.mistyped(name, "a positive whole number")
		return 0
	}
	return int(min(n, math.MaxInt32))
}

func (in *arguments) seconds(name string) time.Duration {
	n, ok := in.number(name, MaxTimeout.Seconds())
	if !ok {
		in.mistyped(name, fmt.Sprintf("a number of seconds (not milliseconds), at most %.0f", MaxTimeout.Seconds()))
		return 0
	}
	return time.Duration(math.Ceil(n*1000)) * time.Millisecond
}

// names returns a list without repeats, or nil if none was given. A string may
// stand for it: one that holds its JSON, or names between commas.
func (in *arguments) names(name string, clean func(string) string) []string {
	s := in.unquoted(name)
	if s == "" {
		return nil
	}
	var given []string
	if in.values[name].Kind() == '"' && s[0] != '[' {
		given = strings.Split(s, ",")
	} else if json.Unmarshal([]byte(s), &given) != nil {
		in.mistyped(name, "an array of strings")
	}
	list, seen := []string{}, map[string]bool{}
	for _, item := range given {
		if item = clean(item); item == "" {
			in.fail("%s holds an empty name; leave it out", name)
		} else if !seen[item] {
			list, seen[item] = append(list, item), true
		}
	}
	return list
}
