package permission

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/harness/harness/core"
)

const project, homeDirectory = "/nonexistent/project", "/nonexistent/home"

var workspace = Workspace{Directory: "/nonexistent/fork", Files: fstest.MapFS{
	".env": {}, "sub/.env": {}, "sample.env": {}, "secrets/key": {}, "src/a.go": {}, "go.sum": {}, "node_modules/x/.env": {},
	"link":       {Mode: fs.ModeSymlink, Data: []byte(".env")},
	"src/escape": {Mode: fs.ModeSymlink, Data: []byte("../go.sum")},
	"loop":       {Mode: fs.ModeSymlink, Data: []byte("loop")},
}}

func newPolicy(decision Decision, texts ...string) *Policy {
	var rules []Rule
	for _, text := range texts {
		rules = append(rules, Rule{Decision: decision, Text: text})
	}
	return NewPolicy(rules, project, homeDirectory)
}

// matchCall matches call, which is a command, or a tool's name and its JSON arguments.
func matchCall(p *Policy, call string) core.RuleMatches {
	if name, arguments, ok := strings.Cut(call, ` {"`); ok && !strings.Contains(name, " ") {
		return p.Match(workspace, name, jsontext.Value(`{"`+arguments))
	}
	return matchCommand(p, call)
}

func matchCommand(p *Policy, command string) core.RuleMatches {
	arguments, _ := json.Marshal(map[string]string{"command": command})
	return p.Match(workspace, "bash", arguments)
}

type matchCase struct {
	rules               []string
	matching, unmatched []string
}

func checkMatches(t *testing.T, decision Decision, isMatch func(core.RuleMatches) bool, cases []matchCase) {
	t.Helper()
	for _, c := range cases {
		policy := newPolicy(decision, c.rules...)
		for index, call := range slices.Concat(c.matching, c.unmatched) {
			if expected := index < len(c.matching); isMatch(matchCall(policy, call)) != expected {
				t.Errorf("%s %q, call %q: expected a match: %t", decision, c.rules, call, expected)
			}
		}
	}
}

func TestDenyRulesMatchAnyPartOfACall(t *testing.T) {
	checkMatches(t, Deny, func(m core.RuleMatches) bool { return m.Deny != "" }, []matchCase{
		{[]string{"Bash(git push:*)"}, []string{
			"git push", "a && git push x", "echo $(git push)", "f() { git push; }", `g\it 'push'`, "A=1 timeout -s KILL 5 git push", "sudo -u me git push",
			"/usr/bin/git -C x push", `sh -ec "eval 'git push'"`, "C='git push'; $C", "git push; fi", "cat <<E\n`git push`\nE", "find -exec git push ;",
			`bash {"cmd": "git push", "outside": true}`, strings.Repeat("(", maxScriptBytes) + "git push",
		}, []string{"git pushall", "echo git push", "git commit -m 'git push'", "cat <<'E'\ngit push\nE", "command -v git push", "timeout 5 echo git push", "# git push"}},
		{[]string{"Bash(git * main)"}, []string{"git merge main"}, []string{"git status && echo main"}},
		{[]string{"Bash(cat * | sh)"}, []string{"true; cat x | sh"}, []string{"cat x"}},
		{[]string{"Outside"}, []string{`bash {"command": "ls", "outside": true}`}, []string{"ls"}},
		{[]string{"Bash(dangerouslyDisableSandbox:true)"}, []string{`bash {"command": "ls", "outside": "true"}`}, []string{"ls"}},
		{[]string{"Read(./.env)"}, []string{
			`read {"path": "sub/.ENV"}`, `read {"path": "link"}`, `read {"path": "/nonexistent/fork/.env"}`, `write {"path": "new/.env", "content": ""}`,
			`fs {"command": "cat .env"}`, "cat < link", "cd sub; grep x .en*", "git show HEAD:.env",
		}, []string{`read {"path": "loop"}`, `read {"path": "../.env"}`, "echo .env >> .gitignore", "grep .env src/a.go", "cat *.go"}},
		{[]string{"Read(*.env)", "Read(!sample.env)"}, []string{"cat prod.env"}, []string{"cat sample.env"}},
		{[]string{"Read(secrets/**)", "Read(!secrets/public/**)"}, []string{"cat a/secrets/public/x", "ls secrets"}, []string{"cat secrets.go"}},
		{[]string{"Read(~/.aws/**)", "Read(!.aws)", "Read(../other)"}, []string{"cat ~/.aws/x", `cat "$HOME/.aws/x"`, "cat ../other/x"}, []string{"cat '~/.aws/x'"}},
		{[]string{"Edit(/go.sum)"}, []string{"echo >> go.sum", "sed -i s/a/b/ go.sum", `write {"path": "src/escape", "content": ""}`, `fs {"command": "checkout agents/a -- go.sum"}`},
			[]string{"cat go.sum", "echo > sub/go.sum", "cp go.sum x"}},
		{[]string{"mcp__db"}, []string{`mcp__db__query {"a": 1}`}, []string{`mcp__dba__query {"a": 1}`}},
		{[]string{"mcp__git__open(repo:acme*)"}, []string{`mcp__git__open {"Repo": ["x", "ACME/y"]}`, `mcp__git__open {"repo": {}}`}, []string{`mcp__git__open {"repo": "x"}`}},
		{[]string{"Agent(model:opus)", "Agent(Explore)"}, []string{`spawn {"task": "x", "model": "opus"}`}, []string{`spawn {"task": "x"}`}},
		{[]string{"Task"}, []string{`spawn {"task": "x"}`}, []string{"ls"}},
	})
}

func TestAllowRulesMustCoverEveryPartOfACall(t *testing.T) {
	checkMatches(t, Allow, func(m core.RuleMatches) bool { return m.Allow }, []matchCase{
		{[]string{"Bash(go *)", "Bash(echo *)", "Bash(find *)", "Edit(out/**)"}, []string{
			"go", "go vet && go test ./... 2>&1 | echo x", "CI=1 timeout 30 nice go test", "go test > out/log 2>/dev/null", "echo $(go env) $HOME", "find . -name x",
		}, []string{
			"gofmt", "go test; rm x", "go test $(rm x)", "PATH=. go test", "PATH=.; go test", "export PATH=.; go test", "for PATH in .; do go test; done", "go() { :; }; go test",
			"go test > log", "go test > $X", "go test > /dev/tcp/localhost/1", "go test < /dev/tcp/localhost/1", "xargs -I x go x", "./go test", "sudo go test", "echo ${X@P}", "echo $((X))",
			"find . -delete", "timeout 5 find . $X", "go test &&", "# nothing", `bash {"command": "go test", "outside": true}`,
		}},
		{[]string{"Bash"}, []string{"anything; at all"}, []string{`bash {"command": "ls", "outside": true}`}},
		{[]string{"Outside(gh *)"}, []string{`bash {"command": "gh pr view", "outside": true}`}, []string{`bash {"command": "gh pr view; id", "outside": true}`}},
		{[]string{"Edit(src/**)"}, []string{`write {"path": "src/b.go", "content": ""}`},
			[]string{`write {"path": "x/src/b.go", "content": ""}`, `write {"path": "src/escape", "content": ""}`, `write {"path": "SRC/b.go", "content": ""}`}},
		{[]string{"*", "mcp__*", "mcp__db__get_*"}, []string{`mcp__db__get_row {"a": 1}`}, []string{`mcp__db__drop {"a": 1}`, "ls"}},
	})
}

func TestNestedSubstitutionsAreAnalyzedInLinearSpace(t *testing.T) {
	const depth = 10_000
	source := strings.Repeat("a $(", depth) + "git push" + strings.Repeat(")", depth)
	s := parseScript(source, homeDirectory)
	spellings := s.listSpellings(s.listInvocations(0))
	if size := len(strings.Join(spellings, "")); size > 4*maxCopiedBytes || !slices.Contains(spellings, "git push") {
		t.Errorf("%d bytes of spellings for %d of source, or the innermost command is missing", size, len(source))
	}
}

func TestSuggestedRulesAreTheNarrowest(t *testing.T) {
	for call, expected := range map[string]string{
		"go vet && rm *.o && rm *.o": `Bash(rm \*.o)`,
		"make; make test":            "Bash(make)\nBash(make test)",
		"make > log":                 "Bash(make > log)",
		"cat <<E > x\nE":             "",
		`bash {"command": "cd x && git push", "outside": true}`: "Outside(cd x && git push)",
		`write {"path": "./a[1].go", "content": ""}`:            `Edit(/a\[1\].go)`,
		`write {"path": "link", "content": ""}`:                 "",
		`mcp__db__query {"a": 1}`:                               "mcp__db__query",
	} {
		suggested := matchCall(newPolicy(Allow, "Bash(go *)"), call).Suggested
		if suggested != expected {
			t.Errorf("call %q: suggested %q, expected %q", call, suggested, expected)
		}
		if rules := append(strings.Split(suggested, "\n"), "Bash(go *)"); suggested != "" && !matchCall(newPolicy(Allow, rules...), call).Allow {
			t.Errorf("call %q: %q does not allow it", call, suggested)
		}
	}
}

func TestDenyRulesExpandToPaths(t *testing.T) {
	policy := newPolicy(Deny, "Read(*.env)", "Read(!sample.env)", "Read(secrets/**)", "Read(~/.aws/**)", "Edit(/go.sum)", "Edit(/src/*.go)", "Read(//**/id)")
	expected := DeniedPaths{
		Read:  []string{homeDirectory + "/.aws", project + "/.env", project + "/id", project + "/secrets", project + "/sub/.env"},
		Write: []string{project + "/go.sum", project + "/src/a.go"},
	}
	if diff := cmp.Diff(expected, policy.ListDeniedPaths(workspace)); diff != "" {
		t.Error(diff)
	}
	if rules := policy.ListUnexpandedRules(); len(rules) != 1 || rules[0].Text != "Read(//**/id)" {
		t.Errorf("unexpanded rules: %v", rules)
	}
}

func TestRulesThatCannotMatchAreReported(t *testing.T) {
	for text, isUnsupported := range map[string]bool{
		"WebFetch(domain:example.com)": true, "Write(docs/**)": true, "Grep(x)": true, "Bash(command:rm *)": true, "Bsh": true,
		"Bash(rm": false, "": false, "Stop Task": false, "Read([)": false,
	} {
		if err := (Rule{Decision: Deny, Text: text}).Check(); err == nil || errors.Is(err, ErrUnsupported) != isUnsupported {
			t.Errorf("rule %q: error %v", text, err)
		}
	}
}

func TestPathPatternsAgreeWithGit(t *testing.T) {
	paths := []string{"a", "a.c", "x/a", "x/a.c", "x/y/a.c", "x/y/z/a", "y/x/a", "b{c}", "ab", ".a", "x/b/c"}
	directory := t.TempDir()
	runGit := func(stdin string, args ...string) string {
		cmd := exec.Command("git", args...)
		cmd.Dir, cmd.Stdin, cmd.Env = directory, strings.NewReader(stdin), []string{"GIT_CONFIG_NOSYSTEM=1"}
		output, _ := cmd.Output() // check-ignore exits with 1 if nothing matches
		return string(output)
	}
	runGit("", "init", "-q")
	for _, pattern := range []string{"a", "*.c", "/a", "x/a", "x/*", "x/**/a", "**/y/*.c", "?b", "[ab]", "b{c}", "*", "/x/**", "y"} {
		if err := os.WriteFile(directory+"/.gitignore", []byte(pattern), 0o600); err != nil {
			t.Fatal(err)
		}
		expected := strings.Fields(runGit(strings.Join(paths, "\n"), "check-ignore", "--stdin"))
		policy := newPolicy(Deny, "Read("+strings.Replace("./"+pattern, ".//", "/", 1)+")")
		denied := slices.DeleteFunc(slices.Clone(paths), func(name string) bool { return policy.FindReadDenial(workspace, name) == nil })
		if len(expected) == 0 || !slices.Equal(denied, expected) {
			t.Errorf("pattern %q denies %q, and git ignores %q", pattern, denied, expected)
		}
	}
}

// FuzzWildcard compares a wildcard with the equivalent regular expression.
func FuzzWildcard(f *testing.F) {
	f.Add("git * main", "git merge main")
	f.Add("a*a*a", "aa")
	f.Add(`\*\\*`, `*\x`)
	f.Fuzz(func(t *testing.T, pattern, text string) {
		if !utf8.ValidString(pattern) || !utf8.ValidString(text) {
			return
		}
		expression := regexp.MustCompile(`(?s)\\[*()\\]|.`).ReplaceAllStringFunc(pattern, func(token string) string {
			if token == "*" {
				return ".*"
			} else if len(token) == 2 && token[0] == '\\' {
				token = token[1:]
			}
			return regexp.QuoteMeta(token)
		})
		expected, err := regexp.MatchString(`(?s)^`+expression+`$`, text)
		if err == nil && parseWildcard(pattern).match(text) != expected {
			t.Errorf("pattern %q, text %q: expected a match: %t", pattern, text, expected)
		}
	})
}

// FuzzCommand requires that the rules suggested for a command allow it and no
// longer command, and that a denied command which precedes it is found.
func FuzzCommand(f *testing.F) {
	for _, command := range []string{"go test ./...", "a | b && c $(d) > e", `echo "\$x" 'a:*' \\`, "x=1; $x", "if", "git", "git -C", "cd; sudo -u", "echo a:", "0&0\f"} {
		f.Add(command)
	}
	f.Fuzz(func(t *testing.T, command string) {
		if !utf8.ValidString(command) || strings.ContainsRune(command, 0) {
			return
		}
		if matchCommand(newPolicy(Deny, "Bash(forbidden *)", "Read(.env)"), "forbidden x\n"+command).Deny == "" {
			t.Errorf("%q hides the command before it", command)
		}
		if suggested := matchCommand(newPolicy(Allow), command).Suggested; suggested != "" {
			policy := newPolicy(Allow, strings.Split(suggested, "\n")...)
			if !matchCommand(policy, command).Allow || !strings.Contains(command, "other") && matchCommand(policy, "other\n"+command).Allow {
				t.Errorf("the rules %q do not allow exactly %q", suggested, command)
			}
		}
	})
}
