package userdata

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const userActor = "user"

// A history has two runs. Each root is named after its run, and each child
// after its root, in lower case.
var (
	rootActors  = []string{"A", "B"}
	childActors = []string{"a1", "a2", "b1", "b2"}
	forkKinds   = []string{"overlay", "copy"}
)

// step is one operation. Any sequence of steps is valid: a step first starts the
// run or the child that it needs, and does nothing if it does not apply.
type step struct {
	actor, verb  string
	path, target string
	variant      uint8 // selects the line to edit, the interface to use, and so on
}

// String formats s as ACTOR:VERB[:PATH[:TARGET]][@VARIANT].
func (s step) String() string {
	text := strings.TrimRight(strings.Join([]string{s.actor, s.verb, s.path, s.target}, ":"), ":")
	if s.variant != 0 {
		text += "@" + strconv.Itoa(int(s.variant))
	}
	return text
}

// history is the input of one execution.
type history struct {
	forkKind string
	steps    []step
}

// String formats h as its fork kind and its steps, separated by spaces.
func (h history) String() string {
	words := []string{h.forkKind}
	for _, s := range h.steps {
		words = append(words, s.String())
	}
	return strings.Join(words, " ")
}

// parseHistory is the inverse of [history.String].
func parseHistory(text string) (history, error) {
	words := strings.Fields(text)
	if len(words) < 2 || !slices.Contains(forkKinds, words[0]) {
		return history{}, fmt.Errorf("a history is one of %q followed by steps, got %q", forkKinds, text)
	}
	h := history{forkKind: words[0]}
	for _, word := range words[1:] {
		s, err := parseStep(word)
		if err != nil {
			return history{}, fmt.Errorf("step %q: %w", word, err)
		}
		h.steps = append(h.steps, s)
	}
	return h, nil
}

func parseStep(word string) (step, error) {
	body, variantText, hasVariant := strings.Cut(word, "@")
	variant, err := strconv.ParseUint(variantText, 10, 8)
	if hasVariant && err != nil {
		return step{}, fmt.Errorf("the variant must be from 0 to 255, got %q", variantText)
	}
	fields := strings.Split(body, ":")
	if len(fields) < 2 {
		return step{}, fmt.Errorf("expected ACTOR:VERB, got %q", body)
	}
	op, found := findOperation(fields[0], fields[1])
	if !found {
		return step{}, fmt.Errorf("the actor %q has no operation %q", fields[0], fields[1])
	}
	arguments := fields[2:]
	if len(arguments) != len(op.parameters) {
		return step{}, fmt.Errorf("%s takes %d arguments, got %d", op.verb, len(op.parameters), len(arguments))
	}
	for i, allowed := range op.parameters {
		if !slices.Contains(allowed, arguments[i]) {
			return step{}, fmt.Errorf("argument %d must be one of %q, got %q", i+1, allowed, arguments[i])
		}
	}
	return newStep(fields[0], op.verb, arguments, uint8(variant)), nil
}

func newStep(actor, verb string, arguments []string, variant uint8) step {
	arguments = append(slices.Clone(arguments), "", "")
	return step{actor: actor, verb: verb, path: arguments[0], target: arguments[1], variant: variant}
}
