package client

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/owner"
	"github.com/harness/harness/internal/settings"
	"github.com/harness/harness/internal/wire"
)

// backgroundArg makes the binary a background owner. It reads a charter
// on stdin, writes one greeting, and stays at least until stdin ends or
// leaseTimeout passes. If it then fails, it says why in a second greeting.
const backgroundArg = "--background-owner"

const (
	// leaseTimeout is how long an idle background owner waits for the client that started it.
	leaseTimeout = 2 * time.Second
	// ownerExitTimeout is how long a diff waits for the owner that it started to exit.
	ownerExitTimeout = time.Second
)

// charter is an owner's config. A project's folders need not be named in UTF-8,
// so they travel as bytes.
type charter struct {
	Config     owner.Config
	Path, Home []byte
	Key        string
}

type greeting struct {
	Error   string `json:"error,omitzero"`
	Owned   bool   `json:"owned,omitzero"`
	Invalid bool   `json:"invalid,omitzero"`
}

// background starts an owner that outlives this process, and sends it the request.
func (c *Client) background(ctx context.Context, req wire.Request, update func(wire.Update)) (wire.Response, error) {
	if c.Run.Owned() {
		return wire.Response{}, home.ErrOwned
	}
	lease, ended, err := c.startOwner(owner.Config{Run: c.Run, Attended: c.Attended, First: &req})
	if err != nil {
		return wire.Response{}, err
	}
	defer lease.Close()
	resp, err := c.remote(ctx, req, update)
	if err == nil && req.Op == wire.Diff {
		// A script's next command may need the run's lock.
		_ = lease.Close()
		select {
		case <-ended: //nolint:errcheck // the patch is whole, however the owner ends
		case <-time.After(ownerExitTimeout): // other clients keep it
		}
	}
	if !errors.Is(err, errNoOwner) && !errors.Is(err, owner.ErrGone) {
		return resp, err
	}
	_ = lease.Close()
	// After a kill the next owner may do better. After a full disk it would not.
	select {
	case err = <-ended:
		return resp, err
	case <-time.After(patience):
		return resp, owner.ErrGone
	}
}

// lastWords waits for a background owner's end. It returns owner.ErrGone, unless
// the owner failed.
func lastWords(cmd *exec.Cmd, out *jsontext.Decoder) error {
	var last greeting
	_ = json.UnmarshalDecode(out, &last)
	err := cmd.Wait()
	switch {
	case last.Error != "":
		return errors.New(last.Error)
	case cmd.ProcessState.ExitCode() > 0:
		return fmt.Errorf("the run's background owner failed: %w; see why with: harness resume --auto", err)
	default:
		return owner.ErrGone
	}
}

func (c *Client) startOwner(config owner.Config) (lease io.Closer, ended <-chan error, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	cmd := exec.Command(self, backgroundArg)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = "/", c.Environ, &syscall.SysProcAttr{Setsid: true}
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return nil, nil, fmt.Errorf("start an owner: %w", err)
	}
	var hello greeting
	said, end := jsontext.NewDecoder(out), make(chan error, 1)
	project := config.Run.Project
	config.Run.Project = home.Project{}
	if err = json.MarshalWrite(in, charter{config, []byte(project.Path), []byte(project.Home), project.Key}); err == nil {
		err = json.UnmarshalDecode(said, &hello)
	}
	go func() { end <- lastWords(cmd, said) }()
	switch {
	case errors.Is(err, io.EOF) || errors.Is(err, syscall.EPIPE):
		err = <-end
	case err != nil:
		err = fmt.Errorf("start an owner: %w", err)
	case hello.Owned:
		err = home.ErrOwned
	case hello.Invalid:
		err = settings.Invalid("%s", hello.Error)
	case hello.Error != "":
		err = errors.New(hello.Error)
	default:
		return in, end, nil
	}
	_ = in.Close()
	return nil, nil, err
}

// Main returns at once, unless this process was started as a background owner:
// then it serves its run, and exits. Call it first in main and in TestMain.
func Main() {
	if len(os.Args) != 2 || os.Args[1] != backgroundArg {
		return
	}
	if err := serveBackground(); err != nil {
		os.Exit(1)
	}
	os.Exit(0)
}

func serveBackground() error {
	// A client that dies must not take the owner with it. Ignoring SIGPIPE
	// would be inherited by commands; a handler is not.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT)
	defer stop()
	var given charter
	if err := json.UnmarshalDecode(jsontext.NewDecoder(os.Stdin), &given); err != nil {
		return err
	}
	config := given.Config
	config.Run.Project, config.Environ = home.Project{Path: string(given.Path), Home: string(given.Home), Key: given.Key}, os.Environ()
	o, err := owner.Open(config)
	hello := greeting{Owned: errors.Is(err, home.ErrOwned), Invalid: errors.Is(err, settings.ErrInvalid)}
	if err != nil {
		hello.Error = err.Error()
	}
	_ = json.MarshalWrite(os.Stdout, hello, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, o.Shutdown)
	time.AfterFunc(leaseTimeout, o.Release)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		o.Release()
	}()
	if err = o.Wait(); err != nil {
		_ = json.MarshalWrite(os.Stdout, greeting{Error: err.Error()}, jsontext.AllowInvalidUTF8(true))
	}
	return err
}
