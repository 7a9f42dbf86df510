package workspace

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/harness/harness/internal/workspace/snapshot"
)

// blobChange is one path in git's raw diff format. A side that is absent, or a
// submodule, has the ID "".
type blobChange struct{ path, oldID, newID string }

// listBlobChanges runs a git command that prints a raw diff.
func (r *repositoryExamination) listBlobChanges(ctx context.Context, stdin, command string, args ...string) (changes []blobChange, err error) {
	output, err := r.runGit(ctx, stdin, append([]string{command, "--raw", "-z", "--no-abbrev", "--no-renames"}, args...)...)
	if err != nil || output == "" {
		return nil, err
	}
	for record := range slices.Chunk(strings.Split(strings.TrimSuffix(output, "\x00"), "\x00"), 2) {
		fields := strings.Fields(strings.TrimPrefix(record[0], ":"))
		if len(record) != 2 || len(fields) != 5 {
			return nil, fmt.Errorf("git %s printed %q, expected 5 fields and a path", command, record)
		}
		for side, mode := range fields[:2] {
			if mode == "000000" || mode == "160000" {
				fields[2+side] = ""
			}
		}
		changes = append(changes, blobChange{record[1], fields[2], fields[3]})
	}
	return changes, nil
}

func (r *repositoryExamination) lookUpFile(snap snapshot.Snapshot, filePath string) snapshot.File {
	filePath = path.Join(r.workTree, filePath)
	return snapshot.File{Path: filePath, Entry: snap.Lookup(filePath)}
}

// hashBlob returns the ID that git gives file's unfiltered content, in the
// object format whose IDs have idLength digits, or "" if there is no such file.
func hashBlob(file snapshot.File, idLength int) (string, error) {
	if !file.IsLeaf() {
		return "", nil
	}
	content, err := file.Open()
	if err != nil {
		return "", err
	}
	defer content.Close()
	hash := sha1.New()
	if idLength == 2*sha256.Size {
		hash = sha256.New()
	}
	fmt.Fprintf(hash, "blob %d\x00", max(file.Size, int64(len(file.Text))))
	_, err = io.Copy(hash, content)
	return hex.EncodeToString(hash.Sum(nil)), err
}

// findRevertedContent searches commits, the checked-out branch's new ones,
// oldest first, for a version of a file that the child took back. A version
// that later edits replaced is not work: its successor was merged.
func (r *repositoryExamination) findRevertedContent(ctx context.Context, commits []string) (string, error) {
	changes, err := r.listBlobChanges(ctx, strings.Join(commits, "\n")+"\n", "diff-tree", "-r", "--root", "--no-commit-id", "--stdin")
	if err != nil {
		return "", err
	}
	versions, preserved := map[string][]string{}, map[string]bool{"": true}
	for _, change := range changes {
		if versions[change.path] == nil {
			versions[change.path], preserved[change.oldID] = []string{change.oldID}, true
		}
		versions[change.path] = append(versions[change.path], change.newID)
	}
	var reverts []revert
	for filePath, history := range versions {
		file := r.lookUpFile(r.now, filePath)
		current, err := hashBlob(file, len(commits[0]))
		if err != nil {
			return "", err
		}
		unchanged, err := snapshot.SameContent(r.lookUpFile(r.birth, filePath), file)
		if err != nil {
			return "", err
		}
		if unchanged {
			history = append([]string{current}, history...) // no merge carried any version of it
		}
		// Returning to an earlier version reverts those in between.
		var ancestry []string
		for _, blobID := range append(history, current) {
			if index := slices.Index(ancestry, blobID); index >= 0 {
				reverts = append(reverts, revert{filePath, slices.Clone(ancestry[index+1:]), blobID == ""})
				ancestry = ancestry[:index]
			}
			ancestry = append(ancestry, blobID)
		}
		maps.Copy(preserved, newSet(ancestry)) // for any path, since files are renamed
	}
	if paths := listLostPaths(reverts, preserved); len(paths) > 0 {
		return "commits with reverted content in " + formatPaths(paths), nil
	}
	return "", nil
}

// revert is a series of versions of one path that a later version took back.
type revert struct {
	path     string
	blobIDs  []string // oldest first
	deletion bool     // the path was deleted after the last of them
}

// listLostPaths returns the paths of the reverts with a blob that is not in
// preserved. Deleting a path whose last version is preserved is a rename, which
// preserves the earlier versions too.
func listLostPaths(reverts []revert, preserved map[string]bool) (paths []string) {
	for previousCount := -1; previousCount != len(preserved); {
		previousCount = len(preserved)
		for _, r := range reverts {
			if r.deletion && len(r.blobIDs) > 0 && preserved[r.blobIDs[len(r.blobIDs)-1]] {
				maps.Copy(preserved, newSet(r.blobIDs))
			}
		}
	}
	for _, r := range reverts {
		if slices.ContainsFunc(r.blobIDs, func(blobID string) bool { return !preserved[blobID] }) {
			paths = append(paths, r.path)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(paths)))
}

// findStagedContent searches the index for content that the child staged and
// that is in neither HEAD nor the work tree.
func (r *repositoryExamination) findStagedContent(ctx context.Context) (string, error) {
	tree, err := r.runGit(ctx, "", "rev-parse", "--revs-only", "HEAD^{tree}")
	if err == nil && tree == "" {
		tree, err = r.runGit(ctx, "", "hash-object", "-t", "tree", "--stdin") // an unborn branch has the empty tree
	}
	if err != nil {
		return "", err
	}
	staged, err := r.listBlobChanges(ctx, "", "diff-index", "--cached", "--ita-invisible-in-index", tree, "--")
	if err != nil || len(staged) == 0 {
		return "", err
	}
	birthIndex := readFiles(r.birth, r.gitDirectory+"/index")
	if sharedIndex, _ := r.runGit(ctx, "", "rev-parse", "--shared-index-path"); sharedIndex != "" {
		birthIndex += readFiles(r.birth, r.gitDirectory+"/"+path.Base(sharedIndex))
	}
	var paths []string
	for _, change := range staged {
		if change.newID == "" || change.newID == change.oldID {
			continue
		}
		current, err := hashBlob(r.lookUpFile(r.now, change.path), len(tree))
		if err != nil {
			return "", err
		}
		if current != change.newID && !containsObjectID(birthIndex, change.newID) {
			paths = append(paths, change.path)
		}
	}
	if len(paths) == 0 {
		return "", nil
	}
	return "content that is only staged in " + formatPaths(paths), nil
}
