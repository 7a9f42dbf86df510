package workspace

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/harness/harness/internal/workspace/snapshot"
)

// repositoryExamination asks git what one of a fork's git directories holds
// that the fork's birth, the project's repository and a remote all lack.
// Reflogs other than the stash's do not count: they hold what the child dropped.
type repositoryExamination struct {
	*forkExamination
	gitDirectory string // relative to the fork
	workTree     string // relative to the fork; "" if it has none there
	birthRefs    string // the bytes of every file that stored refs at the fork's birth
}

// gitRef is a ref, an older stash entry, or HEAD.
type gitRef struct {
	name, objectID string
	commitID       string // objectID, or the commit that its tag names; "" if it leads to no commit
	tagTime        int64  // of an annotated tag, in Unix seconds
}

func (r *repositoryExamination) runGit(ctx context.Context, stdin string, args ...string) (string, error) {
	if r.store.cfg.Git == nil {
		return "", errors.New("it has changed, and git cannot be run in this fork")
	}
	// The explicit paths keep git from discovering an enclosing repository.
	options := []string{"--git-dir=./" + r.gitDirectory, "--work-tree=./" + r.workTree,
		"--no-optional-locks", "--no-replace-objects", "-c", "core.fsmonitor=false", "-c", "core.bare=false"}
	output, err := r.store.git(ctx, r.child, stdin, append(options, args...)...)
	return strings.TrimSuffix(output, "\n"), err
}

// readFiles concatenates the files at and below filePath in snap.
func readFiles(snap snapshot.Snapshot, filePath string) string {
	entry := snap.Lookup(filePath)
	if !entry.IsDir() {
		content, _ := snapshot.File{Path: filePath, Entry: entry}.ReadAll() // what cannot be read counts as new
		return content + "\n"
	}
	directory := snap.Top()
	for name := range strings.SplitSeq(filePath, "/") {
		directory = directory.Sub(name)
	}
	var content strings.Builder
	for _, entry := range directory.List() {
		content.WriteString(readFiles(snap, filePath+"/"+entry.Name))
	}
	return content.String()
}

// containsObjectID reports whether content has objectID in binary, as a
// reftable and an index store it, or in hexadecimal.
func containsObjectID(content, objectID string) bool {
	binary, err := hex.DecodeString(objectID)
	return err == nil && objectID != "" && (strings.Contains(content, objectID) || strings.Contains(content, string(binary)))
}

func isObjectID(word string) bool {
	_, err := hex.DecodeString(word)
	return err == nil && (len(word) == 40 || len(word) == 64)
}

func (r *repositoryExamination) isLinkedWorktree() bool {
	return path.Base(path.Dir(r.gitDirectory)) == "worktrees" && r.now.Lookup(r.gitDirectory+"/commondir").Exists()
}

// findWork describes the first such content that it finds, or returns "".
func (r *repositoryExamination) findWork(ctx context.Context) (string, error) {
	if r.isLinkedWorktree() {
		return r.findLinkedWorktreeWork(ctx)
	}
	if snapshot.IsGit(path.Base(r.gitDirectory)) {
		r.workTree = path.Dir(r.gitDirectory)
	} else if relative, err := r.runGit(ctx, "", "config", "core.worktree"); err == nil {
		if workTree := path.Join(r.gitDirectory, relative); r.now.Lookup(workTree + "/.git").Exists() {
			r.workTree = workTree
		}
	}
	for _, name := range []string{"HEAD", "packed-refs", "refs", "reftable", "logs/refs/stash"} {
		r.birthRefs += readFiles(r.birth, r.gitDirectory+"/"+name)
	}
	if work, err := r.findUnmergedCommits(ctx); work != "" || err != nil {
		return work, err
	}
	return r.findStagedContent(ctx)
}

// listRefs returns the refs, and HEAD's commit, which is "" on an unborn branch.
func (r *repositoryExamination) listRefs(ctx context.Context) (refs []gitRef, head string, err error) {
	output, err := r.runGit(ctx, "", "for-each-ref", "--format=%(refname)%00%(objectname)%00%(objecttype)%00%(*objectname)%00%(*objecttype)%00%(taggerdate:unix)")
	if err != nil {
		return nil, "", err
	}
	for line := range strings.Lines(output) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\x00")
		if len(fields) != 6 {
			return nil, "", fmt.Errorf("git for-each-ref printed %q, expected 6 fields", line)
		}
		ref := gitRef{name: fields[0], objectID: fields[1]}
		if fields[2] == "commit" {
			ref.commitID = fields[1]
		} else if fields[4] == "commit" {
			ref.commitID = fields[3]
		}
		ref.tagTime, _ = strconv.ParseInt(fields[5], 10, 64) // only a tag has one
		if refs = append(refs, ref); ref.name != "refs/stash" {
			continue
		}
		entries, err := r.runGit(ctx, "", "rev-list", "--walk-reflogs", ref.name, "--")
		if err != nil {
			return nil, "", err
		}
		for commitID := range strings.FieldsSeq(entries) {
			refs = append(refs, gitRef{name: ref.name, objectID: commitID, commitID: commitID})
		}
	}
	head, err = r.runGit(ctx, "", "rev-parse", "--revs-only", "HEAD^{commit}")
	return refs, head, err
}

// listRemotePrefixes returns the ref prefix of each remote that outlives the fork.
func (r *repositoryExamination) listRemotePrefixes(ctx context.Context) (prefixes []string) {
	output, _ := r.runGit(ctx, "", "config", "--null", "--get-regexp", `^remote\..*\.url$`) // exits 1 with no remote
	stateDirectory := physical(filepath.Dir(r.store.cfg.Shared))
	for entry := range strings.SplitSeq(output, "\x00") {
		key, url, _ := strings.Cut(entry, "\n")
		url = strings.TrimPrefix(url, "file://")
		host, _, hasColon := strings.Cut(url, ":")
		durable := hasColon && !strings.Contains(host, "/")
		if filepath.IsAbs(url) {
			_, err := os.Stat(url)
			durable = err == nil && !strings.HasPrefix(physical(url), stateDirectory+"/")
		}
		if durable {
			prefixes = append(prefixes, "refs/remotes/"+strings.TrimSuffix(strings.TrimPrefix(key, "remote."), ".url")+"/")
		}
	}
	return prefixes
}

// listCommits returns, oldest first, the commits that included reach and excluded do not.
func (r *repositoryExamination) listCommits(ctx context.Context, included, excluded []string) ([]string, error) {
	var stdin strings.Builder
	for _, objectID := range included {
		stdin.WriteString(objectID + "\n")
	}
	for _, objectID := range excluded {
		stdin.WriteString("^" + objectID + "\n")
	}
	output, err := r.runGit(ctx, stdin.String(), "rev-list", "--reverse", "--topo-order", "--ignore-missing", "--stdin")
	return strings.Fields(output), err
}

// filterReachableInProject returns the objectIDs that a ref or reflog of the
// project's own repository reaches. If git cannot tell, it returns none.
func (r *repositoryExamination) filterReachableInProject(ctx context.Context, objectIDs []string) []string {
	runGit := func(objectIDs []string, args ...string) (string, error) {
		return r.store.git(ctx, Root, strings.Join(objectIDs, "\n")+"\n", append([]string{"-C", "./" + r.workTree}, args...)...)
	}
	output, err := runGit(objectIDs, "rev-list", "--no-walk", "--ignore-missing", "--stdin")
	existing := strings.Fields(output)
	if err != nil || len(existing) == 0 {
		return nil
	}
	if output, err = runGit(existing, "rev-list", "--stdin", "--not", "--all", "--reflog"); err != nil {
		return nil
	}
	unreachable := newSet(strings.Fields(output))
	return slices.DeleteFunc(existing, func(objectID string) bool { return unreachable[objectID] })
}

func newSet(members []string) map[string]bool {
	set := make(map[string]bool, len(members))
	for _, member := range members {
		set[member] = true
	}
	return set
}

// listNewCommits returns the commits that exist only in this fork, and tips
// that reach all the others. It removes the inherited refs from refs.
func (r *repositoryExamination) listNewCommits(ctx context.Context, refs *[]gitRef, head string) (commits, oldTips []string, err error) {
	oldTips = slices.DeleteFunc(strings.Fields(r.birthRefs), func(word string) bool { return !isObjectID(word) })
	textTips, remotePrefixes, tips := newSet(oldTips), r.listRemotePrefixes(ctx), strings.Fields(head)
	hasReftable := r.birth.Lookup(r.gitDirectory + "/reftable").Exists()
	isInherited := func(objectID string) bool {
		return textTips[objectID] || hasReftable && containsObjectID(r.birthRefs, objectID)
	}
	*refs = slices.DeleteFunc(*refs, func(ref gitRef) bool {
		if isInherited(ref.objectID) || slices.ContainsFunc(remotePrefixes, func(prefix string) bool { return strings.HasPrefix(ref.name, prefix) }) {
			oldTips = append(oldTips, ref.objectID)
			return true
		}
		tips = append(tips, ref.objectID)
		return false
	})
	if commits, err = r.listCommits(ctx, tips, oldTips); err != nil || len(commits) == 0 {
		return nil, oldTips, err
	}
	tipCount := len(oldTips)
	oldTips = append(oldTips, r.filterReachableInProject(ctx, commits)...)
	oldTips = append(oldTips, slices.DeleteFunc(slices.Clone(commits), func(commitID string) bool { return !isInherited(commitID) })...)
	if len(oldTips) > tipCount {
		commits, err = r.listCommits(ctx, tips, oldTips)
	}
	return commits, oldTips, err
}

func (r *repositoryExamination) findUnmergedCommits(ctx context.Context) (string, error) {
	// Unlike for-each-ref, this fails on a ref that is corrupt.
	if _, err := r.runGit(ctx, "", "rev-list", "--max-count=0", "--all"); err != nil {
		return "", err
	}
	refs, head, err := r.listRefs(ctx)
	if err != nil {
		return "", err
	}
	newCommits, oldTips, err := r.listNewCommits(ctx, &refs, head)
	if err != nil {
		return "", err
	}
	var checkedOut []string
	if head != "" && len(newCommits) > 0 {
		if checkedOut, err = r.listCommits(ctx, []string{head}, oldTips); err != nil {
			return "", err
		}
	}
	isNew, isCheckedOut := newSet(newCommits), newSet(checkedOut)
	for _, ref := range refs {
		isTag := strings.HasPrefix(ref.name, "refs/tags/")
		switch {
		case ref.name == "refs/stash" && isNew[ref.commitID]:
			return "a stash", nil
		case ref.commitID == "",
			ref.commitID != ref.objectID && ref.tagTime >= r.birthTime.Unix(), // an older tag was fetched
			isNew[ref.commitID] && (!isCheckedOut[ref.commitID] || isTag && ref.commitID != head):
			return "work on " + Path(ref.name).String(), nil
		}
	}
	switch {
	case len(checkedOut) == 0:
		return "", nil
	case r.workTree == "" || !r.birth.Lookup(r.gitDirectory).Exists():
		return "commits, which a merge does not carry", nil
	}
	return r.findRevertedContent(ctx, checkedOut)
}

// findLinkedWorktreeWork examines a worktree that the child added. Its branch
// is among the main git directory's refs, and its files, if they are inside
// the fork, among the fork's.
func (r *repositoryExamination) findLinkedWorktreeWork(ctx context.Context) (string, error) {
	if detached, err := r.runGit(ctx, "", "rev-list", "--max-count=1", "--ignore-missing", "HEAD", "--not", "--branches", "--tags", "--remotes", "--"); detached != "" || err != nil {
		return "commits on a detached HEAD", err
	}
	directory := path.Dir(strings.TrimSpace(readFiles(r.now, r.gitDirectory+"/gitdir")))
	if !path.IsAbs(directory) {
		directory = path.Join(r.gitDirectory, directory)
	}
	for _, top := range []string{physical(r.store.folder(r.child)), r.store.cfg.Project} {
		directory = strings.TrimPrefix(directory, top+"/")
	}
	if r.now.Lookup(directory + "/.git").Exists() {
		r.workTree = directory
	} else if result, err := r.store.cfg.Git(ctx, r.child, nil, "-C", directory, "version"); err != nil {
		return "", err
	} else if result.Exit == 0 { // the directory still exists in the child's sandbox
		if status, err := r.store.git(ctx, r.child, "", "-C", directory, "--no-optional-locks", "status", "--porcelain"); status != "" || err != nil {
			return "uncommitted changes in " + Path(directory).String(), err
		}
	}
	return r.findStagedContent(ctx)
}
