package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/client"
	"github.com/harness/harness/internal/settings"
	"github.com/harness/harness/internal/tool"
	"github.com/harness/harness/internal/wire"
)

// receipt is what --json prints for a request that changes a run.
type receipt struct {
	Run    string       `json:"run"`
	Agent  core.AgentID `json:"agent,omitzero"`
	Code   core.Code    `json:"code"`
	Held   bool         `json:"held,omitzero"`
	Reason string       `json:"reason,omitzero"` // why it is held
	Text   string       `json:"text,omitzero"`   // the report on a change to files
}

func receiptOf(c *client.Client, req wire.Request, resp wire.Response) receipt {
	return receipt{Run: c.Run.ID, Agent: cmp.Or(resp.Agent, req.Agent), Code: resp.Code}
}

func (p *program) sendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "send AGENT TEXT",
		Short: "Send an agent a message",
		Long: `Send an agent a message, and return once it is durable. It steers a turn that is
under way, or starts one; if it is held instead, the reason is printed. A TEXT of
- reads stdin. If the run has no owner, one is started in the background.`,
		Example: `  harness send root "also update the changelog"
  harness send fix.tests --attach failure.log "this one still fails"
  make lint 2>&1 | harness send --auto root -`,
		Args:              arguments(2, unlimited),
		ValidArgsFunction: p.completeAgent,
	}
	files := addAttach(cmd)
	auto := cmd.Flags().Bool("auto", false, "mark it as not from a person, so that it lifts no retained Stop")
	reset := cmd.Flags().Bool("reset", false, "start a fresh context with it")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		req, err := compose("message", args[1:], *files, redirectedStdin)
		if err != nil {
			return err
		}
		req.Op, req.Agent, req.Auto, req.Reset = wire.Send, agentOf(args), *auto, *reset
		return p.send(req)
	}
	return cmd
}

func (p *program) send(req wire.Request) error {
	c, err := p.open(toChange)
	if err != nil {
		return err
	}
	resp, err := do(c, req, nil)
	if err != nil {
		return err
	}
	r := receiptOf(c, req, resp)
	if r.Held, r.Reason = resp.Text != "", resp.Text; r.Held {
		return p.print(r, fmt.Sprintf("held for %s: %s", r.Agent, r.Reason))
	}
	return p.print(r, fmt.Sprintf("sent to %s", r.Agent))
}

func (p *program) spawnCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "spawn TASK",
		Short: "Start a child of the root in a fork, and print its name",
		Long: `Start a child of the root in a fork of the project, and print its name. It works
in the background, in a new run if there is none. A TASK of - reads stdin.

With --exec, the child is one shell command and has no model. Exit status 0 is
an answer, and stdout is its text. --writable, --readable, --env and --no-network
then apply to that child alone.`,
		Example: `  harness spawn --name docs "document the parser"
  harness spawn --grants read,fs "review internal/log"
  harness spawn --name fmt --exec "gofmt -w ."
  harness wait docs && harness diff docs && harness merge docs`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	f := cmd.Flags()
	name := f.String("name", "", "the child's `NAME` (default agent-N)")
	command := f.String("exec", "", "run this shell `COMMAND` in place of a task")
	grants := f.StringSlice("grants", nil, "give it only these `TOOLS`, separated by commas (default: all)")
	model := f.String("child-model", "", "a `MODEL` for this child alone")
	files, given := addAttach(cmd), addSettings(cmd)
	onFlag(cmd, "grants", oneOf(tool.Names()...))
	cmd.RunE = func(_ *cobra.Command, args []string) (err error) {
		req := wire.Request{Text: *command, Exec: f.Changed("exec")}
		switch {
		case req.Exec && (len(args)+len(*files) > 0 || *model != ""):
			return usage("--exec takes the whole command as one argument, and goes with no TASK, --attach or --child-model")
		case req.Exec && strings.TrimSpace(req.Text) == "":
			return usage("the command is empty")
		case !req.Exec && len(args) == 0:
			return arguments(1, unlimited)(cmd, args)
		case !req.Exec:
			if req, err = compose("task", args, *files, redirectedStdin); err != nil {
				return err
			}
		}
		req.Op, req.Agent, req.Name = wire.Spawn, core.Root, *name
		if f.Changed("grants") {
			req.Grants = strings.Fields(strings.Join(*grants, " "))
		}
		if req.Model, err = absoluteModel(*model); err != nil {
			return err
		}
		return p.spawn(req, given)
	}
	return cmd
}

func (p *program) spawn(req wire.Request, given *choices) error {
	c, err := p.joinOrCreate()
	if err == nil && !c.Run.Exists() {
		defer c.Run.Project.Queue()()
		c, err = p.joinOrCreate()
	}
	if err != nil {
		return err
	}
	if req.Settings, err = given.resolve(!c.Run.Exists()); err != nil {
		return err
	}
	explainEnv(c, req.Settings.Access.Env)
	if req.Exec {
		req.Access, req.Settings.Access = req.Settings.Access, settings.Access{}
	}
	resp, err := do(c, req, func(u wire.Update) {
		if u.Note != "" {
			note("%s", u.Note)
		}
	})
	if err != nil {
		return err
	}
	r := receiptOf(c, req, resp)
	if r.Held, r.Reason = resp.Text != "", resp.Text; r.Held {
		note("%s", p.aim(fmt.Sprintf("%s does not start while the run is paused (%s); go on with: harness resume", r.Agent, r.Reason)))
	}
	return p.print(r, string(resp.Agent))
}

// joinOrCreate returns a client of the run that a spawn joins, or else of one that it will make.
func (p *program) joinOrCreate() (*client.Client, error) {
	project, err := enclosingProject()
	if err != nil {
		return nil, err
	}
	if p.runName == "" {
		c, err := newest(project, toChange)
		if errors.Is(err, errNoRun) {
			return newClient(project.NewRun()), nil
		}
		return c, err
	}
	run, err := p.named(project)
	return newClient(run), err
}
