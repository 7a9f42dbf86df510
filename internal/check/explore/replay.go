package explore

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/harness/harness/internal/check"
	"github.com/harness/harness/sim"
	"github.com/harness/harness/sim/canon"
	"github.com/harness/harness/spec"
)

// A counterexample's file has these settings, and then one action a line.
// Blank lines and those that begin with # are for the reader.
const (
	scenarioSetting = "scenario: "
	offSetting      = "off: "
	deepSetting     = "deep"
)

// report prints a counterexample as a story, and saves it.
func report(out io.Writer, s *sim.Scenario, opts check.Options, c *counterexample) error {
	var story strings.Builder
	fmt.Fprintln(&story, scenarioSetting+s.Name)
	if opts.Deep {
		fmt.Fprintln(&story, deepSetting)
	}
	for _, invariant := range opts.Off {
		fmt.Fprintln(&story, offSetting+invariant)
	}
	w, _ := sim.New(s, narrator(&story))
	for _, choice := range c.path {
		a := w.Actions(nil)[choice]
		fmt.Fprintln(&story, w.Describe(a))
		w.Do(a)
	}
	fmt.Fprintf(&story, "# %v\n", c.breach)
	fmt.Fprint(out, story.String())

	f, err := os.CreateTemp("", "counterexample-"+s.Name+"-*.txt")
	if err == nil {
		_, err = f.WriteString(story.String())
		err = errors.Join(err, f.Close())
	}
	if err != nil {
		fmt.Fprintf(out, "the counterexample could not be saved: %v\n", err)
	} else {
		fmt.Fprintf(out, "to run it again: checker replay %s\n", f.Name())
	}
	return violation(c.breach)
}

func narrator(out io.Writer) sim.Observer {
	return sim.Narrator(func(line string) { fmt.Fprintln(out, "    # "+line) })
}

// Replay runs the schedule in a counterexample's file, and prints each step
// with what follows from it. It returns a [*check.Violation] if a rule is
// still broken, and another error if the schedule can no longer happen.
func Replay(out io.Writer, path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	opts, steps := parse(string(data))
	if len(opts.Only) != 1 {
		return fmt.Errorf("%s is not a counterexample: it needs one line %q", path, scenarioSetting+"NAME")
	}
	scenarios, err := selected(opts)
	if err != nil {
		return err
	}
	b, err := play(out, scenarios[0], opts, steps)
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", path, err)
	case b != nil:
		return violation(b)
	default:
		fmt.Fprintf(out, "replay: no rule is broken in %d steps\n", len(steps))
		return nil
	}
}

func parse(text string) (opts check.Options, steps []string) {
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		line = strings.TrimSpace(line)
		if name, ok := strings.CutPrefix(line, scenarioSetting); ok {
			opts.Only = append(opts.Only, name)
		} else if name, ok := strings.CutPrefix(line, offSetting); ok {
			opts.Off = append(opts.Off, name)
		} else if line == deepSetting {
			opts.Deep = true
		} else if line != "" && line[0] != '#' {
			steps = append(steps, line)
		}
	}
	return opts, steps
}

func play(out io.Writer, s *sim.Scenario, opts check.Options, steps []string) (*spec.Breach, error) {
	w, found := sim.New(s, narrator(out))
	seen := map[canon.Key]bool{}
	for i, step := range steps {
		if b := found.First(opts.Enforces); b != nil {
			return b, nil
		}
		a, err := find(w, step)
		if err != nil {
			return nil, fmt.Errorf("step %d: %w", i+1, err)
		}
		fmt.Fprintln(out, step)
		seen[w.Key()] = true
		if found = w.Do(a); !a.Inert() && seen[w.Key()] {
			found.Breaches = append(found.Breaches, *endless())
		}
	}
	if found.First(opts.Enforces) == nil && !slices.ContainsFunc(w.Actions(nil), sim.Action.Owed) {
		found = w.JudgeEnd()
	}
	return found.First(opts.Enforces), nil
}

func find(w *sim.World, step string) (sim.Action, error) {
	var possible []string
	for _, a := range w.Actions(nil) {
		if w.Describe(a) == step {
			return a, nil
		}
		possible = append(possible, w.Describe(a))
	}
	return sim.Action{}, fmt.Errorf("%.200q cannot happen here; these can: %q", step, possible)
}
