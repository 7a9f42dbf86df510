package gitguard

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func runGit(directory, stdin string, args ...string) (string, error) {
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Stdin = directory, strings.NewReader(stdin)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + directory, "GIT_CONFIG_NOSYSTEM=1"}
	output, err := cmd.Output()
	return string(output), err
}

// normalizeSpaces hides that git before 2.45 reads unquoted whitespace as spaces.
var normalizeSpaces = strings.NewReplacer("\t", " ", "\r", " ").Replace

// FuzzParseConfig has git as its oracle, and checks that sanitizing leaves no
// entry that sanitizing would refuse.
func FuzzParseConfig(f *testing.F) {
	for _, seed := range []string{
		"[core]\n\tbare = false\n\tPager=less # c\n", "\xef\xbb\xbf[a \"B\\\"c\"] k\r\n[x.Y]k = \" a;b\" c\\\n d\\t\n", "k=1\n[core] fsmonitor = x\\",
		"[a]\nk = \"open\n", "[a b]\n", "[]\n", "[ \"x\"]k=\n", "[a]\n1k=2\n", "[a]\nk=\\q", "[user]name=a\\\n[core]pager=b\n[core]editor=c;d", "[a\r\n",
	} {
		f.Add(seed)
	}
	directory := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		entries, err := parseConfig(text)
		if strings.Contains(text, "\x00") {
			if err == nil {
				t.Fatal("a NUL byte was accepted")
			}
			return
		}
		file := filepath.Join(t.TempDir(), "config")
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		listing, gitErr := runGit(directory, "", "config", "--file", file, "--list", "-z")
		if (err == nil) != (gitErr == nil) {
			t.Fatalf("parseConfig returned %v, and git %v", err, gitErr)
		}
		var actual, expected []string
		for _, e := range entries {
			actual = append(actual, e.key+"="+normalizeSpaces(e.value))
		}
		for record := range strings.SplitSeq(listing, "\x00") {
			if key, value, _ := strings.Cut(record, "\n"); record != "" && gitErr == nil {
				expected = append(expected, key+"="+normalizeSpaces(value))
			}
		}
		if !slices.Equal(actual, expected) {
			t.Fatalf("got %q, and git %q", actual, expected)
		}
		sanitized, _ := sanitizeConfig("", text, "/p/.git/config", "/p")
		if _, keys := sanitizeConfig("", sanitized, "/p/.git/config", "/p"); len(keys) > 0 {
			t.Fatalf("%q still sets %q", sanitized, keys)
		}
	})
}

// FuzzParseIndex has git write an index with the given paths, and also parses
// the input itself, which must not panic.
func FuzzParseIndex(f *testing.F) {
	for version := range uint8(6) {
		f.Add("a\nab/c\nab/d e\n"+strings.Repeat("long/", 900)+"x\nz", version)
	}
	f.Add("DIRC\x00\x00\x00\x04\xff\xff\xff\xff"+strings.Repeat("\x7f", 70), uint8(0))
	f.Fuzz(func(t *testing.T, paths string, variant uint8) {
		_, _ = parseIndex(paths, 20)
		directory, format, hashSize := t.TempDir(), "sha1", 20
		if variant%6 >= 3 {
			format, hashSize = "sha256", 32
		}
		var input strings.Builder
		for i, path := range strings.Split(paths, "\n") {
			fmt.Fprintf(&input, "%s %s\t%s\x00", []string{"100644", "160000", "120000"}[i%3], strings.Repeat("11", hashSize), path)
		}
		if _, err := runGit(directory, "", "init", "-q", "--template=", "--object-format="+format); err != nil {
			t.Fatal(err)
		}
		if _, err := runGit(directory, input.String(), "update-index", fmt.Sprint("--index-version=", 2+variant%3), "-z", "--index-info"); err != nil {
			return // git rejects these paths
		}
		_, _ = runGit(directory, "", "update-index", []string{"--assume-unchanged", "--skip-worktree"}[min(variant%3, 1)], "a") // "a" may be absent
		listing, _ := runGit(directory, "", "ls-files", "--stage", "-v", "-z")
		var expected []indexEntry
		for record := range strings.SplitSeq(listing, "\x00") {
			if fields, path, found := strings.Cut(record, "\t"); found {
				expected = append(expected, indexEntry{path: path, isGitlink: strings.Contains(fields, " 160000 "), isUnchecked: fields[0] != 'H'})
			}
		}
		data, _ := os.ReadFile(filepath.Join(directory, ".git/index")) // absent if there is no entry
		if actual, err := parseIndex(string(data), hashSize); !slices.Equal(actual, expected) {
			t.Fatalf("got %+v and %v, expected %+v", actual, err, expected)
		}
	})
}

func TestOnlyKeysThatCannotRunAProgramAreHarmless(t *testing.T) {
	for expected, assignments := range map[bool][]string{
		true: {
			"user.email=a@b", "branch.a.b.merge=refs/heads/x", "remote.o.url=git@host:a/b", "remote.o.url=https://[::1]/a", "remote.o.url=../x",
			"submodule.s.update=rebase", "pull.rebase=true", "core.sparsecheckout=true", "alias.co=checkout -b", "custom.key=1", "core.worktree=../../../s",
			"url.https://host/.insteadof=git@host:",
		},
		false: {
			"core.fsmonitor=x", "core.hookspath=x", "core.sshcommand=x", "core.future=x", "core.worktree=/home", "alias.x=!y", "alias.x=rebase -x y",
			"alias.x=-c core.pager=y log", "filter.f.clean=x", "diff.d.textconv=x", "merge.m.driver=x", "credential.helper=x", "gpg.program=x",
			"include.path=x", "includeif.gitdir:/.path=x", "remote.o.url=ext::x", "remote.o.url=x://y", "remote.o.uploadpack=x", "hook.h.command=x",
			"submodule.s.update=!x", "protocol.ext.allow=always", "url../x.insteadof=https://", "pager.log=x", "lfs.customtransfer.t.path=x",
			"gitflow.path.hooks=x", "branch.b.mergeoptions=-sx", "init.templatedir=x", "remote.o.url=file://%2e/x", "options.strategy=x/y",
		},
	} {
		for _, assignment := range assignments {
			key, value, _ := strings.Cut(assignment, "=")
			if isHarmless(entry{key: key, value: value}, "/p/.git/modules/s/config", "/p") != expected {
				t.Errorf("isHarmless(%s) is %v", assignment, !expected)
			}
		}
	}
}

func TestSanitizingKeepsHarmlessChangesAndTheUsersEntries(t *testing.T) {
	const current = "[core]\npager = less\n[remote \"o\"]\nproxy = p\n"
	for replacement, expected := range map[string]string{
		current + "[user]\nname = a\n":                     current + "[user]\nname = a\n",
		current + "[core]\neditor = x\n[user]\nname = a\n": current + "[core]\n\n[user]\nname = a\n",
		"[core]\npager = less\n":                           "[core]\npager = less\n",
		"[core]\npager = other\n[user]\nname = a\n":        current,
		"[user]\nname = a\n":                               current,
		current + "[core\n":                                current,
	} {
		if actual, keys := sanitizeConfig(current, replacement, "/p/.git/config", "/p"); actual != expected || (len(keys) == 0) != (actual == replacement) {
			t.Errorf("%q gives %q and the keys %q, expected %q", replacement, actual, keys, expected)
		}
	}
}
