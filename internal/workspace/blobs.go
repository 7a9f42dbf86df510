package workspace

import (
	"fmt"
	"slices"
	"strings"

	"github.com/harness/harness/internal/workspace/patch"
	"github.com/harness/harness/internal/workspace/snapshot"
)

// conversion is what git may do to a file's content when it stores it.
type conversion uint8

const (
	verbatim conversion = iota
	lineEnds
	anything
)

// conversions asks git which files it may convert.
func conversions(git gitFunc, files []snapshot.File) (map[string]conversion, error) {
	autocrlf, err := git("", "config", "--default=false", "core.autocrlf")
	if err != nil {
		return nil, err
	}
	found := map[string]conversion{}
	var paths strings.Builder
	for _, f := range files {
		if paths.WriteString("./" + f.Path + "\x00"); autocrlf != "false" {
			found[f.Path] = lineEnds
		}
	}
	out, err := git(paths.String(), "check-attr", "--all", "--stdin", "-z")
	effects := map[string]conversion{
		"text": lineEnds, "eol": lineEnds, "crlf": lineEnds, "filter": anything, "ident": anything, "working-tree-encoding": anything,
	}
	for row := range slices.Chunk(strings.Split(out, "\x00"), 3) {
		if path := strings.TrimPrefix(row[0], "./"); len(row) == 3 && row[2] != "unset" {
			found[path] = max(found[path], effects[row[1]])
		}
	}
	return found, err
}

// batchBytes bounds the content that waits for one run of git.
const batchBytes = 16 << 20

// blobs stores files in a repository.
type blobs struct {
	git     gitFunc
	stored  map[string]string // "MODE HASH", by path
	waiting []snapshot.File
	stream  strings.Builder // their content, for fast-import
}

// storeBlobs stores files as git add would, and returns the "MODE HASH" of
// each that exists. Only a file that git may convert costs a process.
func storeBlobs(git gitFunc, files []snapshot.File) (map[string]string, error) {
	converts, err := conversions(git, files)
	b := blobs{git: git, stored: map[string]string{}}
	for i := 0; i < len(files) && err == nil; i++ {
		if f := files[i]; f.Exists() {
			err = b.add(f, converts[f.Path])
		}
	}
	if err != nil {
		return nil, err
	}
	return b.stored, b.flush()
}

func (b *blobs) add(f snapshot.File, c conversion) error {
	text, err := f.ReadAll()
	if err != nil {
		return err
	}
	if f.IsFile() && (len(text) > batchBytes || c == anything || c == lineEnds && strings.Contains(text, "\r\n")) {
		hash, err := b.git(text, "hash-object", "-w", "--stdin", "--path="+f.Path)
		b.stored[f.Path] = patch.Mode(f.Entry) + " " + hash
		return err
	}
	b.waiting = append(b.waiting, f)
	fmt.Fprintf(&b.stream, "blob\nmark :1\ndata %d\n%s\nget-mark :1\n", len(text), text)
	if b.stream.Len() < batchBytes {
		return nil
	}
	return b.flush()
}

func (b *blobs) flush() error {
	if len(b.waiting) == 0 {
		return nil
	}
	out, err := fastImport(b.git, b.stream.String())
	if err != nil {
		return err
	}
	hashes := strings.Fields(out)
	if len(hashes) != len(b.waiting) {
		return fmt.Errorf("git named %d of %d files that it was given", len(hashes), len(b.waiting))
	}
	for i, f := range b.waiting {
		b.stored[f.Path] = patch.Mode(f.Entry) + " " + hashes[i]
	}
	b.waiting = nil
	b.stream.Reset()
	return nil
}

func fastImport(git gitFunc, commands string) (string, error) {
	return git(commands+"done\n", "-c", "core.fsync=all", "fast-import", "--quiet", "--done")
}
