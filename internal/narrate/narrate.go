// Package narrate puts what the core decided into words for a model. The words
// are stored in a history and never rendered twice, so they may change between
// releases.
package narrate

import (
	"fmt"
	"path"
	"strings"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/tool/filetool"
	"github.com/harness/harness/internal/volume"
)

// Rebooted tells a model that commands it has seen succeed may have lost writes.
func Rebooted() history.Row {
	return notice("[The machine restarted during this turn. The earlier commands of this turn may have lost their writes, " +
		"even those that succeeded; check before you rely on them. Changes made by write and edit are safe.]")
}

// Omitted records that content which the provider refuses is no longer sent. Each
// image leaves a line in its place. Reasoning cannot: a model would take that for its own words.
func Omitted(content history.Content) history.Row {
	row := history.Row{Kind: history.Omit, Omits: content}
	if content == history.Reasoning {
		row.Text = "[Your earlier reasoning is left out above, since the provider refused it. Your messages and calls are as they were. Carry on.]"
	}
	return row
}

func notice(text string) history.Row {
	return history.Row{Kind: history.Input, Source: string(core.Notice), Origin: string(core.Auto), Text: text}
}

// Input returns the row that publishes an input. Anything that is not a
// person's words, or the task itself, says whose they are.
func Input(read volume.Bodies, in core.Input) (history.Row, error) {
	row := history.Row{Kind: history.Input, ID: fmt.Sprintf("input-%d", in.N), Source: string(in.Source), Origin: string(in.Origin)}
	if in.Source == core.Report {
		var err error
		row.Text, err = report(read, in.From, in.Result)
		return row, err
	}
	if in.Blocked {
		row.Text = "[The user's UserPromptSubmit hook blocked a message here. Do not act on it.]"
		return row, nil
	}
	body, err := read(in.Body)
	row.Text, row.Images = heading(in)+body.Text, body.Images
	return row, err
}

// AppendHookContext appends to rows the text that a UserPromptSubmit hook added to in, if any.
func AppendHookContext(read volume.Bodies, rows []history.Row, in core.Input) ([]history.Row, error) {
	if in.HookContext == (core.Ref{}) {
		return rows, nil
	}
	body, err := read(in.HookContext)
	return append(rows, notice(heading(core.Input{Source: core.Notice, Name: string(core.UserPromptSubmit)})+body.Text)), err
}

func heading(in core.Input) string {
	switch {
	case in.Source == core.Resume:
		return "[You were stopped, and the user has now resumed you. Carry on with your task.]"
	case in.Source == core.Wake && in.Body == core.Ref{}:
		return fmt.Sprintf("[Background job %s ended when the harness was restarted. Its outcome is unknown. Its output so far is in %s.]",
			in.Name, OutputPath(in.Name))
	case in.Source == core.Wake:
		return fmt.Sprintf("[From background job %s, not from the user.]\n", in.Name)
	case in.Source == core.Notice && in.Name == string(core.Redo):
		return "[The user has restored changes that they had undone. Read a file again before you rely on it.]\n"
	case in.Source == core.Notice && in.Name == string(core.Undo):
		return "[The user has undone changes to the files. Read a file again before you rely on it.]\n"
	case in.Source == core.Notice:
		return fmt.Sprintf("[From the user's %s hook.]\n", in.Name)
	case in.Source == core.Message && in.From != "":
		return "[A message from your parent agent.]\n"
	case in.Source == core.Message && in.Origin == core.Auto:
		return "[An automatic message, not typed by the user.]\n"
	default:
		return ""
	}
}

func report(read volume.Bodies, child core.AgentID, r core.Result) (string, error) {
	entry, err := resultEntry(read, child, core.Chosen{Result: r, Inline: r.Text.Length <= core.MaxInline})
	_, name := child.Split()
	var b strings.Builder
	fmt.Fprintf(&b, "[Your child %s ended turn %d: %s. What follows are its words, not the user's. The result is in %s.]",
		name, r.Turn, r.Outcome, entry.Path)
	if r.Error != "" {
		fmt.Fprintf(&b, "\nError: %s", r.Error)
	}
	if entry.Text != "" {
		// Quoted, so that no line of it can pass for one of ours or the user's.
		fmt.Fprintf(&b, "\n> %s", strings.ReplaceAll(entry.Text, "\n", "\n> "))
	} else if r.Text != (core.Ref{}) {
		b.WriteString("\nIt is too long to show here; read that file.")
	}
	return b.String(), err
}

// ChildPath is where a parent finds one of its child's files.
func ChildPath(child core.AgentID, file string) string {
	_, name := child.Split()
	return path.Join(filetool.Volumes, "agents", name, file)
}

// OutputFile is where a call's output is saved, in its agent's helper folder.
func OutputFile(job string) string { return path.Join("output", job+".txt") }

// OutputPath is where an agent finds a call's saved output.
func OutputPath(job string) string { return path.Join(filetool.Volumes, OutputFile(job)) }
