package snapshot

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/harness/harness/internal/workspace/dirfd"
)

// Ignorer says which of some paths, relative to the directory repo, git ignores.
// A nil map means that git could not say: none is ignored, and the next scan
// asks again.
type Ignorer func(ctx context.Context, repo string, paths []string) (map[string]bool, error)

// noteRules finds out whether the rules for a directory have changed since Last.
func (l *Listing) noteRules(v *visit, infos []dirfd.Info) {
	has := func(name string) bool {
		return slices.ContainsFunc(infos, func(info dirfd.Info) bool { return info.Name == name })
	}
	if has(".gitignore") || v.last.Find(".gitignore").Exists() {
		v.newRules = v.newRules || l.changed(v, ".gitignore")
	}
	if !has(".git") && (v.complete || !v.birth.Find(".git").Exists()) {
		return
	}
	v.repo = v.path
	v.newRules = v.newRules || v.path == "" && !v.last.Find(".git").Exists() || l.changed(v, ".git/info/exclude")
	if l.Kind != Undo {
		v.newIndex = l.Recheck || l.changed(v, ".git/index")
	}
}

// changed reports whether a file differs from what Last has; in doubt it does.
func (l *Listing) changed(v *visit, rel string) bool {
	path := dirfd.Join(v.path, rel)
	last := l.Last.Lookup(path)
	info, err := l.top.Lstat(path)
	switch {
	case err != nil && !v.complete:
		return last.stamp != l.Birth.Lookup(path).stamp
	case err != nil:
		// A .git that is a file gives another error, and hides no change.
		return last.Exists() && errors.Is(err, fs.ErrNotExist)
	}
	now := File{path, v.source.entry(info)}
	now.restamp(info, false)
	same, _ := SameContent(now, File{path, last})
	return !same
}

// classify completes d, entry number index of its directory, or leaves it until
// git has said whether it is ignored.
func (l *Listing) classify(d scanned, index int) error {
	v, e := d.in, d.entry
	switch {
	case e.Is(deleted):
	case v.git || e.Name == ".git":
		return l.completeGit(d)
	case v.tree != nil:
		l.complete(d, true)
	default:
		if last := v.last.findNear(index, e.Name); v.trusts(last) && last.IsDir() == e.IsDir() {
			l.complete(d, last.Is(Ignored))
			break
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		l.pending[v.repo] = append(l.pending[v.repo], d)
	}
	return nil
}

// trusts reports whether an earlier verdict still holds.
func (v *visit) trusts(last Entry) bool {
	return last.Exists() && !last.Is(unjudged) && !v.newRules && (!v.newIndex || !last.Is(Ignored))
}

// resolveIgnored asks git about the pending entries, and completes them.
func (l *Listing) resolveIgnored(ctx context.Context) error {
	l.roundCount++
	for repo, pending := range l.pending {
		paths := make([]string, len(pending))
		for i, d := range pending {
			paths[i] = relative(repo, d.path())
		}
		ignored, err := l.getVerdicts(ctx, repo, paths, pending)
		if err != nil {
			return err
		}
		for i, d := range pending {
			if ignored == nil {
				d.entry.Flags |= unjudged
			}
			// Without git's answer, as when a turn has deleted .git, the last one stands.
			l.complete(d, ignored[paths[i]] || ignored == nil && l.Kind == Undo && d.in.last.Find(d.entry.Name).Is(Ignored))
		}
	}
	clear(l.pending)
	return nil
}

// getVerdicts returns which of paths, those of pending in repo, git ignores.
//
// A scan asks one level at a time, so that it never enters an ignored tree in
// vain. Past a few levels it asks about what lies below too, or a deep tree
// would cost a git process for each level.
func (l *Listing) getVerdicts(ctx context.Context, repo string, paths []string, pending []scanned) (map[string]bool, error) {
	const plainRounds, maxAhead = 12, 4096
	if l.roundCount <= plainRounds {
		return l.Ignore(ctx, repo, paths)
	}
	known := l.verdicts[repo]
	if !slices.ContainsFunc(paths, func(path string) bool { _, isKnown := known[path]; return !isKnown }) {
		return known, nil
	}
	var directories []string
	for _, d := range pending {
		if d.entry.IsDir() {
			directories = append(directories, d.path())
		}
	}
	asked := slices.Clone(paths)
	for i := 0; i < len(directories) && len(asked) < len(paths)+maxAhead; i++ {
		infos, _ := l.read(&visit{path: directories[i], source: pending[0].in.source}) // the scan itself reports a failure
		for _, info := range infos {
			path := dirfd.Join(directories[i], info.Name)
			if asked = append(asked, relative(repo, path)); info.Mode.IsDir() && !IsGit(info.Name) {
				directories = append(directories, path)
			}
		}
	}
	ignored, err := l.Ignore(ctx, repo, asked)
	if ignored != nil {
		for _, path := range asked {
			if !ignored[path] {
				ignored[path] = false
			}
		}
		l.verdicts[repo] = ignored
	}
	return ignored, err
}
