package workspace

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/harness/harness/internal/workspace/dirfd"
	"github.com/harness/harness/internal/workspace/patch"
	"github.com/harness/harness/internal/workspace/snapshot"
)

// Branch commits a settled child's unmerged changes to a new git branch in its
// parent's repository. It leaves the files, the index and HEAD alone, and the
// work unmerged. The branch starts at HEAD, and its last commit is exactly the
// child's change: if the child started from other versions of those files
// than HEAD has, a commit before it holds them.
func (s *Store) Branch(ctx context.Context, id, child, name string) (report Report, err error) {
	err = s.run(ctx, "branch "+child, family(child), func() error {
		if s.cfg.Git == nil {
			return errors.New("it needs git")
		}
		op, _, _, err := s.unmerged(ctx, child)
		if err != nil {
			return err
		}
		if report = op.report.WithChanges(summary(snapshot.Difference{Changes: op.Changes})); report.Changed() == 0 {
			return errors.New("it has no unmerged changes, so no branch was made")
		}
		report.Branch = name
		b := branch{ref: "refs/heads/" + name, trailer: "Harness-Id: " + digest(s.cfg.Dir+id)}
		b.git = func(stdin string, args ...string) (string, error) {
			out, err := s.git(ctx, Parent(child), stdin, args...)
			return strings.TrimSuffix(out, "\n"), err
		}
		if made, err := b.inspect(name); made || err != nil {
			return err
		}
		if err = b.commit(child, op.Changes); err != nil && b.prefix != "" && Parent(child) == Root {
			return fmt.Errorf("%w; the repository's git folder lies outside the project, so the run needs --writable for it", err)
		}
		return err
	})
	return report, err
}

// gitFunc runs git, and returns its output without the last line break.
type gitFunc func(stdin string, args ...string) (string, error)

// branch is a git branch being made.
type branch struct {
	git          gitFunc
	ref, trailer string
	prefix       string            // of the workspace, within its repository
	head         string            // empty before the first commit
	tree         map[string]string // HEAD's "MODE HASH", by path
}

// inspect reads the repository, and reports whether an earlier attempt with
// the same id has made the branch.
func (b *branch) inspect(name string) (made bool, err error) {
	if b.prefix, err = b.git("", "rev-parse", "--show-prefix"); err != nil {
		return false, fmt.Errorf("it needs a git repository: %w", err)
	}
	if _, err := b.git("", "check-ref-format", b.ref); err != nil || name == "HEAD" || strings.HasPrefix(name, "-") {
		return false, fmt.Errorf("%q is not a valid branch name", name)
	}
	switch tip, err := b.git("", "for-each-ref", "--format=%(refname) %(contents)", b.ref); {
	case err != nil || strings.Contains(tip, b.trailer):
		return true, err
	case tip != "":
		return false, fmt.Errorf("the branch %q exists; choose another name", name)
	}
	if current, _ := b.git("", "symbolic-ref", "--quiet", "HEAD"); current == b.ref {
		return false, fmt.Errorf("%q is the current branch; choose another name", name)
	}
	b.tree = map[string]string{}
	if b.head, err = b.git("", "rev-parse", "--revs-only", "HEAD^{commit}"); b.head == "" || err != nil {
		return false, err
	}
	listing, err := b.git("", "ls-tree", "-r", "-z", "--full-tree", b.head)
	for row := range strings.SplitSeq(listing, "\x00") {
		about, path, _ := strings.Cut(row, "\t")
		b.tree[path] = strings.Replace(about, " blob ", " ", 1)
	}
	return false, err
}

// lines returns the fast-import commands that put one side of the changes in
// place, deletions first.
func (b *branch) lines(changes []snapshot.Change, side func(snapshot.Change) snapshot.File) (string, error) {
	files := make([]snapshot.File, len(changes))
	for i, c := range changes {
		files[i] = side(c)
	}
	blobs, err := storeBlobs(b.git, files)
	if err != nil {
		return "", err
	}
	var deletions, writes strings.Builder
	for _, c := range changes {
		path := b.prefix + c.Path
		blob := blobs[c.Path]
		switch blob {
		case b.tree[path]:
		case "":
			fmt.Fprintf(&deletions, "D %s\n", patch.Quote(path))
		default:
			fmt.Fprintf(&writes, "M %s %s\n", blob, patch.Quote(path))
		}
		b.tree[path] = blob
	}
	return deletions.String() + writes.String(), nil
}

// admits refuses changes that no commit of this repository can hold.
func (b *branch) admits(changes []snapshot.Change) error {
	for _, c := range changes {
		for dir, _ := dirfd.Split(b.prefix + c.Path); dir != ""; dir, _ = dirfd.Split(dir) {
			if strings.HasPrefix(b.tree[dir], "160000 ") {
				return fmt.Errorf("%v lies in a submodule, which a branch cannot hold; merge it instead", Path(c.Path))
			}
		}
	}
	return nil
}

func (b *branch) commit(child string, changes []snapshot.Change) error {
	if err := b.admits(changes); err != nil {
		return err
	}
	start, err := b.lines(changes, snapshot.Change.Before)
	if err != nil {
		return err
	}
	work, err := b.lines(changes, snapshot.Change.After)
	if err != nil {
		return err
	}
	who, err := b.git("", "var", "GIT_COMMITTER_IDENT")
	if err != nil { // git has no name for the user
		who, err = b.git("", "-c", "user.name=harness", "-c", "user.email=harness@localhost", "var", "GIT_COMMITTER_IDENT")
	}
	if err != nil {
		return err
	}
	var stream strings.Builder
	if b.head != "" {
		fmt.Fprintf(&stream, "reset %s\nfrom %s\n", b.ref, b.head)
	}
	add := func(message, files string) {
		fmt.Fprintf(&stream, "commit %s\ncommitter %s\ndata %d\n%s%s\n", b.ref, who, len(message), message, files)
	}
	if start != "" {
		add("Record the files that "+child+" started from\n", start)
	}
	add("Add the work of "+child+"\n\n"+b.trailer+"\n", work)
	_, err = fastImport(b.git, stream.String())
	return err
}
