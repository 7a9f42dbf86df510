package tool

import (
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/harness/harness/internal/tool/filetool"
)

// Ports is how many ports each agent has, counted from HARNESS_PORT.
const Ports = 10

// Facts is what an agent's system prompt depends on.
type Facts struct {
	Name      string // in full, such as fix.tests
	Child     bool
	Grants    []string
	DepthLeft int // the levels of agents that may still be spawned below it

	Dir     string   // its working folder
	Project string   // the project's own path, which a copy fork's Dir is not
	Omitted []string // paths and globs of its parent's files that its fork lacks
	OS      string
	Date    time.Time
	Port    int    // HARNESS_PORT; 0 if it has none
	Sandbox string // what its commands may and may not do; empty if there is no sandbox

	Instructions filetool.Instructions // from LoadInstructions
}

// Prompt returns the system prompt. Its first line names the agent. It is
// rendered once for a context and stored, never again for a later request.
func Prompt(f Facts) string {
	role := "prompt/root"
	if f.Child {
		role = "prompt/child"
	}
	sections := []string{"You are agent `" + f.Name + "`.", text(role), text("prompt/working")}
	sections = append(sections, f.delegation()...)
	sections = append(sections, "# Environment", "- "+strings.Join(f.environment(), "\n- "))
	if f.Instructions.Text != "" {
		sections = append(sections, "# The project's instructions, from "+f.Instructions.Path, f.Instructions.Text)
	}
	return strings.ToValidUTF8(strings.Join(sections, "\n\n"), "\uFFFD")
}

func (f Facts) has(name string) bool { return Granted(f.Grants, name) }

func (f Facts) delegation() []string {
	if !f.has(Spawn) {
		return nil
	}
	if f.DepthLeft <= 0 {
		return []string{"You are at the depth limit, so `spawn` will be refused. Do the work yourself."}
	}
	sections := []string{text("prompt/delegating")}
	if f.has(Wait) {
		sections = append(sections, text("prompt/waiting"))
	} else {
		sections = append(sections, "When you have nothing else to do, end your turn. Each child's result starts another.")
	}
	if f.has(Send) {
		sections = append(sections, text("prompt/sending"))
	}
	if f.has(FS) && f.has(Write) {
		sections = append(sections, text("prompt/merging"))
	} else {
		sections = append(sections, "You cannot merge a child's changes, so ask children for findings, not edits.")
	}
	if f.DepthLeft == 1 {
		return append(sections, "Your children cannot spawn children of their own.")
	}
	return append(sections, fmt.Sprintf("Your children can delegate in turn; the tree may grow %d levels below you.", f.DepthLeft))
}

func (f Facts) environment() []string {
	lines := []string{fmt.Sprintf("Working folder: %q", f.Dir)}
	if f.Project != "" && f.Project != f.Dir {
		lines = append(lines, fmt.Sprintf("It is your copy of the project at %q. Where your task names a path in there, use the same path in your working folder.", f.Project))
	}
	if len(f.Omitted) > 0 {
		lines = append(lines, fmt.Sprintf("Your copy lacks these of your parent's paths, which are too large to copy or were excluded: %.200q. Rebuild or install what you need of them.", f.Omitted[:min(len(f.Omitted), 50)]))
	}
	if !f.has(Write) && !f.has(Edit) {
		lines = append(lines, "Your working folder is read-only. Report the changes that you would make.")
	}
	lines = append(lines, "System: "+f.OS, "Date when this conversation began: "+f.Date.Format(time.DateOnly))
	if !f.has(Bash) {
		return lines
	}
	if f.Port != 0 {
		lines = append(lines, fmt.Sprintf("Ports %d to %d are yours; the first is in $HARNESS_PORT. Other agents share this machine, so listen on no others, and end only processes that you started.", f.Port, f.Port+Ports-1))
	}
	lines = append(lines, "Put scratch files in $TMPDIR, with bash: the file tools cannot write there.")
	if f.Sandbox == "" {
		return append(lines, "There is no sandbox: commands have all the rights of the person who runs you. Change nothing outside your working folder unless you are asked to.")
	}
	return append(lines, "Sandbox: "+f.Sandbox, "Only a person can widen the sandbox. If it denies something that the task needs, ask with `outside` or say so; do not look for a way around it.")
}

// LoadInstructions loads AGENTS.md, else CLAUDE.md, from the top of a project.
// An error says why a file that is there cannot be used; the agent can work
// without it. Where agents can write to fsys, take it from [filetool.Confined].
func LoadInstructions(fsys fs.FS) (filetool.Instructions, error) {
	return filetool.LoadInstructions(fsys, ".")
}

// SummaryRequest returns the words that ask a model to summarise its context.
func SummaryRequest() string { return text("summary") }
