package userdata

import (
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/rig"
)

// generatedFileCount makes a merge long enough to overlap another, or to be killed halfway.
const generatedFileCount = 40

// fileEdit is the exact effect that one step is to have on a tree.
type fileEdit struct {
	writes   tree
	deletes  []string
	from, to string // a rename
	inPlace  bool   // writes keep the inode
	// oldText and newText are set if the only write replaces one unique line.
	oldText, newText string
}

// planEdit returns the effect of s on files, with new tokens.
func (e *execution) planEdit(files tree, s step) fileEdit {
	edit := fileEdit{writes: tree{}, inPlace: s.variant%4 < 3}
	lines := splitLines(files[s.path])
	switch {
	case s.verb == "edit" && len(lines) > 0:
		index := int(s.variant) / 20 * 2 % len(lines)
		token := e.newToken(s.actor)
		if strings.Count(files[s.path], lines[index]) == 1 {
			edit.oldText, edit.newText = lines[index], token
		}
		lines[index] = token
		edit.writes[s.path] = joinLines(lines)
	case s.verb == "edit", s.verb == "write":
		for range linesPerFile {
			edit.writes[s.path] += e.newToken(s.actor) + "\n"
		}
	case s.verb == "delete" && files.hasFile(s.path):
		edit.deletes = []string{s.path}
	case s.verb == "move" && files.hasFile(s.path) && s.path != s.target:
		edit.from, edit.to = s.path, s.target
	case s.verb == "ignore" && files.hasFile(ignoreFile):
		edit.writes[ignoreFile] = toggleIgnoreRule(files[ignoreFile], s.path, e.newToken(s.actor))
	case s.verb == "generate":
		for i := range generatedFileCount {
			edit.writes[fmt.Sprintf("api/%s-%02d", s.actor, i)] = e.newToken(s.actor) + "\n"
		}
	}
	return edit
}

// toggleIgnoreRule enables or disables rule in content, and replaces the line above it with token.
func toggleIgnoreRule(content, rule, token string) string {
	lines := splitLines(content)
	index := slices.IndexFunc(lines, func(text string) bool { return strings.TrimPrefix(text, disabledRulePrefix) == rule })
	if index < 1 {
		return content
	}
	if lines[index] == rule {
		rule = disabledRulePrefix + rule
	}
	lines[index-1], lines[index] = token, rule
	return joinLines(lines)
}

func (f fileEdit) isEmpty() bool { return len(f.writes) == 0 && len(f.deletes) == 0 && f.from == "" }

func (f fileEdit) applyTo(files tree) tree {
	result := maps.Clone(files)
	maps.Copy(result, f.writes)
	for _, filePath := range f.deletes {
		delete(result, filePath)
	}
	if f.from != "" {
		result[f.to] = result[f.from]
		delete(result, f.from)
	}
	return result
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// formatScript returns a bash script that performs f.
func (f fileEdit) formatScript() string {
	commands, directories := []string{"set -e"}, set[string]{}
	createDirectory := func(filePath string) {
		if directory := path.Dir(filePath); directory != "." && !directories[directory] {
			directories[directory] = true
			commands = append(commands, fmt.Sprintf("[ -d %s ] || mkdir %[1]s", directory))
		}
	}
	for _, filePath := range sortKeys(f.writes) {
		createDirectory(filePath)
		if f.inPlace || len(f.writes) > 1 {
			commands = append(commands, fmt.Sprintf("printf %%s %s >%s", quote(f.writes[filePath]), filePath))
		} else {
			commands = append(commands, fmt.Sprintf("printf %%s %s >%s.new; mv %[2]s.new %[2]s", quote(f.writes[filePath]), filePath))
		}
	}
	if len(f.deletes) > 0 {
		commands = append(commands, "rm "+strings.Join(f.deletes, " "))
	}
	if f.from != "" {
		createDirectory(f.to)
		commands = append(commands, fmt.Sprintf("mv %s %s", f.from, f.to))
	}
	return strings.Join(commands, "; ")
}

// formatFileToolCalls returns calls of the edit or write tool that perform f, or nil if there are none.
func (f fileEdit) formatFileToolCalls() []modeltest.Call {
	if len(f.writes) != 1 || len(f.deletes) > 0 {
		return nil
	}
	filePath := sortKeys(f.writes)[0]
	if f.oldText != "" {
		return []modeltest.Call{rig.Edit(filePath, f.oldText, f.newText)}
	}
	return []modeltest.Call{
		modeltest.NewCall("read", map[string]string{"path": filePath}),
		modeltest.NewCall("write", map[string]string{"path": filePath, "content": f.writes[filePath]}),
	}
}

// applyAsUser performs edit on the project, in this process.
func (e *execution) applyAsUser(edit fileEdit) error {
	resolve := func(filePath string) string { return filepath.Join(e.scratch.Project, filePath) }
	temporaryPath := filepath.Join(e.scratch.Dir, "editor-buffer")
	if edit.inPlace {
		temporaryPath = ""
	}
	for filePath, content := range edit.writes {
		if err := writeFile(resolve(filePath), content, temporaryPath); err != nil {
			return err
		}
	}
	for _, filePath := range edit.deletes {
		if err := os.Remove(resolve(filePath)); err != nil {
			return err
		}
	}
	if edit.from == "" {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(resolve(edit.to)), 0o755); err != nil {
		return err
	}
	return os.Rename(resolve(edit.from), resolve(edit.to))
}

// changeFiles executes the steps that planEdit plans.
func (e *execution) changeFiles(s step) {
	useFileTool := s.variant%5 < 2
	if slices.Contains(childActors, s.actor) {
		c := e.ensureChild(s)
		e.editFork(c, e.planEdit(c.files, s), useFileTool, s.variant%5 == 4)
		return
	}
	edit := e.planEdit(e.project, s)
	if edit.isEmpty() {
		return
	}
	if r := e.runs[s.actor]; r == nil {
		e.requireNoError(e.applyAsUser(edit))
	} else {
		e.activateRun(r)
		calls := edit.formatFileToolCalls()
		if calls == nil || !useFileTool {
			calls = []modeltest.Call{rig.Bash(edit.formatScript())}
		}
		e.callTools(r.root, calls...)
	}
	e.recordChange(s.actor, edit.applyTo(e.project))
	for _, c := range e.children {
		for filePath := range edit.writes {
			c.hasRewrittenIgnoredFile = c.hasRewrittenIgnoredFile ||
				s.actor == userActor && edit.inPlace && c.files.hasFile(filePath) && c.files.matchesIgnoreRule(filePath)
		}
	}
}

// toggleSparseFile creates sparseFile, or removes it if it exists.
func (e *execution) toggleSparseFile(s step) {
	script := fmt.Sprintf("if [ -e %s ]; then rm %[1]s; else truncate -s %d %[1]s; fi", sparseFile, int64(sparseFileSize))
	if r := e.runs[s.actor]; r != nil {
		e.activateRun(r)
		e.callTools(r.root, rig.Bash(script))
		e.hadSparseFile, r.currentTurn.hasUntrackedEffect = true, true
		return
	}
	c := e.ensureChild(s)
	c.hadSparseFile = true
	e.runInFork(c, script, s.variant%5 == 4)
}
