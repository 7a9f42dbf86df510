package cli

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/plain"
	"github.com/harness/harness/internal/settings"
)

// trustReport is what trust prints with --json.
type trustReport struct {
	Project  string             `json:"project"`
	Trusted  bool               `json:"trusted"`
	Requests []settings.Request `json:"requests"`
}

func (p *program) trustCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trust",
		Short: "Allow this project's hooks, MCP servers and other settings",
		Long: `Show and allow what this directory's .harness/settings.json, .claude/settings.json,
.claude/settings.local.json and .mcp.json ask for. Agents can write those files, so
until then new runs take from them only what tightens your own settings: deny and
ask rules, and lower limits. A change needs trust again. On a terminal it asks first.`,
		Example: `  harness trust --show     only look
  harness trust
  harness trust --revoke`,
		Args:              arguments(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	show := cmd.Flags().Bool("show", false, "show what would be allowed, and change nothing")
	revoke := cmd.Flags().Bool("revoke", false, "take the trust back; runs that have started keep their settings")
	cmd.RunE = func(*cobra.Command, []string) error {
		project, err := workingProject()
		switch {
		case err != nil:
			return err
		case *show && *revoke:
			return usage("give --show or --revoke, not both")
		case *revoke:
			return p.revoke(project)
		default:
			return p.trust(project, *show)
		}
	}
	return cmd
}

func (p *program) revoke(project home.Project) error {
	had, err := settings.Revoke(project)
	if err != nil {
		return err
	}
	text := "This project was not trusted."
	if had {
		text = "This project is no longer trusted."
	}
	return p.print(trustReport{Project: project.Path}, text)
}

func (p *program) trust(project home.Project, onlyShow bool) error {
	files, err := settings.Load(project, os.Getenv)
	if err != nil {
		return err
	}
	for _, err := range files.Unread {
		note("%v; that file is ignored", err)
	}
	r := trustReport{Project: project.Path, Trusted: files.Trusted, Requests: files.Requests}
	if !p.json {
		if err := newOutput().lines(describeRequests(files.Requests)).flush(); err != nil {
			return err
		}
	}
	switch {
	case len(files.Requests) == 0:
		return p.print(r, "Nothing in this folder's settings needs trust.")
	case files.Trusted:
		return p.print(r, "This is trusted already.")
	case onlyShow:
		return p.print(r, "This is not trusted. To allow it: harness trust")
	case !p.json && isTerminal(os.Stdin) && isTerminal(os.Stderr) && !agrees("Allow all this?"):
		return exit(exitFailed, "nothing was trusted")
	}
	// Registering keeps a later directory at this path from inheriting the trust.
	if err := project.Register(); err != nil {
		return fmt.Errorf("record the trust: %w", err)
	}
	if err := files.Trust(); err != nil {
		return fmt.Errorf("record the trust: %w", err)
	}
	r.Trusted = true
	return p.print(r, "Trusted for new runs, until one of these files changes.")
}

func agrees(question string) bool {
	var word string
	fmt.Fprint(os.Stderr, question+" [y/n] ")
	_, err := fmt.Fscanln(os.Stdin, &word)
	return err == nil && slices.Contains([]string{"y", "yes"}, strings.ToLower(word))
}

// describeRequests quotes every value whole, so that none can hide or forge a line.
func describeRequests(requests []settings.Request) string {
	var b strings.Builder
	item := func(format string, args ...any) { fmt.Fprintf(&b, "  "+format+"\n", args...) }
	for _, r := range requests {
		s := r.Settings
		fmt.Fprintf(&b, "%q asks to:\n", r.File)
		for _, h := range s.Hooks {
			item("run at %s, for %q: %q", h.Point, cmp.Or(h.Matcher, "*"), h)
		}
		for _, server := range s.Servers {
			if server.URL != "" {
				item("reach the MCP server %q at %q", server.Name, server.URL)
			} else {
				item("run the MCP server %q: %q", server.Name, append([]string{server.Command}, server.Args...))
			}
			for _, name := range slices.Sorted(maps.Keys(server.Env)) {
				item("  with the variable %q", name+"="+server.Env[name])
			}
			for _, name := range slices.Sorted(maps.Keys(server.Headers)) {
				item("  with the header %q", name+": "+server.Headers[name])
			}
		}
		each := func(format string, values ...string) {
			for _, value := range values {
				if value != "" {
					item(format, value)
				}
			}
		}
		for _, pair := range s.ListScalars() {
			item("set %s to %q", pair[0], pair[1])
		}
		for _, rule := range s.Permissions {
			item("allow without asking: %q", rule.Text)
		}
		each("let commands write to %q", s.Access.Writable...)
		each("let commands read %q", s.Access.Readable...)
		each("pass commands the variable %q", s.Access.Env...)
		each("share with every fork %q", s.ForkShare...)
		if s.Access.NoNetwork != nil {
			item("let commands use the network")
		}
		for _, line := range r.Skipped {
			item("(%s)", plain.Line(line, boundless))
		}
	}
	return b.String()
}
