package owner

import (
	"cmp"
	"context"
	"hash/crc32"
	"path/filepath"
	"reflect"
	"slices"
	"sync"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/permission"
	"github.com/harness/harness/internal/provider"
	"github.com/harness/harness/internal/sandbox"
	"github.com/harness/harness/internal/sandbox/capture"
	"github.com/harness/harness/internal/settings"
	"github.com/harness/harness/internal/tool"
)

// Each agent has tool.Ports ports out of these, which lie below the ephemeral range.
const (
	firstPort = 20_000
	portSlots = 1_200
)

// hand is an agent's hold on its helper process.
type hand struct {
	starting sync.Mutex // held while one starts

	mu     sync.Mutex
	helper *sandbox.Helper
	access settings.Access        // that it was started with
	denied permission.DeniedPaths // likewise
	users  int                    // calls under way
	pins   int                    // those of them that a kill must not cut off
	worked bool                   // it has had a call that was not pinned
}

// whether says when a helper may be taken from its desk. It runs under hand.mu.
type whether func(*hand) bool

func always(*hand) bool         { return true }
func unpinned(h *hand) bool     { return h.pins == 0 }
func unused(h *hand) bool       { return h.users == 0 }
func onlyBorrowed(h *hand) bool { return h.users == 0 && !h.worked }

// takeHelper removes the helper from the desk, for the caller to close.
func (d *desk) takeHelper(ok whether) *sandbox.Helper {
	h := &d.hand
	h.mu.Lock()
	defer h.mu.Unlock()
	helper := h.helper
	if helper == nil || !ok(h) {
		return nil
	}
	if h.pins > 0 {
		d.owner.revokedHelpers.Add(1)
	}
	h.helper, h.worked = nil, false
	return helper
}

// useHelper returns the agent's helper, starting it if need be, and the
// function to call when done with it.
func (d *desk) useHelper(ctx context.Context, pin bool) (*sandbox.Helper, func(), error) {
	h := &d.hand
	h.starting.Lock()
	defer h.starting.Unlock()
	access := d.owner.setup.current().Access
	d.dropStale(access)
	pins := 0
	if pin {
		pins = 1
	} else {
		d.dropHelperIfDeniedPathsChanged()
	}
	count := func(by int) *sandbox.Helper {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.users, h.pins = h.users+by, h.pins+by*pins
		h.worked = h.worked || by > 0 && !pin
		return h.helper
	}
	helper, done := count(1), func() { count(-1) }
	if helper != nil {
		return helper, done, nil
	}
	config, err := d.sandboxConfig(access)
	if err == nil {
		helper, err = sandbox.Start(ctx, config)
	}
	if err != nil {
		done()
		return nil, nil, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.helper, h.access, h.denied = helper, access, permission.DeniedPaths{Read: config.DenyRead, Write: config.DenyWrite}
	return helper, done, nil
}

// dropStale closes a helper that has died, or whose sandbox a person has since changed.
func (d *desk) dropStale(access settings.Access) {
	stale := d.takeHelper(func(h *hand) bool {
		select {
		case <-h.helper.Done():
			return true
		default:
			return h.users == 0 && !reflect.DeepEqual(h.access, access)
		}
	})
	if stale != nil {
		_ = stale.Close(context.Background()) // the next start asks for the proof
	}
}

// idle reports whether the agent has a helper, and no process in it.
func (d *desk) idle() bool {
	d.hand.mu.Lock()
	helper := d.hand.helper
	d.hand.mu.Unlock()
	return helper != nil && helper.Idle()
}

// releaseHelper gives up a helper that has nothing to do.
func (d *desk) releaseHelper() {
	d.hand.starting.Lock()
	defer d.hand.starting.Unlock()
	if !d.idle() {
		return
	}
	if helper := d.takeHelper(unused); helper != nil {
		_ = helper.Close(context.Background())
	}
}

// endProcesses returns nil once the agent's processes are proven gone.
func (d *desk) endProcesses(ctx context.Context) error {
	d.hand.starting.Lock()
	defer d.hand.starting.Unlock()
	if h := d.takeHelper(always); h != nil {
		return cmp.Or(h.Close(ctx), sandbox.Drained(ctx, d.outsideFolder()))
	}
	return cmp.Or(sandbox.Drained(ctx, d.owner.config.Run.Helper(d.id)), sandbox.Drained(ctx, d.outsideFolder()))
}

func (d *desk) sandboxConfig(access settings.Access) (sandbox.Config, error) {
	support, err := d.owner.support()
	if err != nil {
		return sandbox.Config{}, err
	}
	config, err := d.sandboxRules(access)
	denied := d.owner.listDeniedPaths(d.id)
	config.DenyRead, config.DenyWrite = denied.Read, denied.Write
	d.owner.addPassedVariables(config.Env)
	config.ConfigureOutput = func(script string, output *capture.Buffer) { d.owner.redactOutput(d.id, script, output) }
	if config.Level = support.Level; err == nil {
		err = d.place(&config)
	}
	return config, err
}

// sandboxRules is the part of a sandbox that depends on neither the machine nor the fork.
func (d *desk) sandboxRules(access settings.Access) (sandbox.Config, error) {
	o, run := d.owner, d.owner.config.Run
	if d.profile.Settings != (core.Ref{}) {
		body, err := o.journal.Read(d.profile.Settings)
		var own settings.Settings
		if err == nil {
			own, err = settings.Decode(body.Text)
		}
		if err != nil {
			return sandbox.Config{}, err
		}
		access = access.With(own.Access)
	}
	return sandbox.Config{
		Project: run.Project.Path, Root: d.id == core.Root,
		ReadOnly: !slices.Contains(d.profile.Grants, tool.Write) && !slices.Contains(d.profile.Grants, tool.Edit),
		Folder:   run.Helper(d.id), TmpDir: filepath.Join(run.Helper(d.id), "tmp"), State: run.Project.Home,
		Writable: access.Writable, Readable: access.Readable, Env: access.Env, NoNetwork: access.Offline(),
		Port: d.port(), Environ: o.config.Environ, Secrets: provider.SecretNames(), Hidden: o.setup.current().SecretFiles(),
	}, nil
}

// port starts each run at its own slot, so that runs side by side seldom collide.
func (d *desk) port() int {
	first := int(crc32.ChecksumIEEE([]byte(d.owner.config.Run.Dir())) % portSlots)
	return firstPort + (first+d.profile.Number)%portSlots*tool.Ports
}
