package core_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// TestScripts plays the transcripts in testdata; its README gives the language.
func TestScripts(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txt")
	if len(files) == 0 {
		t.Fatal("there are no scripts")
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txt"), func(t *testing.T) {
			for _, s := range load(t, file) {
				t.Run(s.title, func(t *testing.T) {
					for _, crashes := range s.crashPlans() {
						s.play(t, file, crashes)
					}
				})
			}
		})
	}
}

type story struct {
	title string
	lines []line
}

type line struct {
	number  int
	command string
	want    []string
}

// load splits a file at its titles. The lines above the first begin every story.
func load(t *testing.T, file string) []story {
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	stories := []story{{}}
	for i, row := range strings.Split(string(text), "\n") {
		row = strings.TrimSpace(row)
		if title, ok := strings.CutPrefix(row, "== "); ok {
			stories = append(stories, story{title, slices.Clone(stories[0].lines)})
		} else if row != "" && row[0] != '#' {
			command, want, _ := strings.Cut(row, " -> ")
			l := line{number: i + 1, command: strings.TrimSpace(command)}
			if want != "" {
				l.want = strings.Split(want, " | ")
			}
			last := &stories[len(stories)-1]
			last.lines = append(last.lines, l)
		}
	}
	if len(stories) == 1 {
		t.Fatal("it has no story")
	}
	return stories[1:]
}

// crashPlans lists every set of the story's optional crashes, by line number.
func (s story) crashPlans() [][]int {
	plans := [][]int{nil}
	for _, l := range s.lines {
		if l.command == "crash?" {
			for _, plan := range plans {
				plans = append(plans, append(slices.Clone(plan), l.number))
			}
		}
	}
	return plans
}

func (s story) play(t *testing.T, file string, crashes []int) {
	w := newWorld(t)
	for _, l := range s.lines {
		if l.command == "crash?" && !slices.Contains(crashes, l.number) {
			continue
		}
		w.line = l.number
		if got := w.do(parse(l.command)); !matches(l.want, got) {
			t.Fatalf("%s:%d, with optional crashes at lines %v: %s\n got: %s\nwant: %s",
				file, l.number, crashes, l.command, strings.Join(got, " | "), strings.Join(l.want, " | "))
		}
		w.checkRecovery()
	}
}

// matches pairs each pattern with one outcome, in any order.
func matches(patterns, outcomes []string) bool {
	outcomes = slices.Clone(outcomes)
	for _, pattern := range patterns {
		i := slices.IndexFunc(outcomes, func(outcome string) bool { return fits(pattern, outcome) })
		if i < 0 {
			return false
		}
		outcomes = slices.Delete(outcomes, i, i+1)
	}
	return len(outcomes) == 0
}

// fits lets "..." in a pattern stand for any text.
func fits(pattern, text string) bool {
	head, tail, wild := strings.Cut(pattern, "...")
	text, ok := strings.CutPrefix(text, head)
	if !ok || !wild {
		return ok && text == ""
	}
	for i := range len(text) + 1 {
		if fits(tail, text[i:]) {
			return true
		}
	}
	return false
}
