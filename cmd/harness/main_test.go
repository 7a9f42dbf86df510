package main

import (
	"bytes"
	"errors"
	"image"
	"image/png"
	"os"
	"os/exec"
	ossignal "os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"

	"github.com/harness/harness/internal/client"
	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/sandbox"
	"github.com/harness/harness/internal/script"
)

func TestMain(m *testing.M) {
	sandbox.Main()
	client.Main()
	testscript.Main(m, programs)
}

var programs = map[string]func(){"harness": main}

// patience only keeps a broken script from hanging.
const patience = 90 * time.Second

// TestScripts runs testdata/*.txtar. A script starts in $WORK/project, with
// model.json as its model, and has these commands beside testscript's own:
//
//	exits N COMMAND...     run it, and require this exit status
//	start NAME COMMAND...  run it in the background
//	signal NAME SIGNAL     send it one
//	finish NAME N          wait for it, and require this exit status
//	arrive                 wait until an agent is inside `bash $GATE/hold`
//	release                let that command end
//	serve [flaky]          serve model.json on loopback, as model $SERVED
//	picture FILE           write a PNG
func TestScripts(t *testing.T) {
	// With a handler here, commands do not inherit a SIGHUP that nohup ignores.
	ossignal.Notify(make(chan os.Signal, 1), unix.SIGHUP)
	testscript.Run(t, testscript.Params{
		Dir: "testdata", Setup: setUp, RequireExplicitExec: true, Condition: condition,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "start": start, "signal": signal, "finish": finish,
			"arrive": arrive, "release": release, "serve": serve, "picture": picture,
		},
	})
}

// scene is what one script has running.
type scene struct {
	environ []string
	jobs    map[string]*job
	in, out *os.File // the gate's two FIFOs
}

type job struct {
	cmd            *exec.Cmd
	stdout, stderr bytes.Buffer
}

type sceneKey struct{}

func sceneOf(ts *testscript.TestScript) *scene { return ts.Value(sceneKey{}).(*scene) }

func setUp(env *testscript.Env) error {
	at := func(name string) string { return filepath.Join(env.WorkDir, name) }
	env.Cd = at("project")
	env.Setenv("HOME", at("home"))
	env.Setenv("HARNESS_HOME", at("state"))
	env.Setenv("HARNESS_MODEL", "script/"+at("model.json"))
	env.Setenv("GATE", at("gate"))
	manual, err := filepath.Abs("../../docs/commands.md")
	env.Setenv("MANUAL", manual)
	err = errors.Join(err,
		os.MkdirAll(env.Cd, 0o700), os.Mkdir(at("home"), 0o700), os.Mkdir(at("gate"), 0o700),
		syscall.Mkfifo(at("gate/in"), 0o600), syscall.Mkfifo(at("gate/out"), 0o600),
		os.WriteFile(at("gate/hold"), []byte(`echo held >>"$GATE/count"; echo >"$GATE/in"; read -r <"$GATE/out"`), 0o600))
	in, inErr := os.OpenFile(at("gate/in"), os.O_RDWR, 0)
	out, outErr := os.OpenFile(at("gate/out"), os.O_RDWR, 0)
	s := &scene{environ: env.Vars, jobs: map[string]*job{}, in: in, out: out}
	env.Values[sceneKey{}] = s
	env.Defer(s.end)
	return errors.Join(err, inErr, outErr)
}

// end kills what the script left running, and opens the gate for the rest.
func (s *scene) end() {
	for _, j := range s.jobs {
		_ = j.cmd.Process.Kill()
		_ = j.cmd.Wait()
	}
	_, _ = s.in.Close(), s.out.Close()
}

func condition(name string) (bool, error) {
	if name != "mounts" {
		return false, errors.New("unknown condition " + name)
	}
	return exec.Command("unshare", "-Urm", "mount", "-t", "tmpfs", "none", os.TempDir()).Run() == nil, nil
}

func requireStatus(ts *testscript.TestScript, err error, want string) {
	got := 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(got) != want {
		ts.Fatalf("exit status %d, want %s", got, want)
	}
}

func exits(ts *testscript.TestScript, _ bool, args []string) {
	requireStatus(ts, ts.Exec(args[1], args[2:]...), args[0])
}

func start(ts *testscript.TestScript, _ bool, args []string) {
	s, j := sceneOf(ts), &job{cmd: exec.Command(args[1], args[2:]...)}
	j.cmd.Dir, j.cmd.Env, j.cmd.Stdout, j.cmd.Stderr = ts.MkAbs("."), s.environ, &j.stdout, &j.stderr
	ts.Check(j.cmd.Start())
	s.jobs[args[0]] = j
}

func signal(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(sceneOf(ts).jobs[args[0]].cmd.Process.Signal(unix.SignalNum("SIG" + args[1])))
}

func finish(ts *testscript.TestScript, _ bool, args []string) {
	j := sceneOf(ts).jobs[args[0]]
	delete(sceneOf(ts).jobs, args[0])
	defer time.AfterFunc(patience, func() { _ = j.cmd.Process.Kill() }).Stop()
	err := j.cmd.Wait()
	_, _ = j.stdout.WriteTo(ts.Stdout())
	_, _ = j.stderr.WriteTo(ts.Stderr())
	requireStatus(ts, err, args[1])
}

func arrive(ts *testscript.TestScript, _ bool, _ []string) {
	in := sceneOf(ts).in
	_ = in.SetReadDeadline(time.Now().Add(patience)) // not every system has one for a FIFO
	_, err := in.Read(make([]byte, 1))
	ts.Check(err)
}

func release(ts *testscript.TestScript, _ bool, _ []string) {
	_, err := sceneOf(ts).out.WriteString("\n")
	ts.Check(err)
}

// serve fails each agent's first request if it is to be flaky.
func serve(ts *testscript.TestScript, _ bool, args []string) {
	replies, err := script.Load(strings.TrimPrefix(ts.Getenv("HARNESS_MODEL"), "script/"))
	ts.Check(err)
	server, err := modeltest.Start(modeltest.Config{Respond: func(r *modeltest.Request) modeltest.Reply {
		if len(args) > 0 && r.Number == 0 {
			return modeltest.Reply{Fault: modeltest.Fault{Status: 503, Message: "try later", RetryAfter: time.Second}}
		}
		return modeltest.FromScript(replies)(r)
	}})
	ts.Check(err)
	ts.Defer(server.Close)
	for _, entry := range server.Env() {
		name, value, _ := strings.Cut(entry, "=")
		ts.Setenv(name, value)
	}
	ts.Setenv("SERVED", modeltest.Anthropic.Model())
}

func picture(ts *testscript.TestScript, _ bool, args []string) {
	var data bytes.Buffer
	ts.Check(png.Encode(&data, image.NewGray(image.Rect(0, 0, 4, 4))))
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), data.Bytes(), 0o600))
}
