package permission

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	maxScriptBytes    = 256 << 10 // a longer script is not parsed, which bounds the parser's stack
	maxCopiedBytes    = 16 * maxScriptBytes
	maxExpansionBytes = 1 << 10 // of the text that stands for one expansion in a word
	maxNestingDepth   = 4       // of scripts passed to a shell or to eval
)

// word is one argument of a command.
type word struct {
	source  string // as written
	value   string // after quote removal; an unknown expansion stays as written
	dynamic bool   // the value depends on an expansion
}

// command is one simple command.
type command struct {
	assignments []word // NAME=VALUE
	words       []word
}

// redirection is a redirection from or to a file.
type redirection struct {
	target word
	writes bool
}

// script is the static analysis of a bash script.
type script struct {
	source       string
	commands     []command // also those in substitutions, subshells, loops and functions
	redirections []redirection
	statements   []string // the source of each pipeline and list
	// opaque is set if the script has syntax whose effect commands does not
	// describe. An allow rule must then match the whole source.
	opaque      bool
	copiedBytes int
	variables   map[string]string // the last literal value assigned to each
}

// parseScript analyzes source. Bash runs the lines before a syntax error, so a
// script that does not parse is split at its operators.
func parseScript(source, home string) *script {
	s := &script{source: source, variables: map[string]string{"HOME": home}}
	if len(source) <= maxScriptBytes {
		if file, err := syntax.NewParser(syntax.Variant(syntax.LangBash)).Parse(strings.NewReader(source), ""); err == nil {
			syntax.Walk(file, s.visit)
			return s
		}
	}
	s.opaque = true
	for part := range strings.FieldsFuncSeq(source, func(r rune) bool { return strings.ContainsRune(";&|\n(){}`", r) }) {
		var c command
		for field := range strings.FieldsSeq(part) {
			isKeyword := slices.Contains([]string{"if", "then", "elif", "else", "while", "until", "do", "!"}, field)
			if len(c.words) > 0 || !isKeyword && !strings.Contains(field, "=") {
				c.words = append(c.words, word{source: field, value: strings.Trim(field, `"'`), dynamic: true})
			}
		}
		s.commands = append(s.commands, c)
	}
	return s
}

func (s *script) visit(node syntax.Node) bool {
	switch node := node.(type) {
	case *syntax.CallExpr:
		s.addCall(node)
	case *syntax.DeclClause:
		words := []word{{source: node.Variant.Value, value: node.Variant.Value}}
		for _, assignment := range node.Args {
			words = append(words, s.readAssignment(assignment))
		}
		s.commands, s.opaque = append(s.commands, command{words: words}), true
	case *syntax.Redirect:
		s.addRedirection(node)
	case *syntax.BinaryCmd:
		s.statements = append(s.statements, s.getSource(node))
	case *syntax.Stmt:
		if len(node.Redirs) > 0 {
			s.statements = append(s.statements, strings.TrimRight(s.getSource(node), ";& "))
		}
	case *syntax.TimeClause:
		s.statements = append(s.statements, s.getSource(node))
	case *syntax.ParamExp:
		s.opaque = s.opaque || !s.isPlainVariable(node)
	case *syntax.WordIter:
		// By convention only variables in upper case, such as PATH, affect other programs.
		s.opaque = s.opaque || node.Name.Value != strings.ToLower(node.Name.Value)
	case *syntax.FuncDecl, *syntax.ArithmCmd, *syntax.ArithmExp, *syntax.CStyleLoop, *syntax.LetClause, *syntax.TestClause, *syntax.CoprocClause, *syntax.ExtGlob:
		s.opaque = true
	}
	return true
}

func (s *script) getSource(node syntax.Node) string {
	end := min(int(node.End().Offset()), len(s.source))
	return s.source[min(int(node.Pos().Offset()), end):end]
}

// getWordSource is getSource for text that is copied later. Nested substitutions
// repeat their inner text, so past maxCopiedBytes it is truncated and s becomes opaque.
func (s *script) getWordSource(node syntax.Node) string {
	const truncatedBytes = 32
	source := s.getSource(node)
	if s.copiedBytes += len(source); s.copiedBytes > maxCopiedBytes && len(source) > truncatedBytes {
		s.opaque = true
		return source[:truncatedBytes]
	}
	return source
}

func (s *script) isPlainVariable(node *syntax.ParamExp) bool {
	return node.Param != nil && (node.Short && node.Index == nil || s.getSource(node) == "${"+node.Param.Value+"}")
}

func (s *script) addCall(call *syntax.CallExpr) {
	var c command
	for _, argument := range call.Args {
		w := s.readWord(argument)
		if _, isVariable := argument.Parts[0].(*syntax.ParamExp); isVariable && len(argument.Parts) == 1 && strings.Contains(w.value, " ") {
			for field := range strings.FieldsSeq(w.value) { // field splitting
				c.words = append(c.words, word{source: w.source, value: field, dynamic: true})
				w.source = ""
			}
			continue
		}
		c.words = append(c.words, w)
	}
	for _, assignment := range call.Assigns {
		c.assignments = append(c.assignments, s.readAssignment(assignment))
	}
	s.commands = append(s.commands, c)
}

func (s *script) readAssignment(assignment *syntax.Assign) word {
	source := s.getWordSource(assignment)
	w := word{source: source, value: source}
	if assignment.Name != nil && assignment.Value != nil {
		value := s.readWord(assignment.Value).value
		w.value = assignment.Name.Value + "=" + value
		s.variables[assignment.Name.Value] = value[:min(len(value), maxExpansionBytes)]
	}
	return w
}

func (s *script) addRedirection(node *syntax.Redirect) {
	target := s.readWord(node.Word)
	isDescriptor := (node.Op == syntax.DplIn || node.Op == syntax.DplOut) && strings.Trim(target.value, "0123456789-") == ""
	isDocument := node.Op == syntax.Hdoc || node.Op == syntax.DashHdoc || node.Op == syntax.WordHdoc
	s.opaque = s.opaque || node.N != nil && strings.HasPrefix(node.N.Value, "{") // {NAME}> assigns a variable
	if !isDescriptor && !isDocument && target.value != "/dev/null" {
		s.redirections = append(s.redirections, redirection{target, node.Op != syntax.RdrIn})
	}
}

func (s *script) readWord(node *syntax.Word) word {
	w := word{source: s.getWordSource(node)}
	var value strings.Builder
	s.appendParts(&value, &w, node.Parts, false)
	w.value = value.String()
	return w
}

func (s *script) appendParts(value *strings.Builder, w *word, parts []syntax.WordPart, quoted bool) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			w.dynamic = w.dynamic || !quoted && strings.ContainsAny(part.Value, "*?[{~")
			value.WriteString(removeBackslashes(part.Value, quoted))
		case *syntax.SglQuoted:
			text := part.Value
			if part.Dollar {
				w.dynamic = true
				if decoded, err := strconv.Unquote(`"` + text + `"`); err == nil {
					text = decoded
				}
			}
			value.WriteString(text)
		case *syntax.DblQuoted:
			s.appendParts(value, w, part.Parts, true)
		default:
			text := s.getWordSource(part)
			if variable, ok := part.(*syntax.ParamExp); ok && s.isPlainVariable(variable) && s.variables[variable.Param.Value] != "" {
				text = s.variables[variable.Param.Value]
			}
			w.dynamic = true
			value.WriteString(text[:min(len(text), maxExpansionBytes)])
		}
	}
}

// removeBackslashes applies bash's backslash rules, inside double quotes if quoted is set.
func removeBackslashes(text string, quoted bool) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	var result strings.Builder
	for index := 0; index < len(text); index++ {
		if text[index] == '\\' && index+1 < len(text) && (!quoted || strings.IndexByte("$`\"\\\n", text[index+1]) >= 0) {
			if index++; text[index] == '\n' {
				continue
			}
		}
		result.WriteByte(text[index])
	}
	return result.String()
}

// listInvocations returns the argument vector of every program that the script
// may run: its commands, the commands that those wrap, and the commands of
// scripts that it passes to a shell. It adds the redirections of those scripts to s.
func (s *script) listInvocations(depth int) [][]word {
	var invocations [][]word
	for _, c := range s.commands {
		for _, start := range findProgramIndexes(c.words) {
			words := c.words[start:]
			invocations = append(invocations, words)
			if source := getNestedScript(words); source != "" && depth < maxNestingDepth {
				nested := parseScript(source, s.variables["HOME"])
				invocations = append(invocations, nested.listInvocations(depth+1)...)
				s.redirections = append(s.redirections, nested.redirections...)
			}
		}
	}
	return invocations
}

// maxWrapperCount bounds the programs that are considered for one command.
const maxWrapperCount = 32

// findProgramIndexes returns each index in words at which a program name may
// be: 0, and the operand of a wrapper such as sudo. It does not know which of a
// wrapper's options take a value, so the word after an option counts too.
func findProgramIndexes(words []word) []int {
	if len(words) == 0 {
		return nil
	}
	indexes := []int{0}
	add := func(index int) {
		if !slices.Contains(indexes, index) && len(indexes) < maxWrapperCount {
			indexes = append(indexes, index)
		}
	}
	for next := 0; next < len(indexes); next++ {
		start := indexes[next]
		program := path.Base(words[start].value)
		operandCount, isWrapper := getWrapperOperandCount(program)
		for index := start + 1; index < len(words) && (isWrapper || program == "find"); index++ {
			value, previous := words[index].value, words[index-1].value
			switch {
			case program == "find":
				if slices.Contains([]string{"-exec", "-execdir", "-ok", "-okdir"}, previous) {
					add(index)
				}
			case program == "command" && (value == "-v" || value == "-V"):
				isWrapper = false
			case strings.HasPrefix(value, "-") || strings.Contains(value, "=") && !strings.Contains(value, " "):
			case strings.HasPrefix(previous, "-") && previous != "--":
				add(index)
			default:
				add(index)
				operandCount--
				isWrapper = operandCount >= 0
			}
		}
	}
	return indexes
}

// getWrapperOperandCount reports whether program runs its arguments as a
// command, and how many operands precede that command.
func getWrapperOperandCount(program string) (count int, isWrapper bool) {
	switch program {
	case "timeout", "flock", "chrt", "taskset":
		return 1, true
	case "time", "nice", "nohup", "stdbuf", "command", "builtin", "noglob", "nocorrect", "xargs", "env", "exec",
		"sudo", "doas", "setsid", "ionice", "watch", "strace", "ltrace", "unshare", "busybox":
		return 0, true
	default:
		return 0, false
	}
}

// getNestedScript returns the script that words passes to a shell, eval, trap or watch, or "".
func getNestedScript(words []word) string {
	switch program := path.Base(words[0].value); program {
	case "eval":
		return joinValues(words[1:])
	case "trap", "watch":
		if index := slices.IndexFunc(words, func(w word) bool { return strings.Contains(w.value, " ") }); index > 0 {
			return words[index].value
		}
	case "sh", "bash", "dash", "zsh", "ksh", "su", "flock":
		for index, w := range words[:len(words)-1] {
			if strings.HasPrefix(w.value, "-") && !strings.HasPrefix(w.value, "--") && strings.Contains(w.value, "c") {
				return words[index+1].value
			}
		}
	}
	return ""
}

func joinValues(words []word) string {
	values := make([]string, len(words))
	for index, w := range words {
		values[index] = w.value
	}
	return strings.Join(values, " ")
}

func joinSources(words []word) string {
	var sources []string
	for _, w := range words {
		if w.source != "" {
			sources = append(sources, w.source)
		}
	}
	return strings.Join(sources, " ")
}
