package owner

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/mcp/servers"
	"github.com/harness/harness/internal/narrate"
	"github.com/harness/harness/internal/provider"
	"github.com/harness/harness/internal/redact"
	"github.com/harness/harness/internal/redact/discovery"
	"github.com/harness/harness/internal/sandbox"
	"github.com/harness/harness/internal/sandbox/capture"
	"github.com/harness/harness/internal/settings"
)

// toolServers is the MCP servers that this owner has used.
type toolServers struct {
	mu    sync.Mutex
	byKey map[serverKey]*servers.Server
}

// serverKey names a server by its place in the settings. A child has its own
// process of a project's server, which then works on the child's files; any
// other server is the whole run's.
type serverKey struct {
	index int
	child *desk
}

func (o *Owner) toolServer(key serverKey) *servers.Server {
	ts := &o.toolServers
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.byKey == nil {
		ts.byKey = map[serverKey]*servers.Server{}
	}
	if ts.byKey[key] == nil {
		ts.byKey[key] = servers.New(servers.Config{
			Getenv: o.setup.getenv,
			Define: func() (settings.Server, error) {
				server, err := o.defineServer(key.index)
				o.addServerSecrets(server)
				return server, err
			},
			Secrets: func([]byte) *redact.Set { return o.scanSecrets(core.Root, discovery.Incremental) },
			Helper: func(ctx context.Context) (*sandbox.Helper, func(), error) {
				if key.child != nil {
					return key.child.useHelper(ctx, false)
				}
				return o.serverHelper(ctx, key.index)
			},
		})
	}
	return ts.byKey[key]
}

// endAll ends every server, once no effect is left.
func (ts *toolServers) endAll() {
	var closing sync.WaitGroup
	for _, s := range ts.byKey {
		closing.Go(s.Close)
	}
	closing.Wait()
}

// defineServer returns a pinned server, with the values that the journal does not hold.
func (o *Owner) defineServer(index int) (settings.Server, error) {
	pinned := o.setup.current()
	if pinned.Servers[index].Withheld {
		files, err := settings.Load(o.config.Run.Project, o.setup.getenv)
		if err != nil {
			return settings.Server{}, err
		}
		pinned = pinned.With(files.Under(settings.Settings{}))
	}
	s := pinned.Servers[index]
	switch {
	case !s.Withheld:
		return s, nil
	case s.File == "":
		return s, errors.New("its secrets are not stored, and the client that named it has not given them again")
	default:
		return s, fmt.Errorf("its secrets are not stored, and %s has changed or is no longer trusted", s.File)
	}
}

// serverHelper starts a sandbox like the root's, for one server alone, so that
// no command can read the server's environment.
func (o *Owner) serverHelper(ctx context.Context, index int) (*sandbox.Helper, func(), error) {
	support, err := o.support()
	if err != nil {
		return nil, nil, err
	}
	run, current := o.config.Run, o.setup.current()
	folder, access := filepath.Join(run.Dir(), "servers", strconv.Itoa(index)), current.Access
	config := sandbox.Config{
		Level: support.Level, Project: run.Project.Path, Root: true, Folder: folder, TmpDir: filepath.Join(folder, "tmp"),
		State: run.Project.Home, Hidden: current.SecretFiles(), Environ: o.config.Environ, Secrets: provider.SecretNames(),
		Writable: access.Writable, Readable: access.Readable, Env: access.Env, NoNetwork: access.Offline(),
	}
	if current.Servers[index].Unconfined {
		// Not in the project, where it would find programs that agents wrote.
		config.Level, config.NoNetwork, config.Project = sandbox.None, false, config.TmpDir
	} else {
		denied := o.listDeniedPaths(core.Root)
		config.DenyRead, config.DenyWrite = denied.Read, denied.Write
	}
	h, err := sandbox.Start(ctx, config)
	return h, func() { _ = h.Close(context.Background()) }, err
}

// listTools asks every server for its tools. One that is down is reported, and left out.
func (o *Owner) listTools() ([]settings.ServerTool, error) {
	ctx, cancel := o.starting()
	defer cancel()
	all := map[string]*servers.Server{}
	for i, s := range o.setup.current().Servers {
		all[s.Name] = o.toolServer(serverKey{index: i})
	}
	tools, problems := servers.List(ctx, all)
	secrets := sync.OnceValue(func() *redact.Set { return o.scanSecrets(core.Root, discovery.Incremental) })
	for i, t := range tools {
		tools[i].Description = redactUTF8(secrets(), t.Description)
		tools[i].Schema = redactJSON(secrets(), t.Schema, func(jsontext.Pointer) bool { return true })
	}
	for _, line := range problems {
		o.note("", "%s", line)
	}
	if ctx.Err() != nil {
		return nil, errors.New("the run was not started: it was ended while its MCP servers were starting")
	}
	return tools, nil
}

// serverTool finds a frozen tool by the name that models call it.
func (s *setup) serverTool(name string) (settings.ServerTool, bool) {
	tools := s.current().Tools
	if i := slices.IndexFunc(tools, func(t settings.ServerTool) bool { return t.Name == name }); i >= 0 {
		return tools[i], true
	}
	return settings.ServerTool{}, false
}

// serverCatalog returns the frozen tools that are granted.
func (s *setup) serverCatalog(grants []string) []history.Tool {
	var catalog []history.Tool
	for _, t := range s.current().Tools {
		if slices.Contains(grants, t.Name) {
			catalog = append(catalog, history.Tool{Name: t.Name, Description: t.Description, Schema: t.Schema})
		}
	}
	return catalog
}

// callServer carries out a call to a server's tool. Long text is cut and saved as a command's is.
func (d *desk) callServer(ctx context.Context, t settings.ServerTool, call history.Call, job string) (ran, error) {
	d.announce(t.Name, string(call.Arguments))
	pinned := d.owner.setup.current().Servers
	key := serverKey{index: slices.IndexFunc(pinned, func(s settings.Server) bool { return s.Name == t.Server })}
	if key.index < 0 {
		return refusal("not run: this run has no MCP server %q", t.Server), nil
	}
	if s := pinned[key.index]; s.Project && s.Command != "" && d.id != core.Root {
		key.child = d
	}
	if err := d.owner.checkPlaceholders(string(call.Arguments)); err != nil {
		return refusal("not run: %v", err), nil
	}
	text := capture.New(sandbox.DefaultKeep, filepath.Join(d.owner.config.Run.Helper(d.id), narrate.OutputFile(job)))
	d.owner.redactOutput(d.id, string(call.Arguments), text)
	r, err := d.owner.toolServer(key).Call(ctx, t.Remote, call.Arguments)
	if err != nil {
		return ran{}, errNotStarted
	}
	_, _ = text.Write([]byte(r.Text)) // it never fails
	_ = text.Close()
	return ran{text: narrate.Output(job, text.Output()), images: r.Images, failed: r.Failed}, nil
}
