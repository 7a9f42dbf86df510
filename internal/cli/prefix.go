package cli

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/harness/harness/internal/client"
	"github.com/harness/harness/internal/home"
)

// findRun returns the existing run of project whose id is prefix, or else the
// only one whose id starts with prefix. The error matches errNoRun if there is
// none, and is a usage error if prefix is invalid or ambiguous.
func findRun(project home.Project, prefix string) (home.Run, error) {
	run, err := resolvePrefix(project, prefix, func(string) bool { return true })
	if err == nil && !run.Exists() {
		err = fmt.Errorf("%w %s in %s; see: harness runs", errNoRun, run.ID, project.Path)
	}
	return run, err
}

// findOrNameRun is findRun for a command that creates the run if name matches
// none. A chosen name such as "fix", "2" or "20270108" must not select another
// run, so name is a prefix only of a generated id, and only past its date.
func findOrNameRun(project home.Project, name string) (home.Run, error) {
	return resolvePrefix(project, name, func(id string) bool { return len(name) > len("20060102") && isGeneratedID(id) })
}

// isGeneratedID reports whether id has the form that [home.Project.NewRun] gives.
func isGeneratedID(id string) bool {
	matched, _ := regexp.MatchString(`^\d{8}-\d{6}-[a-z2-7]{4}$`, id) // the pattern is valid
	return matched
}

// resolvePrefix returns the run named prefix if that exists, else the only run
// whose id starts with prefix and satisfies eligible, else the absent run named prefix.
func resolvePrefix(project home.Project, prefix string, eligible func(id string) bool) (home.Run, error) {
	exact, err := project.Run(prefix)
	if err != nil {
		return exact, usage("%v", err)
	}
	if exact.Exists() {
		return exact, nil
	}
	runs, err := project.Runs()
	if err != nil {
		return exact, nil //nolint:nilerr // opening the run reports the unreadable directory, with its remedy
	}
	runs = slices.DeleteFunc(runs, func(r home.Run) bool { return !strings.HasPrefix(r.ID, prefix) || !eligible(r.ID) })
	switch len(runs) {
	case 0:
		return exact, nil
	case 1:
		return runs[0], nil
	default:
		return exact, usage("%q is a prefix of %d run ids, so give more of one: %s", prefix, len(runs), client.FormatRunIDs(runs))
	}
}
