package cli

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// findStdinOrigin examines the ancestors whose stdin is the file that info describes.
func findStdinOrigin(info fs.FileInfo) stdinOrigin {
	origin := stdinRedirected
	for pid := os.Getppid(); pid > 0; pid = readParentPID(pid) {
		dir := fmt.Sprintf("/proc/%d", pid)
		if other, err := os.Stat(dir + "/fd/0"); err != nil || !os.SameFile(info, other) {
			break
		}
		if isShell(dir) && mayReadStdin(dir) {
			return stdinContested
		}
		origin = stdinInherited
	}
	return origin
}

// readParentPID returns the parent of process pid, or 0 if it is unknown.
func readParentPID(pid int) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "\nPPid:\t")
	number, _, _ := strings.Cut(rest, "\n")
	parent, _ := strconv.Atoi(number)
	return parent
}

func isShell(procDir string) bool {
	program, _ := os.Readlink(procDir + "/exe")
	name := filepath.Base(strings.TrimSuffix(program, " (deleted)"))
	return slices.Contains([]string{"sh", "bash", "dash", "ash", "busybox", "zsh", "ksh", "ksh93", "mksh", "fish"}, name)
}

// mayReadStdin reports whether the shell at procDir runs a program with a read
// command, or one that cannot be seen, as when it is interactive or reads it from stdin.
func mayReadStdin(procDir string) bool {
	cmdline, _ := os.ReadFile(procDir + "/cmdline")
	args := strings.Split(strings.TrimSuffix(string(cmdline), "\x00"), "\x00")[1:]
	operand := slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") })
	if operand < 0 {
		return true
	}
	if slices.ContainsFunc(args[:operand], func(flag string) bool { return !strings.HasPrefix(flag, "--") && strings.Contains(flag, "c") }) {
		return hasReadCommand(strings.Join(args[operand:], "\n"))
	}
	script := args[operand]
	if !filepath.IsAbs(script) {
		script = procDir + "/cwd/" + script
	}
	// After a cd the path is stale. bash keeps its script on descriptor 255, and dash on 10.
	for _, path := range []string{procDir + "/fd/255", script, procDir + "/fd/10"} {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() <= 1<<20 {
			source, err := os.ReadFile(path)
			return err != nil || hasReadCommand(string(source))
		}
	}
	return true
}

// hasReadCommand reports whether the word read begins a command in source.
func hasReadCommand(source string) bool {
	const pattern = `(?m)(^|[;&|({!]|\b(while|until|if|then|do))\s*(\w+=('[^']*'|"[^"]*"|\S)*\s+)*read(\s|;|$)`
	matched, _ := regexp.MatchString(pattern, source) // the pattern is valid
	return matched
}
