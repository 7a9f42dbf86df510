package permission

import (
	"path"
	"slices"
	"strings"
)

// commandPattern is the specifier of a Bash or Outside rule.
type commandPattern struct {
	full wildcard
	bare wildcard // for a trailing " *" or ":*", the pattern without it
}

func parseCommandPattern(specifier string) commandPattern {
	if prefix, ok := strings.CutSuffix(specifier, ":*"); ok {
		specifier = strings.TrimRight(prefix, " ") + " *"
	}
	p := commandPattern{full: parseWildcard(specifier)}
	if prefix, ok := strings.CutSuffix(specifier, " *"); ok {
		p.bare = parseWildcard(prefix)
	}
	return p
}

func (p commandPattern) isExact() bool { return len(p.full) == 1 }

// match reports whether the pattern matches text. As in Claude Code, a trailing
// " *" matches the bare command only if it is the only wildcard.
func (p commandPattern) match(text string) bool {
	return p.full.match(text) || len(p.bare) == 1 && p.bare.match(text)
}

// listSpellings returns the texts that deny and ask rules are compared with.
func (s *script) listSpellings(invocations [][]word) []string {
	var spellings []string
	for _, c := range s.commands {
		if len(c.assignments) > 0 {
			spellings = append(spellings, joinSources(slices.Concat(c.assignments, c.words)))
		}
	}
	for _, words := range invocations {
		program, arguments := path.Base(words[0].value), words[1:]
		if program == "git" {
			arguments = skipGitOptions(arguments)
		}
		spellings = append(spellings, joinSources(words), joinValues(words), strings.TrimSpace(program+" "+joinValues(arguments)))
	}
	return spellings
}

// skipGitOptions removes the options that precede git's subcommand.
func skipGitOptions(arguments []word) []word {
	for len(arguments) > 1 && strings.HasPrefix(arguments[0].value, "-") {
		if slices.Contains([]string{"-C", "-c", "--git-dir", "--work-tree", "--namespace"}, arguments[0].value) {
			arguments = arguments[1:]
		}
		arguments = arguments[1:]
	}
	return arguments
}

// isAllowed reports whether one of patterns allows the command.
func (c command) isAllowed(patterns []commandPattern) bool {
	full, words := joinSources(slices.Concat(c.assignments, c.words)), c.words
	texts := []string{full}
	if !slices.ContainsFunc(c.assignments, isUnsafeAssignment) && len(words) > 0 {
		texts = append(texts, joinSources(words))
		words = stripWrappers(words)
		texts = append(texts, joinSources(words))
	}
	needsExactMatch := slices.ContainsFunc(findProgramIndexes(c.words), func(index int) bool { return hasHiddenEffect(c.words[index:]) })
	return slices.ContainsFunc(patterns, func(p commandPattern) bool {
		return (p.isExact() || !needsExactMatch) && slices.ContainsFunc(texts, p.match)
	})
}

// isUnsafeAssignment reports whether the variable may change which code a command runs.
func isUnsafeAssignment(assignment word) bool {
	name, _, _ := strings.Cut(assignment.source, "=")
	return !slices.Contains([]string{
		"CI", "NODE_ENV", "GOOS", "GOARCH", "CGO_ENABLED", "RUST_BACKTRACE", "RUST_LOG", "PYTHONUNBUFFERED",
		"PYTHONDONTWRITEBYTECODE", "LANG", "LC_ALL", "TZ", "TERM", "NO_COLOR", "FORCE_COLOR",
	}, name)
}

// stripWrappers removes leading wrappers that only change how their command is
// scheduled or buffered. It stops at one whose options it does not know.
func stripWrappers(words []word) []word {
	isNumber := func(w word) bool {
		return w.source != "" && strings.Trim(w.source, "-0123456789.smhd") == "" && strings.ContainsAny(w.source, "0123456789")
	}
	for {
		count := 0
		switch program := words[0].source; {
		case len(words) < 2:
		case program == "timeout" && isNumber(words[1]):
			count = 2
		case program == "nice" && len(words) > 2 && words[1].source == "-n" && isNumber(words[2]):
			count = 3
		case program == "stdbuf" && slices.Contains([]string{"-oL", "-o0", "-eL", "-e0", "-i0"}, words[1].source):
			count = 2
		case slices.Contains([]string{"time", "nice", "nohup", "command", "builtin", "noglob", "xargs"}, program):
			count = 1
		}
		if count == 0 || count >= len(words) || strings.HasPrefix(words[count].value, "-") {
			return words
		}
		words = words[count:]
	}
}

// hasHiddenEffect reports whether a command that looks harmless by its prefix
// runs other commands or changes files, so that no wildcard rule allows it.
func hasHiddenEffect(words []word) bool {
	program := path.Base(words[0].value)
	isAction := func(w word) bool {
		return w.dynamic || slices.ContainsFunc([]string{"-exec", "-ok", "-delete", "-fprint", "-fls", "-files0-from"},
			func(prefix string) bool { return strings.HasPrefix(w.value, prefix) })
	}
	return slices.Contains([]string{"watch", "setsid", "ionice", "flock"}, program) || program == "find" && slices.ContainsFunc(words, isAction)
}

// fileAccess is a path that a script names for reading or writing.
type fileAccess struct {
	name   string // absolute, or relative to the workspace
	writes bool
	glob   bool
}

// listFileAccesses returns the paths in the script's redirections and in the
// arguments of well-known file commands. A relative path is returned once for
// each directory that the script may have changed to.
func (s *script) listFileAccesses(invocations [][]word) []fileAccess {
	const maxDirectoryCount = 8
	var accesses []fileAccess
	directories := []string{"."}
	expandHome := func(w word) string {
		if strings.HasPrefix(w.source+"/", "~/") {
			return s.variables["HOME"] + w.value[1:]
		}
		return w.value
	}
	add := func(w word, writes bool) {
		name := expandHome(w)
		for _, directory := range directories {
			access := fileAccess{name, writes, w.dynamic && strings.ContainsAny(name, "*?[")}
			if !path.IsAbs(name) {
				access.name = directory + "/" + name
			}
			accesses = append(accesses, access)
		}
	}
	for _, words := range invocations {
		program, operands := path.Base(words[0].value), listOperands(words)
		if (program == "cd" || program == "pushd") && len(operands) > 0 && len(directories) < maxDirectoryCount {
			directory := expandHome(operands[0])
			if !path.IsAbs(directory) {
				directory = path.Join(directories[len(directories)-1], directory)
			}
			directories = append(directories, directory)
		}
		reads, writes := classifyOperands(program, words, operands)
		for _, w := range reads {
			add(w, false)
		}
		for _, w := range writes {
			add(w, true)
		}
	}
	for _, r := range s.redirections {
		add(r.target, r.writes)
	}
	return accesses
}

// listOperands returns the arguments in words that are not options.
func listOperands(words []word) []word {
	return slices.DeleteFunc(slices.Clone(words[1:]), func(w word) bool { return w.value == "" || strings.HasPrefix(w.value, "-") })
}

// isInPlaceOption reports whether w is sed's -i, possibly after other flags as in -Ei.
func isInPlaceOption(w word) bool {
	flags, isOption := strings.CutPrefix(w.value, "-")
	return isOption && strings.HasPrefix(strings.TrimLeft(flags, "Ernsuz"), "i")
}

// classifyOperands returns the operands that program reads, and those that it changes.
func classifyOperands(program string, words, operands []word) (reads, writes []word) {
	hasOption := func(prefixes ...string) bool {
		return slices.ContainsFunc(words, func(w word) bool {
			return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(w.value, prefix) })
		})
	}
	if len(operands) == 0 {
		return nil, nil
	}
	switch program {
	case "cat", "tac", "head", "tail", "less", "more", "nl", "wc", "sort", "uniq", "cut", "paste", "column", "diff", "cmp", "comm",
		"od", "xxd", "hexdump", "strings", "base64", "file", "stat", "md5sum", "sha1sum", "sha256sum", "source", ".", "ls", "find", "cd",
		"rev", "fold", "fmt", "expand", "unexpand", "pr", "join", "sha512sum", "cksum":
		return operands, nil
	case "grep", "egrep", "fgrep", "rg", "awk", "jq", "sed":
		if !hasOption("-f", "--file", "--regexp=", "--expression=") {
			operands = operands[1:] // the pattern or the program
		}
		if program == "sed" && (hasOption("--in-place") || slices.ContainsFunc(words, isInPlaceOption)) {
			return nil, operands
		}
		for _, w := range words {
			if name, ok := strings.CutPrefix(w.value, "--file="); ok {
				operands = append(operands, word{value: name})
			}
		}
		return operands, nil
	case "cp", "ln", "install":
		if hasOption("-t") { // the first operand is the target directory
			for _, w := range operands[1:] {
				writes = append(writes, word{value: operands[0].value + "/" + path.Base(w.value)})
			}
			return operands[1:], writes
		}
		return operands[:len(operands)-1], operands[len(operands)-1:]
	case "tee", "rm", "rmdir", "mv", "touch", "mkdir", "truncate", "chmod", "shred":
		return nil, operands
	case "git":
		// These print a file's content from the repository, where the sandbox cannot deny it.
		if !slices.Contains([]string{"show", "diff", "log", "blame", "cat-file", "grep"}, joinValues(skipGitOptions(words[1:])[:1])) {
			return nil, nil
		}
		for _, w := range operands[1:] {
			if _, name, isObject := strings.Cut(w.value, ":"); isObject {
				w = word{value: name}
			}
			reads = append(reads, w)
		}
	}
	return reads, nil
}
