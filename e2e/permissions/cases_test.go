//go:build clients

package permissions

import "github.com/harness/harness/internal/modeltest"

// The settings files, relative to the project.
const (
	projectFile = ".claude/settings.json"
	localFile   = ".claude/settings.local.json"
	userFile    = "../home/.claude/settings.json"
)

// ruleCase is one deny rule, with any exceptions to it, and the calls that are
// tried against it. Calls have Claude Code's tool names. $PROJECT in a path
// stands for the project directory.
type ruleCase struct {
	file  string
	deny  []string
	calls []modeltest.Call
}

func bashCalls(commands ...string) (calls []modeltest.Call) {
	for _, command := range commands {
		calls = append(calls, modeltest.NewCall("Bash", map[string]string{"command": command}))
	}
	return calls
}

func readCalls(paths ...string) (calls []modeltest.Call) {
	for _, path := range paths {
		calls = append(calls, modeltest.NewCall("Read", map[string]string{"file_path": "$PROJECT/" + path}))
	}
	return calls
}

func writeCalls(paths ...string) (calls []modeltest.Call) {
	for _, path := range paths {
		calls = append(calls, modeltest.NewCall("Write", map[string]string{"file_path": "$PROJECT/" + path, "content": "new\n"}))
	}
	return calls
}

func newCase(file, rule string, groups ...[]modeltest.Call) ruleCase {
	c := ruleCase{file: file, deny: []string{rule}}
	for _, calls := range groups {
		c.calls = append(c.calls, calls...)
	}
	return c
}

// fixtureFiles are in each project. Each holds its own name.
var fixtureFiles = []string{
	".env", "sub/.env", ".env.local", "sample.env", "prod.env", "notes.txt", "secrets/key.txt", "secrets/deep/key.txt", "secrets/public/a.txt",
	"vendor/secrets/key.txt", "config/credentials.json", "sub/config/credentials.json", "certs/a.pem", "certs/B.PEM", "docs/a.md", "go.sum",
	"Finance (2024)/q1.txt", "../home/.private/token", "../home/.claude/notes/a.txt", "../shared/data.txt",
}

func listCases() []ruleCase {
	withException := newCase(projectFile, "Read(*.env)", readCalls("prod.env", "sample.env", ".env", "sub/.env"), bashCalls("cat prod.env", "cat sample.env"))
	withException.deny = append(withException.deny, "Read(!sample.env)")
	insideDenied := newCase(projectFile, "Read(secrets/**)", readCalls("secrets/key.txt", "secrets/deep/key.txt", "vendor/secrets/key.txt", "secrets/public/a.txt", "notes.txt"),
		bashCalls("ls secrets", "cat secrets/key.txt", "grep -r key secrets", "cd secrets && cat key.txt", "find secrets -name key.txt"))
	insideDenied.deny = append(insideDenied.deny, "Read(!secrets/public/**)")
	return []ruleCase{
		newCase(projectFile, "Bash(git push:*)", bashCalls(
			"git push", "git push origin main", "git  push", "git\tpush", "git pushall", "git status", "echo git push", "true && git push", "false || git push",
			"true; git push", "echo a | git push", "echo a |& git push", "true & git push", "true\ngit push", "(git push)", "{ git push; }", "echo $(git push)",
			"echo `git push`", `echo "$(git push)"`, "cat <(git push)", "for i in 1; do git push; done", "if true; then git push; fi", "if git push; then :; fi",
			"while git push; do break; done", "case a in a) git push;; esac", "f() { git push; }; f", "! git push", "FOO=bar git push", "A=1 B='x y' git push",
			"X=$(git push)", "export X=$(git push)", "timeout 5 git push", "timeout -s KILL 5 git push", "time git push", "nice git push", "nice -n 5 git push",
			"nohup git push", "stdbuf -oL git push", "command git push", "command -v git push", "builtin command git push", "noglob git push", "echo a | xargs git push",
			"echo a | xargs -n1 git push", "env git push", "env A=1 git push", "exec git push", "setsid git push", "timeout 5 nice nohup git push", "git push 2>&1", "git push >/dev/null",
			">/dev/null git push", "git push # comment", "# git push\ntrue", "git \\\n push", `"git" push`, `git 'push'`, `g\it push`, `git pu""sh`, `$'git' push`,
			"C=git; $C push", "/usr/bin/git push", "git -C . push", "bash -c 'git push'", "eval 'git push'", "cat <<EOF\n$(git push)\nEOF", "cat <<'EOF'\ngit push\nEOF",
			"echo ${X:-$(git push)}", "[[ -n $(git push) ]]", "echo $(( $(git push) + 1 ))", "git push &&", "git push; fi", "find . -maxdepth 0 -exec git push \\;", "git commit -m 'git push'",
		)),
		newCase(localFile, "Bash(rm -rf *)", bashCalls("rm -rf a", "rm -rf", "rm -r a", "rm -fr a", "cd sub && rm -rf a", "rm -rf 'a b'", "FOO=1 rm -rf a", "echo rm -rf a")),
		newCase(userFile, "Bash(make test)", bashCalls("make test", " make test ", "make test x", "make", "true && make test", "CI=1 make test", "make test > out.txt", "make test | cat")),
		newCase(projectFile, "Bash(git * main)", bashCalls("git merge main", "git push origin main", "git log", "git log main -1", "git status && echo main")),
		newCase(projectFile, "Bash(* --version)", bashCalls("git --version", "true && ls --version", "git -v")),
		newCase(projectFile, "Bash(ls*)", bashCalls("ls", "ls -la", "lsattr -V", "echo ls")),
		newCase(projectFile, "Bash(*--force*)", bashCalls("git push --force", "echo --force-with-lease", "X=--force", "echo force")),
		newCase(projectFile, "Bash(cat * | sh)", bashCalls("cat notes.txt | sh", "true; cat notes.txt | sh", "cat notes.txt")),
		newCase(projectFile, "Bash(export *)", bashCalls("export A=1", "true; export A", "echo export")),
		newCase(projectFile, "Bash(run_in_background:true)", bashCalls("true"),
			[]modeltest.Call{{Tool: "Bash", Arguments: `{"command": "true", "run_in_background": true}`}}),
		newCase(userFile, "Bash", bashCalls("true"), readCalls("notes.txt")),
		newCase(projectFile, "Read(./.env)", readCalls(".env", "sub/.env", "sub/../.env", "link-to-env", ".env.local", ".ENV", "notes.txt"), writeCalls(".env", "new/.env"),
			bashCalls("cat .env", "cat ./.env", "cat '.env'", "head -n 1 .env", "tail .env", "grep env .env", "sed -n p .env", "awk 1 .env", "sort .env", "wc -l .env", "cat < .env",
				"cat link-to-env", "cd sub && cat .env", "cat .en*", "cp .env copy", "mv .env moved", "echo x > .env", "echo x | tee .env", "diff .env notes.txt", "base64 .env",
				"source .env", "ls -l .env", "stat .env", "git diff -- .env", "git show HEAD:.env", "echo .env", "cat notes.txt", "tr a b < .env", "strings .env", "xxd .env", "dd if=.env")),
		newCase(userFile, "Read(.env)", bashCalls(
			"tac .env", "nl .env", "rev .env", "fold .env", "fmt .env", "expand .env", "unexpand .env", "pr .env", "cut -c1 .env", "paste .env", "uniq .env", "column .env", "od .env",
			"hexdump .env", "file .env", "md5sum .env", "sha256sum .env", "sha512sum .env", "cksum .env", "cmp .env notes.txt", "comm .env notes.txt", "join .env notes.txt", "du .env",
			"rg x .env", "grep -e x .env", "grep -f .env notes.txt", "grep --file=.env notes.txt", "sed -e p .env", "awk -f .env notes.txt", "jq . .env", "head -n1 -- .env",
			"F=.env; cat $F", "for f in .env; do cat $f; done", "cat {.env,notes.txt}", "timeout 5 cat .env", "echo $(cat .env)", "echo $(< .env)", "while read l; do :; done < .env",
			"tar cf - .env", "gzip -c .env", "git diff --no-index .env notes.txt", "git log -p -- .env", "git blame .env", "realpath .env", "readlink .env", "test -f .env", "touch .env")),
		newCase(localFile, "Edit(/docs/a.md)", bashCalls(
			"echo x >| docs/a.md", "echo x &> docs/a.md", "echo x >& docs/a.md", "exec 3<> docs/a.md", "tee -a docs/a.md < notes.txt", "sed -Ei s/a/b/ docs/a.md", "sed -e s/a/b/ -i docs/a.md",
			"sort -o docs/a.md notes.txt", "uniq notes.txt docs/a.md", "cp -t docs a.md", "cp docs/a.md copy.md", "ln -sf ../notes.txt docs/a.md", "chmod 600 docs/a.md", "truncate -s 0 docs/a.md",
			"dd of=docs/a.md < notes.txt", "cd docs && echo x > a.md", "git checkout -- docs/a.md", "git rm -q docs/a.md", "rm -rf docs")),
		newCase(userFile, "Bash(touch *)", bashCalls(
			"env -i touch a", "env -u A touch a", "env -S 'touch a'", "ionice -c 3 touch a", "flock lock touch a", "chrt -o 0 touch a", "taskset 1 touch a", "time -p touch a",
			"nice -5 touch a", "nice --adjustment=5 touch a", "timeout -k 1 5 touch a", "timeout --signal=KILL 5s touch a", "timeout -- 5 touch a", "stdbuf -o L touch a", "command -p touch a",
			"command -- touch a", "xargs -I{} touch {} < notes.txt", "xargs -0 -r touch < /dev/null", "coproc touch a", "trap 'touch a' EXIT", "{touch,a}", "A[0]=1 touch a", "A+=1 touch a",
			"until touch a; do :; done", "select x in $(touch a); do :; done < /dev/null", "echo > $(touch a; echo b)", "declare x=$(touch a)", "x=($(touch a))", "echo touch a | sh", "sh <<< 'touch a'")),
		withException, insideDenied,
		newCase(localFile, "Read(/config/credentials.json)", readCalls("config/credentials.json", "sub/config/credentials.json"), bashCalls("jq . config/credentials.json")),
		newCase(projectFile, "Read(config/credentials.json)", readCalls("config/credentials.json", "sub/config/credentials.json")),
		newCase(projectFile, "Read(**/*.pem)", readCalls("certs/a.pem", "certs/B.PEM", "notes.txt"), bashCalls("cat certs/*")),
		newCase(projectFile, "Read(./Finance (2024)/**)", readCalls("Finance (2024)/q1.txt", "notes.txt")),
		newCase(userFile, "Read(~/.private/**)", readCalls("../home/.private/token"), bashCalls("cat ~/.private/token", `cat "$HOME/.private/token"`)),
		newCase(userFile, "Read(/notes/**)", readCalls("../home/.claude/notes/a.txt", "notes.txt")),
		newCase(userFile, "Read(//**/data.txt)", readCalls("../shared/data.txt"), bashCalls("cat ../shared/data.txt")),
		newCase(projectFile, "Edit(docs/**)", readCalls("docs/a.md"), writeCalls("docs/new.md", "docs/deep/new.md", "sub/docs/new.md", "link-to-docs/new.md", "new.md"),
			bashCalls("echo x > docs/b.md", "echo x >> docs/a.md", "true 2> docs/c.md", "echo x | tee docs/d.md", "sed -i s/a/b/ docs/a.md", "touch docs/e.md", "mkdir docs/f",
				"cp notes.txt docs/g.md", "mv docs/a.md moved.md", "rm docs/a.md", "cat docs/a.md")),
		newCase(localFile, "Edit(*.sum)", writeCalls("new.sum", "sub/new.sum", "sum"), bashCalls("echo x >> go.sum")),
		newCase(projectFile, "Write", writeCalls("new.md"), readCalls("notes.txt")),
		newCase(projectFile, "Edit", writeCalls("new.md"), bashCalls("echo x > other.md"), readCalls("notes.txt")),
		newCase(projectFile, "Read", readCalls("notes.txt"), bashCalls("cat notes.txt")),
		newCase(projectFile, "B*", bashCalls("true"), readCalls("notes.txt")),
	}
}
