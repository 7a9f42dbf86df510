//go:build realtools && linux

package realtools

// toolCase is a script that must print expected outside the sandbox, and the
// same inside it.
type toolCase struct {
	name, script, expected string
	// landlockRemedy, if set, says that the kernel cannot allow the script under
	// Landlock alone. The result must then name the sandbox and this remedy.
	landlockRemedy string
}

const (
	chromium = `chromium --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
		--disable-component-update --disable-sync --user-data-dir="$(mktemp -d)" --dump-dom "file://$PWD/page.html" `
	postgres = `export PATH="$(ls -d /usr/lib/postgresql/*/bin | tail -1):$PATH" PGDATA="$TMPDIR/data" PGPORT=54329
		[ -d "$PGDATA" ] || initdb --no-sync -A trust >/dev/null
		pg_ctl -s -l "$TMPDIR/log" -o "-k $PGHOST -h '' -F" start || { cat "$TMPDIR/log" >&2; exit 1; }
		psql -At -d postgres -c "select 'postgres ran'"; pg_ctl -s -m immediate stop`
	// installHook runs outside the sandbox. The hook writes to $HOOK_OUTPUT.
	installHook = `printf '#!/bin/sh\necho hook ran >"$HOOK_OUTPUT" && cat "$HOOK_OUTPUT" && rm "$HOOK_OUTPUT"\n' >.git/hooks/pre-commit
		chmod +x .git/hooks/pre-commit`
)

// prepareTools runs outside the sandbox, in a project that holds project.txtar.
const prepareTools = `git init -q -b main; ln -s "$PWD/page.html" absolute-link; git add .; git commit -qm first
	cp -a "$NODE_MODULES" node_modules
	python3 -m venv --without-pip --system-site-packages .venv
	(cd python; ../.venv/bin/python setup.py -q develop)
	` + installHook

var toolCases = []toolCase{
	{name: "go", expected: "go built\nok\n", script: `cd go; go build -o out .; ./out 2>&1; go test -vet=off | tail -1 | cut -c1-2`},
	{name: "go cache is warm", expected: "0\n", script: `cd go; go build -x -o /dev/null fmt 2>&1 | { grep -c '/compile ' || true; }`},
	{name: "npm and tsx", expected: "tsx ran\n", script: `npm install --silent --offline --no-audit --install-links ./local; npm test --silent`},
	{name: "python editable install", expected: "edited [1, 2]\n", script: `sed -i s/original/edited/ python/example.py; .venv/bin/example`},
	{name: "python activate", expected: "True\n", script: `. .venv/bin/activate; python -c 'import example, os, sys
print(example.__file__.startswith(os.getcwd()) and sys.prefix.startswith(os.getcwd()))'`},
	{name: "python new virtualenv", expected: "True\n", script: `python3 -m venv --without-pip "$TMPDIR/v"; "$TMPDIR/v/bin/python" -c 'import sys; print(sys.prefix != sys.base_prefix)'`},
	{name: "cargo", expected: "cargo ran\n", script: `cd rust; cargo run -q --offline`},
	{name: "java", expected: "java ran\n", script: `cd java; javac -d out Main.java; java -cp out Main`},
	{name: "make", expected: "make ran\n", script: `make -s -j2 -C c; c/out/main`},
	{name: "chromium", expected: "chromium ran\n", script: chromium + `| grep -o 'chromium ran'`, landlockRemedy: "--no-sandbox"},
	{name: "chromium without its own sandbox", expected: "chromium ran\n", script: chromium + `--no-sandbox | grep -o 'chromium ran'`},
	{name: "postgres in /tmp", expected: "postgres ran\n", script: "export PGHOST=/tmp\n" + postgres, landlockRemedy: "--writable /tmp"},
	{name: "postgres in TMPDIR", expected: "postgres ran\n", script: "export PGHOST=$TMPDIR\n" + postgres},
	{name: "tmux", expected: "session\n", script: `tmux -L t new -d -s session cat; tmux -L t ls -F '#S'; tmux -L t kill-server`},
	{
		name: "hook that writes to /tmp", expected: "hook ran\n", landlockRemedy: "--writable /tmp",
		script: `HOOK_OUTPUT=/tmp/harness-realtools-hook git commit -qm x --allow-empty 2>&1 | tee /dev/stderr`,
	},
	{name: "hook that writes to TMPDIR", expected: "hook ran\n", script: `HOOK_OUTPUT=$TMPDIR/hook git commit -qm x --allow-empty 2>&1`},
	{name: "absolute symbolic link", expected: "appended\n", script: `echo appended >>absolute-link; tail -1 page.html`},
}

// prepareGit runs outside the sandbox. It creates the repositories "library" and
// "main", and defines add_library, which adds an uninitialised submodule.
const prepareGit = `create() { git init -q -b main "$1"; (cd "$1"; mkdir sub; echo 1 | tee f >sub/f; git add .; git commit -qm first); }
	create library; create main; library=$PWD/library; cd main
	add_library() {
		git -c protocol.file.allow=always submodule add -q "$library" library; git commit -qm library
		module=$(git -C library rev-parse --absolute-git-dir); git submodule deinit -q -f library; rm -rf "$module"
	}
	`

// gitLayouts maps each kind of project to the script that enters it after prepareGit.
var gitLayouts = map[string]string{
	"repository":   `add_library`,
	"worktree":     `add_library; git worktree add -q -b linked ../linked; cd ../linked`,
	"submodule":    `cd ..; create outer; cd outer; git -c protocol.file.allow=always submodule add -q ../main; cd main; add_library`,
	"subdirectory": `cd sub; add_library`,
}

// gitCases run in order, each on the state that those before it left.
var gitCases = []toolCase{
	{name: "switch", expected: "base\n", script: `git switch -qc base; git branch --show-current`},
	{name: "status", expected: "?? new\n", script: `echo 1 >new; git status --short`},
	{name: "add", expected: "A  new\n", script: `git add new; git status --short`},
	{name: "commit and log", expected: "second\n", script: `git commit -qm second; git log -1 --format=%s`},
	{name: "diff and restore", expected: "+2\n1\n", script: `echo 2 >>f; git diff | tail -1; git restore f; cat f`},
	{name: "stash", expected: "1\n2\n", script: `echo 2 >f; git stash -q; cat f; git stash pop -q; cat f; git checkout -q f`},
	{name: "mv and rm", expected: "D  new\n", script: `git mv new moved; git rm -qf moved; git status --short; git reset -q --hard`},
	{name: "config", expected: "true\n", script: `git config pull.rebase true; git config pull.rebase`},
	{name: "remote add", expected: "up\n", script: `git init -q --bare "$TMPDIR/up"; git remote add up "$TMPDIR/up"; git remote | grep up`},
	{name: "push -u", expected: "up/topic\n", script: `git checkout -qb topic; echo t >t; git add t; git commit -qm topic; git push -qu up topic; git rev-parse --abbrev-ref @{u}`},
	{name: "branch -m", expected: "up\n", script: `git branch -m renamed; git config branch.renamed.remote`},
	{name: "fetch and pull", expected: "t\n", script: `git reset -q --hard HEAD~; git fetch -q up; git pull -q; cat t`},
	{name: "cherry-pick", expected: "topic\n", script: `git switch -q base; git cherry-pick -x renamed >/dev/null; git log -1 --format=%s`},
	{name: "revert", expected: "reverted\n", script: `git revert --no-edit HEAD >/dev/null; test -e t || echo reverted`},
	{name: "merge", expected: "merged\n", script: `git merge -q -m merged renamed; git log -1 --format=%s`},
	{name: "rebase", expected: "exec\n", script: `git commit -qm x --allow-empty; git rebase -q -x 'echo exec' HEAD~ 2>/dev/null`},
	{name: "tag", expected: "v1\n", script: `git tag -am one v1; git describe`},
	{name: "gc", expected: "", script: `git gc -q; git fsck --no-dangling`},
	{name: "branch -D and tag -d", expected: "", script: `git branch -qD renamed; git tag -d v1 >/dev/null; git tag; git branch --list renamed`},
	{name: "submodule update --init", expected: "1\n", script: `git -c protocol.file.allow=always submodule -q update --init; cat library/f`},
	{name: "worktree", expected: "1\n", script: `git worktree add -q --detach "$TMPDIR/w"; cat "$TMPDIR/w/f"; git worktree remove "$TMPDIR/w"`},
	{name: "remote remove and clean", expected: "", script: `git remote remove up; touch junk; git clean -qf; git status --short`},
}
