// Package patch writes changes in the form that git apply takes.
package patch

import (
	"bufio"
	"cmp"
	"crypto/sha1"
	"encoding/hex"
	"fmt"
	"io"
	"strings"

	"github.com/harness/harness/internal/workspace/lines"
	"github.com/harness/harness/internal/workspace/snapshot"
)

// Write writes one patch for all the changes. Git knows no permission but
// "executable", so a change of any other alone is left out.
func Write(w io.Writer, changes []snapshot.Change) error {
	out := bufio.NewWriter(w)
	for _, c := range changes {
		parts := []snapshot.Change{c}
		if c.Old.Exists() && c.New.Exists() && c.Old.Mode.Type() != c.New.Mode.Type() {
			parts = []snapshot.Change{{Path: c.Path, Old: c.Old}, {Path: c.Path, New: c.New}}
		}
		for _, part := range parts {
			if err := write(out, part); err != nil {
				return err
			}
		}
	}
	return out.Flush()
}

// side is one version of a file. The zero value is "no file".
type side struct {
	file   snapshot.File
	mode   string
	hash   string
	text   string
	binary bool
}

// Mode returns the mode that git gives a file or a link.
func Mode(e snapshot.Entry) string {
	switch {
	case !e.IsFile():
		return "120000"
	case e.Mode&0o100 != 0:
		return "100755"
	}
	return "100644"
}

func load(f snapshot.File) (s side, err error) {
	s = side{file: f, hash: strings.Repeat("0", 2*sha1.Size), binary: f.Size > lines.MaxSize}
	if !f.Exists() {
		return s, nil
	}
	s.mode = Mode(f.Entry)
	if !s.binary {
		if s.text, err = f.ReadAll(); err != nil {
			return s, err
		}
		s.file.Entry, s.binary = f.WithText(s.text), lines.Binary(s.text)
	}
	sum := sha1.New()
	fmt.Fprintf(sum, "blob %d\x00", s.file.Size)
	err = copyContent(sum, s.file)
	s.hash = hex.EncodeToString(sum.Sum(nil))
	return s, err
}

func copyContent(w io.Writer, f snapshot.File) error {
	r, err := f.Open()
	if err != nil {
		return err
	}
	defer r.Close()
	_, err = io.CopyN(w, r, f.Size)
	return err
}

func write(out *bufio.Writer, c snapshot.Change) error {
	if max(c.Old.Size, c.New.Size) > snapshot.MaxReadSize {
		// Git applies no patch of this size, and refuses one with this line.
		a, b := Quote("a/"+c.Path), Quote("b/"+c.Path)
		fmt.Fprintf(out, "diff --git %s %s\nBinary files %[1]s and %[2]s differ\n", a, b)
		return nil
	}
	before, err := load(c.Before())
	if err != nil {
		return err
	}
	after, err := load(c.After())
	if c.New.Vanished(err) {
		after, err = load(snapshot.File{Path: c.Path})
	}
	if err != nil || before.mode == after.mode && before.hash == after.hash {
		return err
	}
	header(out, c.Path, before, after)
	switch {
	case before.hash == after.hash:
	case before.binary || after.binary:
		fmt.Fprint(out, "GIT binary patch\n")
		return cmp.Or(literal(out, after.file), literal(out, before.file))
	case before.text != after.text:
		fmt.Fprintf(out, "--- %s\n+++ %s\n", label("a/", before), label("b/", after))
		hunks(out, lines.Split(before.text), lines.Split(after.text))
	}
	return nil
}

func header(out *bufio.Writer, path string, before, after side) {
	fmt.Fprintf(out, "diff --git %s %s\n", Quote("a/"+path), Quote("b/"+path))
	mode := ""
	switch {
	case before.mode == "":
		fmt.Fprintf(out, "new file mode %s\n", after.mode)
	case after.mode == "":
		fmt.Fprintf(out, "deleted file mode %s\n", before.mode)
	case before.mode != after.mode:
		fmt.Fprintf(out, "old mode %s\nnew mode %s\n", before.mode, after.mode)
	default:
		mode = " " + after.mode
	}
	// Git applies a binary patch only under the full names of both blobs.
	digits := 7
	if before.binary || after.binary {
		digits = len(after.hash)
	}
	if before.hash != after.hash {
		fmt.Fprintf(out, "index %s..%s%s\n", before.hash[:digits], after.hash[:digits], mode)
	}
}

func label(prefix string, s side) string {
	if s.mode == "" {
		return "/dev/null"
	}
	name := Quote(prefix + s.file.Path)
	if strings.Contains(name, " ") {
		name += "\t"
	}
	return name
}

// Quote writes a path as git does: as it is, or as a C string.
func Quote(path string) string {
	var b strings.Builder
	for _, c := range []byte(path) {
		switch {
		case c == '"' || c == '\\':
			b.Write([]byte{'\\', c})
		case c < ' ' || c > '~':
			fmt.Fprintf(&b, `\%03o`, c)
		default:
			b.WriteByte(c)
		}
	}
	if b.Len() == len(path) {
		return path
	}
	return `"` + b.String() + `"`
}

// around is the number of unchanged lines shown on each side of an edit.
const around = 3

func hunks(out *bufio.Writer, a, b []string) {
	for edits := lines.Diff(a, b); len(edits) > 0; {
		n := 1
		for n < len(edits) && edits[n].Start-edits[n-1].End <= 2*around {
			n++
		}
		first, last := edits[0], edits[n-1]
		head, tail := min(around, first.Start), min(around, len(a)-last.End)
		fmt.Fprintf(out, "@@ -%s +%s @@\n", span(first.Start-head, last.End+tail), span(first.ReplStart-head, last.ReplEnd+tail))
		next := first.Start - head
		for _, e := range edits[:n] {
			emit(out, " ", a[next:e.Start])
			emit(out, "-", a[e.Start:e.End])
			emit(out, "+", b[e.ReplStart:e.ReplEnd])
			next = e.End
		}
		emit(out, " ", a[next:next+tail])
		edits = edits[n:]
	}
}

func span(start, end int) string {
	return fmt.Sprintf("%d,%d", min(start+1, end), end-start)
}

func emit(out *bufio.Writer, sign string, text []string) {
	for _, line := range text {
		fmt.Fprint(out, sign, line)
		if !strings.HasSuffix(line, "\n") {
			fmt.Fprint(out, "\n\\ No newline at end of file\n")
		}
	}
}
