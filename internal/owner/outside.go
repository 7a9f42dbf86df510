package owner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/narrate"
	"github.com/harness/harness/internal/provider"
	"github.com/harness/harness/internal/sandbox"
	"github.com/harness/harness/internal/tool"
)

// outsideFolder is the folder of the helper that runs an agent's unconfined command.
func (d *desk) outsideFolder() string {
	return filepath.Join(d.owner.config.Run.Helper(d.id), "outside")
}

// outside runs an approved command in a helper that confines nothing and lives
// no longer than the command, so that it still dies with a Stop or the owner.
func (d *desk) outside(ctx context.Context, a tool.BashArgs, job string) (ran, error) {
	config, err := d.sandboxConfig(d.owner.setup.current().Access)
	if err != nil {
		return refusal("not run: %v", err), nil
	}
	var remark string
	if config.Overlay != nil {
		// An overlay is mounted once, so the agent's own helper gives way, and
		// nothing may start another meanwhile.
		d.hand.starting.Lock()
		defer d.hand.starting.Unlock()
		if remark, err = d.vacate(ctx); err != nil {
			return notRun(ctx, err)
		}
	}
	h, err := sandbox.Start(ctx, d.unconfined(config))
	if err != nil {
		return notRun(ctx, err)
	}
	r, err := h.Run(ctx, sandbox.Command{
		Script: a.Command, Timeout: a.Timeout, Env: d.owner.setup.personalEnv(),
		OutputFile: filepath.Join(config.Folder, narrate.OutputFile(job)),
	})
	if left := h.Close(context.Background()); left != nil {
		remark += "\nSome of its processes may still be running: " + left.Error()
	}
	if !r.Started {
		return notRun(ctx, err)
	}
	d.approveGitChanges(ctx)
	return ran{text: narrate.Command(job, r) + remark, failed: !r.OK()}, err
}

// approveGitChanges keeps the agent's helper, if it has one, from reverting what
// an approved command did to git's config and hooks.
func (d *desk) approveGitChanges(ctx context.Context) {
	d.hand.mu.Lock()
	helper := d.hand.helper
	d.hand.mu.Unlock()
	if helper != nil {
		_ = helper.ApproveGitChanges(ctx) // a helper that has ended reverts nothing
	}
}

func notRun(ctx context.Context, cause error) (ran, error) {
	if ctx.Err() != nil {
		return ran{}, errNotStarted
	}
	return refusal("not run: %v", cause), nil
}

// vacate closes the agent's helper, once no merge or diff is using it, and
// returns what the agent should know of that. The caller holds hand.starting.
func (d *desk) vacate(ctx context.Context) (string, error) {
	for {
		pinned := false
		h := d.takeHelper(func(h *hand) bool { pinned = !unpinned(h); return !pinned })
		switch {
		case h != nil && h.Idle():
			return "", h.Close(context.Background())
		case h != nil:
			return "\nYour background processes were ended before it ran.", h.Close(context.Background())
		case !pinned:
			return "", nil
		}
		select {
		case <-time.After(10 * time.Millisecond):
		case <-ctx.Done():
			return "", errors.New("it was stopped")
		}
	}
}

// unconfined opens a sandbox up. A child in namespaces keeps them, since only
// they make the project's path lead into its fork and not to its parent's files.
func (d *desk) unconfined(c sandbox.Config) sandbox.Config {
	c.Environ = []string{"PATH=" + d.owner.setup.getenv("PATH")} // no home, so nothing in it is hidden
	c.ReadOnly, c.NoNetwork, c.Hidden = false, false, nil
	if c.Overlay == nil {
		c.Folder = d.outsideFolder()
	}
	if c.Level == sandbox.Namespaces && d.id != core.Root {
		c.Writable = []string{"/", "/dev", "/run/docker.sock", "/var/run/docker.sock", "/run/podman", fmt.Sprint("/run/user/", os.Getuid())}
	} else {
		c.Level = sandbox.None
	}
	return c
}

// personalEnv returns the person's own environment, credentials included, but
// for provider keys, and what would lead a command to their terminal or repository.
func (s *setup) personalEnv() []string {
	const minKey = 12 // shorter ones, such as a local server's "none", would match by chance
	withheld := append(provider.SecretNames(), "PWD", "OLDPWD", "TMPDIR", "HARNESS_PORT", "TERM", "PAGER", "MANPAGER", "EDITOR", "VISUAL")
	return slices.DeleteFunc(slices.Clone(s.environ), func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		ownsGit := strings.HasPrefix(name, "GIT_") && !slices.ContainsFunc([]string{"GIT_SSH", "GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_CONFIG_"},
			func(prefix string) bool { return strings.HasPrefix(name, prefix) })
		return ownsGit || slices.Contains(withheld, name) || slices.ContainsFunc(provider.SecretNames(), func(secret string) bool {
			key := strings.TrimSpace(s.getenv(secret))
			return len(key) >= minKey && strings.Contains(value, key)
		})
	})
}
