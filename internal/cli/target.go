package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/client"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/wire"
)

var errNoRun = errors.New("there is no run")

// workingProject is the project in the working folder itself.
func workingProject() (home.Project, error) {
	state, err := home.Dir(os.Getenv)
	if err != nil {
		return home.Project{}, err
	}
	return home.NewProject(state, ".")
}

// enclosingProject is the project that the working folder is part of.
func enclosingProject() (home.Project, error) {
	project, err := workingProject()
	if err != nil {
		return project, err
	}
	return project.Enclosing(), nil
}

// named returns the run that --run names, or else a new one. It need not exist.
func (p *program) named(project home.Project) (home.Run, error) {
	if p.runName == "" {
		return project.NewRun(), nil
	}
	run, err := findOrNameRun(project, p.runName)
	if err == nil {
		p.runName = run.ID
	}
	return run, err
}

// intent says what a command does to a run.
type intent bool

const (
	toRead   intent = false
	toChange intent = true
)

// open returns a client of the run that a command is about, which exists. It
// replaces a prefix in p.runName with the whole id.
func (p *program) open(purpose intent) (*client.Client, error) {
	project, err := enclosingProject()
	if err != nil {
		return nil, err
	}
	if p.runName == "" {
		return newest(project, purpose)
	}
	run, err := findRun(project, p.runName)
	if err == nil {
		p.runName = run.ID
	}
	return newClient(run), err
}

func newest(project home.Project, purpose intent) (*client.Client, error) {
	runs, err := project.Runs()
	switch {
	case err != nil:
		return nil, err
	case len(runs) == 0:
		return nil, fmt.Errorf("%w in %s; start one with: harness run PROMPT", errNoRun, project.Path)
	case purpose == toRead || len(runs) == 1:
		return newClient(runs[0]), nil
	}
	var live []string
	for _, run := range runs {
		if (&client.Client{Run: run}).Listening() {
			live = append(live, run.ID)
		}
	}
	if len(live) > 1 {
		return nil, usage("%d runs are going, so say which with --run: %s", len(live), strings.Join(live, ", "))
	}
	if len(live) == 1 && live[0] != runs[0].ID {
		note("this is for the newest run, %s; for the one that is going, add: --run %s", runs[0].ID, live[0])
	}
	return newClient(runs[0]), nil
}

func newClient(run home.Run) *client.Client {
	return &client.Client{
		Run: run, Environ: os.Environ(), Attended: isTerminal(os.Stdin) && isTerminal(os.Stderr),
		Waiting: func() { note("waiting for the owner of run %s, which does not answer yet", run.ID) },
	}
}

// do carries out one request, for which this process may become the owner. A
// refusal is an error too.
func do(c *client.Client, req wire.Request, update func(wire.Update)) (wire.Response, error) {
	ctx, release := guard(nil)
	defer release()
	resp, err := ask(ctx, c, req, update)
	if err != nil && ctx.Err() != nil && req.Op != wire.Diff && req.Order.Op != core.Lend {
		err = fmt.Errorf("%w; if the owner has taken the request, it is still carried out", err)
	}
	return resp, err
}

func ask(ctx context.Context, c *client.Client, req wire.Request, update func(wire.Update)) (wire.Response, error) {
	resp, err := c.Do(ctx, req, update)
	if err == nil {
		err = refusal(resp)
	}
	return resp, err
}

// list returns every agent's view, each before its children.
func list(c *client.Client) ([]core.View, error) {
	resp, err := ask(context.Background(), c, wire.Request{Op: wire.List}, nil)
	return resp.Views, err
}

func viewOf(c *client.Client, id core.AgentID) (core.View, error) {
	resp, err := ask(context.Background(), c, wire.Request{Op: wire.List, Agent: id}, nil)
	if err != nil {
		return core.View{}, err
	}
	view, err := findView(resp.Views, id)
	if err != nil {
		err = fmt.Errorf("%w%s", err, c.LocateAgent(id))
	}
	return view, err
}

func findView(views []core.View, id core.AgentID) (core.View, error) {
	i := slices.IndexFunc(views, func(v core.View) bool { return strings.EqualFold(string(v.Agent), string(id)) })
	if i < 0 {
		return core.View{}, fmt.Errorf("there is no agent %.200q in this run", id)
	}
	return views[i], nil
}

// agentOf returns the agent that the first argument names, or else the root.
// An empty name is kept from meaning the root: it is most often an unset variable.
func agentOf(args []string) core.AgentID {
	if len(args) == 0 {
		return core.Root
	}
	return core.AgentID(cmp.Or(args[0], " "))
}
