package workspace

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/harness/harness/internal/workspace/dirfd"
	"github.com/harness/harness/internal/workspace/snapshot"
)

const gitExaminationTimeout = 2 * time.Minute // for each fork

// forkExamination searches one fork for content that exists nowhere else.
type forkExamination struct {
	store            *Store
	child            string
	birth, base, now snapshot.Snapshot // now is a live scan
	mergedFiles      snapshot.Snapshot // one layer for each merge or checkout, not a stack
	birthTime        time.Time         // no later than the spawn
}

// findUnmergedWork describes the work that only child's fork holds, or returns "".
func (s *Store) findUnmergedWork(ctx context.Context, child string, f fork) (string, error) {
	if err := present(s.folder(child)); err != nil {
		return "", err
	}
	now, last, err := s.lookAtFork(ctx, child, f)
	if err != nil {
		return "", err
	}
	e := forkExamination{store: s, child: child, birth: last[:len(f.Birth)], now: now}
	if e.base, err = s.layers.Load(f.Merged.Base...); err != nil {
		return "", err
	}
	if unmerged, err := (snapshot.Comparison{}).Compare(e.base, now); err != nil || len(unmerged.Changes) > 0 {
		return "it has unmerged work", err
	}
	for _, merge := range f.Merged.Landed {
		after, err := s.layers.Load(merge.Edit.After...)
		if err != nil {
			return "", err
		}
		e.mergedFiles = append(e.mergedFiles, after...)
	}
	if info, err := os.Stat(filepath.Join(s.layers.Path, string(top(e.birth).ID))); err == nil {
		e.birthTime = info.ModTime()
	}
	// A merge moves the base past ignored files and git's files without
	// carrying them, so those are compared with the fork's birth.
	written, err := snapshot.Comparison{Ignored: true, Git: true}.Compare(e.birth, now)
	if err != nil {
		return "", err
	}
	if ignored := e.listIgnoredWork(written); len(ignored) > 0 {
		return "it has ignored files that were not merged: " + formatPaths(ignored), nil
	}
	return e.findGitWork(ctx, written.Changes)
}

func formatPaths(paths []string) string {
	const maxListed = 5
	var quoted []string
	for _, filePath := range paths[:min(len(paths), maxListed)] {
		quoted = append(quoted, Path(filePath).String())
	}
	if len(paths) > maxListed {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(paths)-maxListed))
	}
	return strings.Join(quoted, ", ")
}

// listIgnoredWork returns the ignored paths in written that are neither a
// tool's output nor were brought to the parent.
func (e *forkExamination) listIgnoredWork(written snapshot.Difference) (paths []string) {
	for _, change := range written.Changes {
		if !change.New.Exists() || snapshot.InGit(change.Path) {
			continue
		}
		// A file that was ignored at a merge is in the base, whatever the rules are now.
		ignored := change.New.Is(snapshot.Ignored) || e.base.Lookup(change.Path).Is(snapshot.Ignored)
		if ignored && !snapshot.IsGenerated(change.Path) && !e.hasCopyInParent(change.After()) {
			paths = append(paths, change.Path)
		}
	}
	// These could not be compared, because one side's content was not stored.
	for _, filePath := range written.Ignored {
		if e.now.Lookup(filePath).Exists() && !snapshot.IsGenerated(filePath) {
			paths = append(paths, filePath)
		}
	}
	return paths
}

// hasCopyInParent reports whether a merge or checkout carried file's content,
// or the project has it at the same path. A read error counts as no.
func (e *forkExamination) hasCopyInParent(file snapshot.File) bool {
	matches := func(other snapshot.Entry) bool {
		same, err := snapshot.SameContent(file, snapshot.File{Path: file.Path, Entry: other})
		return same && err == nil
	}
	if slices.ContainsFunc(e.mergedFiles, func(layer *snapshot.Layer) bool { return matches(snapshot.Snapshot{layer}.Lookup(file.Path)) }) {
		return true
	}
	var info dirfd.Info
	err := e.store.in(e.store.cfg.Project, func(project *dirfd.Dir) (err error) {
		info, err = project.Lstat(file.Path)
		return err
	})
	return err == nil && matches(snapshot.Live(e.store.disk, e.store.cfg.Project, info))
}

// findGitWork examines each git directory that changes has a new file in. A
// fork in which the child never wrote to git costs no git process.
func (e *forkExamination) findGitWork(ctx context.Context, changes []snapshot.Change) (string, error) {
	// A child can make git block forever, with a FIFO for example, and gc excludes all other operations.
	ctx, cancel := context.WithTimeout(ctx, gitExaminationTimeout)
	defer cancel()
	gitDirectories := map[string]bool{}
	for _, change := range changes {
		if !change.New.Exists() || !snapshot.InGit(path.Dir(change.Path)) {
			continue
		}
		if name := path.Base(change.Path); name == "MERGE_AUTOSTASH" || name == "autostash" && strings.Contains(change.Path, "/rebase-") {
			return "it has an autostash in " + Path(change.Path).String(), nil
		}
		gitDirectories[e.findGitDirectory(change.Path)] = true
	}
	for _, gitDirectory := range slices.Sorted(maps.Keys(gitDirectories)) {
		enclosing, _, _ := strings.Cut(gitDirectory, "/.git")
		if e.now.Lookup(enclosing).Is(snapshot.Ignored) && snapshot.IsGenerated(enclosing) {
			continue // a package manager's checkout
		}
		work, err := (&repositoryExamination{forkExamination: e, gitDirectory: gitDirectory}).findWork(ctx)
		switch err = cmp.Or(ctx.Err(), err); {
		case err != nil:
			return "", fmt.Errorf("%v: %w", Path(gitDirectory), err)
		case work != "" && gitDirectory == ".git":
			return "it has " + work, nil
		case work != "":
			return fmt.Sprintf("its repository %v has %s", Path(gitDirectory), work), nil
		}
	}
	return "", nil
}

// findGitDirectory returns the innermost git directory that holds filePath: a
// .git, or a submodule's or linked worktree's directory inside one.
func (e *forkExamination) findGitDirectory(filePath string) string {
	for directory := path.Dir(filePath); ; directory = path.Dir(directory) {
		has := func(name string) bool { return e.now.Lookup(directory + "/" + name).Exists() }
		if snapshot.IsGit(path.Base(directory)) || has("HEAD") && (has("objects") || has("commondir")) {
			return directory
		}
	}
}
