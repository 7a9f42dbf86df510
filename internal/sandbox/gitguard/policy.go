package gitguard

import (
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/harness/harness/internal/sandbox/confine"
)

// isOneOf reports whether word is in the space-separated list.
func isOneOf(word, list string) bool {
	return word != "" && !strings.Contains(word, " ") && strings.Contains(" "+list+" ", " "+word+" ")
}

// listHarmlessNames returns the variables that cannot run a program, for each
// section that has one that can. A variable that a later git adds is refused.
func listHarmlessNames(section string) (names string, isRestricted bool) {
	switch section {
	case "core":
		return "repositoryformatversion filemode bare logallrefupdates ignorecase precomposeunicode symlinks autocrlf eol safecrlf " +
			"whitespace quotepath abbrev commentchar commentstring compression loosecompression bigfilethreshold longpaths " +
			"sparsecheckout sparsecheckoutcone untrackedcache preloadindex commitgraph multipackindex splitindex fsync fsyncmethod " +
			"sharedrepository excludesfile attributesfile warnambiguousrefs", true
	case "remote":
		return "url pushurl fetch push mirror prune prunetags tagopt promisor partialclonefilter pushdefault skipdefaultupdate " +
			"skipfetchall followremotehead gh-resolved glab-resolved", true
	case "submodule":
		return "url active branch ignore recurse fetchrecursesubmodules fetchjobs shallow propagatebranches update", true
	case "diff":
		return "algorithm renames renamelimit context interhunkcontext colormoved colormovedws mnemonicprefix noprefix relative " +
			"indentheuristic submodule xfuncname wordregex binary wserrorhighlight", true
	case "merge":
		return "ff conflictstyle log renames renamelimit renormalize directoryrenames autostash stat verbosity defaulttoupstream name", true
	case "pull":
		return "ff rebase autostash", true
	case "gc":
		return "auto autodetach autopacklimit pruneexpire reflogexpire reflogexpireunreachable writecommitgraph cruftpacks", true
	case "http":
		return "postbuffer version lowspeedlimit lowspeedtime", true
	case "lfs":
		return "repositoryformatversion access locksverify fetchinclude fetchexclude concurrenttransfers", true
	case "init":
		return "defaultbranch", true
	case "gpg":
		return "format", true
	case "credential":
		return "username usehttppath", true
	case "protocol":
		return "version", true
	case "extensions":
		return "objectformat refstorage worktreeconfig partialclone preciousobjects relativeworktrees", true
	case "trailer":
		return "key where ifexists ifmissing separators", true
	}
	return "", isOneOf(section, "alias url include includeif filter hook pager sequence interactive difftool mergetool guitool browser web man "+
		"help instaweb sendemail imap tar uploadpack receive ssh safe fsmonitor gui svn svn-remote git-p4 cvsexportcommit trace2")
}

const builtinStrategies = "ort recursive resolve octopus ours subtree"

// isHarmless reports whether an agent may add e to the config file at path.
// A submodule's work tree must stay inside project.
func isHarmless(e entry, path, project string) bool {
	section, name := e.section(), e.name()
	switch {
	case isRemoteLocation(e) || section == "submodule" && name == "url":
		return isPlainLocation(e.value)
	case section == "submodule" && name == "update":
		return isOneOf(e.value, "checkout rebase merge none")
	case section == "alias":
		return isPlainAlias(e.value)
	case section == "url":
		return strings.HasPrefix(e.key, "url.https://") || strings.HasPrefix(e.key, "url.ssh://") || strings.HasPrefix(e.key, "url.git@") && strings.Contains(e.key, ":")
	case e.key == "core.worktree":
		workTree := resolveAgainst(filepath.Dir(path), e.value)
		return strings.Contains(path, "/modules/") && confine.Within(workTree, project)
	case e.key == "options.strategy": // in sequencer/opts
		return isOneOf(e.value, builtinStrategies)
	}
	if names, isRestricted := listHarmlessNames(section); isRestricted {
		return isOneOf(name, names)
	}
	// The section has no such variable in git, or belongs to another program.
	return !slices.ContainsFunc(strings.Fields("cmd command program path hook helper exec editor pager tool driver script shell mergeoptions"),
		func(part string) bool { return strings.Contains(name, part) }) && !strings.Contains(e.key, ".path.") && !strings.HasPrefix(e.value, "!")
}

// isRemoteLocation reports whether git may push to the repository that e's value names.
func isRemoteLocation(e entry) bool {
	return e.section() == "remote" && isOneOf(e.name(), "url pushurl pushdefault") || e.section() == "branch" && isOneOf(e.name(), "remote pushremote")
}

// isPlainLocation reports whether git reaches a location without a remote
// helper, and resolves it as localPath does.
func isPlainLocation(location string) bool {
	scheme, rest, isURL := strings.Cut(location, "://")
	if isURL && (!isOneOf(scheme, "http https ssh git git+ssh file") || scheme == "file" && (strings.Contains(rest, "%") || !filepath.IsAbs(rest))) {
		return false
	}
	return !strings.HasPrefix(location, "-") && !strings.HasPrefix(location, "~") && !strings.ContainsFunc(location, unicode.IsControl) &&
		(isURL && !strings.Contains(scheme, ":") || !strings.Contains(location, "::"))
}

// localPath returns the path that a remote's location names, or "" if it is on a host.
func localPath(location string) string {
	if path, isFile := strings.CutPrefix(location, "file://"); isFile {
		return path
	}
	if first, _, _ := strings.Cut(location, "/"); strings.Contains(first, ":") {
		return ""
	}
	return location
}

// isPlainAlias reports whether an alias only abbreviates an everyday command.
func isPlainAlias(value string) bool {
	command, _, _ := strings.Cut(value, " ")
	return isOneOf(command, "add branch checkout commit diff log restore show stash status switch tag") && !strings.Contains(value, "--ou") &&
		!strings.ContainsFunc(value, func(r rune) bool { return r > unicode.MaxASCII || !isKeyByte(byte(r)) && r != ' ' })
}

// sanitizeConfig returns replacement without its changes to the entries of
// current that can run a program, and the keys of those changes. With no keys,
// the result is replacement. path and project are as for isHarmless.
func sanitizeConfig(current, replacement, path, project string) (sanitized string, refusedKeys []string) {
	entries, err := parseConfig(replacement)
	if err != nil {
		return current, []string{err.Error()}
	}
	harmless := func(e entry) bool { return isHarmless(e, path, project) }
	approved, _ := parseConfig(current) // an invalid file approves no entry
	approved = slices.DeleteFunc(approved, harmless)
	var kept strings.Builder
	var missing []entry
	offset := 0
	for _, e := range slices.DeleteFunc(entries, harmless) {
		if i := slices.IndexFunc(approved, func(a entry) bool { return a.key == e.key && a.value == e.value }); i >= 0 {
			missing, approved = append(missing, approved[:i]...), approved[i+1:]
			continue
		}
		refusedKeys = append(refusedKeys, e.key)
		kept.WriteString(replacement[offset:e.start])
		offset = e.end
	}
	sanitized = kept.String() + replacement[offset:]
	for _, e := range append(missing, approved...) {
		// Removing any other entry could enable one that it overrides, or disable a guard.
		if !isOneOf(e.section(), "remote branch submodule") {
			sanitized, refusedKeys = current, append(refusedKeys, e.key)
		}
	}
	slices.Sort(refusedKeys)
	return sanitized, slices.Compact(refusedKeys)
}

// sanitizeTodo returns a rebase's todo list without the exec commands that
// current lacks.
func sanitizeTodo(current, replacement string) string {
	approved := slices.Collect(strings.Lines(current))
	var kept strings.Builder
	for line := range strings.Lines(replacement) {
		if words := strings.Fields(line); len(words) == 0 || !isOneOf(words[0], "exec x") || slices.Contains(approved, line) {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

// isHookName reports whether git runs a file with this name, or a hook manager
// does, as with "pre-commit.legacy" and "pre-commit.d".
func isHookName(name string) bool {
	base, _, _ := strings.Cut(strings.ToLower(name), ".")
	return !strings.HasSuffix(name, ".sample") && (strings.HasPrefix(base, "pre-") || strings.HasPrefix(base, "post-") || strings.HasPrefix(base, "p4-") ||
		isOneOf(base, "applypatch-msg prepare-commit-msg commit-msg update proc-receive reference-transaction push-to-checkout sendemail-validate fsmonitor-watchman"))
}
