package mutants

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
)

// catalogue has one file for each check that is to catch the mutants in it.
//
//go:embed catalogue/*.md
var catalogue embed.FS

// mutant is one planted fault.
type mutant struct {
	name, check    string
	file, function string
	edits          []edit
	scenario       string
	invariants     []string // the first that is reported must be one of these
}

// edit replaces text that occurs exactly once in a function's body.
type edit struct{ old, new string }

func load(files fs.FS) ([]mutant, error) {
	names, err := fs.Glob(files, "catalogue/*.md")
	var all []mutant
	for _, name := range names {
		text, readErr := fs.ReadFile(files, name)
		some, parseErr := parse(strings.TrimSuffix(strings.TrimPrefix(name, "catalogue/"), ".md"), string(text))
		all, err = append(all, some...), errors.Join(err, readErr, parseErr)
	}
	seen := map[string]bool{}
	for _, m := range all {
		if seen[m.name] || m.file == "" || m.function == "" || len(m.edits) == 0 || m.scenario == "" || len(m.invariants) == 0 {
			err = errors.Join(err, fmt.Errorf("mutant %s needs a name of its own, a file, a function, an edit, a scenario and an invariant", m.name))
		}
		seen[m.name] = true
	}
	return all, err
}

// parse reads "## NAME" headings, each followed by "- KEY: VALUE" lines. Other lines are prose.
func parse(check, text string) ([]mutant, error) {
	var list []mutant
	for n, line := range strings.Split(text, "\n") {
		if name, heading := strings.CutPrefix(line, "## "); heading {
			list = append(list, mutant{name: name, check: check})
		} else if field, item := strings.CutPrefix(line, "- "); item && len(list) > 0 {
			key, value, _ := strings.Cut(field, ": ")
			if err := list[len(list)-1].set(key, value); err != nil {
				return nil, fmt.Errorf("catalogue/%s.md:%d: %w", check, n+1, err)
			}
		}
	}
	return list, nil
}

func (m *mutant) set(key, value string) (err error) {
	switch {
	case key == "file":
		m.file = value
	case key == "function":
		m.function = value
	case key == "old":
		m.edits = append(m.edits, edit{})
		m.edits[len(m.edits)-1].old, err = strconv.Unquote(value)
	case key == "new" && len(m.edits) > 0:
		m.edits[len(m.edits)-1].new, err = strconv.Unquote(value)
	case key == "scenario":
		m.scenario = value
	case key == "invariants":
		m.invariants = strings.Split(value, ", ")
	default:
		err = fmt.Errorf("%q is out of place", key)
	}
	return err
}
