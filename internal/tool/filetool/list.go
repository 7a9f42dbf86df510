package filetool

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/harness/harness/budgets"
)

// list names a folder's entries. It gives no sizes and opens none of them, so
// neither its text nor its cost depends on what they hold.
func (j *job) list(fsys fs.FS, name string) error {
	info, err := fs.Stat(fsys, name)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		j.resp.Text = entryLine(path.Base(j.req.Path), info.Mode())
		return nil
	}
	entries, err := j.entries(fsys, name)
	if err != nil {
		return err
	}
	var text strings.Builder
	if j.resp.Path == Volumes {
		text.WriteString("agents/\noutput/\n")
		entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return isVirtualEntry(e.Name()) })
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return cmp.Compare(a.Name(), b.Name()) })
	for _, e := range entries {
		text.WriteString(entryLine(e.Name(), e.Type()))
	}
	j.resp.Text = cmp.Or(text.String(), "[The folder is empty.]")
	return nil
}

// entries reads a folder, stopping one entry past the allowance.
func (j *job) entries(fsys fs.FS, name string) ([]fs.DirEntry, error) {
	f, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	dir, ok := f.(fs.ReadDirFile)
	if !ok {
		return nil, errors.New("it cannot be listed")
	}
	allowance := ListAllowance()
	var entries []fs.DirEntry
	for {
		batch, err := dir.ReadDir(MaxListItems + 1 - len(entries))
		j.resp.Work.Charge(budgets.Items, int64(len(batch)))
		entries = append(entries, batch...)
		if err := allowance.Check(int64(len(entries))); err != nil {
			return nil, fmt.Errorf("%w; name an entry, or use bash with a pattern", err)
		}
		if errors.Is(err, io.EOF) {
			return entries, nil
		} else if err != nil {
			return nil, err
		}
	}
}

// entryLine marks the kinds of entry as ls -F does.
func entryLine(name string, mode fs.FileMode) string {
	mark := ""
	switch mode.Type() {
	case fs.ModeDir:
		mark = "/"
	case fs.ModeSymlink:
		mark = "@"
	case fs.ModeNamedPipe:
		mark = "|"
	case fs.ModeSocket:
		mark = "="
	}
	return display(name) + mark + "\n"
}

// ListAllowance bounds the entries of one listing.
func ListAllowance() budgets.Allowance {
	return budgets.Allowance{Job: "ls", Counter: budgets.Items, Limit: MaxListItems}
}
