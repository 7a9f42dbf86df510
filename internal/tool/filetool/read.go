package filetool

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"unicode/utf8"

	"github.com/harness/harness/budgets"
	"github.com/harness/harness/internal/redact"
)

// The limits of the operations that only read.
const (
	DefaultLines   = 2000      // lines in a window when no limit is given
	MaxWindowBytes = 64 << 10  // text in one window
	MaxLineBytes   = 4000      // the part of one line that a window shows
	MaxScanBytes   = 1 << 30   // bytes read to reach the end of a window
	MaxCatBytes    = 128 << 10 // a file that cat returns whole
	MaxListItems   = 2000      // entries in a listing
)

const bufferBytes = 64 << 10

// read returns a window of numbered lines, or an image. It reads past the
// window, to count the lines and take the version, only in a file small enough
// to be overwritten.
func (j *job) read(fsys fs.FS, name string) error {
	if j.req.Offset < 0 || j.req.Limit < 0 {
		return errors.New("offset and limit cannot be negative; the first line is 1")
	}
	f, info, err := openRegular(fsys, name)
	if err != nil {
		return err
	}
	defer f.Close()
	var from io.Reader = metered{f, &j.resp.Work}
	digest, whole := sha256.New(), info.Size() <= MaxChangeBytes
	if whole {
		from = io.TeeReader(from, digest)
	}
	in := bufio.NewReaderSize(from, bufferBytes)
	head, err := in.Peek(sniffBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if imageType(head) != "" {
		return j.readImage(in, info.Size())
	}
	if err := checkText(head); err != nil {
		return err
	}
	w := window{first: max(j.req.Offset, 1), limit: cmp.Or(j.req.Limit, DefaultLines), secrets: j.req.Secrets}
	if err := w.fill(&lineReader{in: in}, whole); err != nil {
		return err
	}
	if whole {
		j.resp.Work.Charge(budgets.BytesHashed, j.resp.Work[budgets.BytesRead])
		j.resp.Version = Version(hex.EncodeToString(digest.Sum(nil)))
		j.resp.Unread = w.unread
	}
	j.resp.Text, err = w.render()
	return err
}

// A lineReader streams lines of any length, keeping only the start of each.
type lineReader struct {
	in      *bufio.Reader
	scanned int64
	start   []byte
}

// next returns the start of a line, valid until the next call, and the line's
// length. Both include its line end. A length of 0 is the end of the file.
func (r *lineReader) next() ([]byte, int64, error) {
	before := r.scanned
	part, err := r.in.ReadSlice('\n')
	start := part
	if errors.Is(err, bufio.ErrBufferFull) {
		r.start = append(r.start[:0], part...)
		start = r.start
	}
	for {
		if r.scanned += int64(len(part)); r.scanned > MaxScanBytes {
			allowance := budgets.Allowance{Job: "read", Counter: budgets.BytesRead, Limit: MaxScanBytes}
			return nil, 0, fmt.Errorf("%w; use bash, for example `tail`", allowance.Check(r.scanned))
		}
		switch {
		case err == nil, errors.Is(err, io.EOF):
			return start, r.scanned - before, nil
		case errors.Is(err, bufio.ErrBufferFull):
			part, err = r.in.ReadSlice('\n')
		default:
			return nil, 0, err
		}
	}
}

// A window gathers a run of numbered lines.
type window struct {
	first, limit int
	secrets      *redact.Set

	text    strings.Builder
	shown   int
	seen    int  // lines read, shown or not
	atEnd   bool // seen is the file's total
	invalid bool // a shown line is not UTF-8
	unread  []LineRange
}

func (w *window) fill(lines *lineReader, toEnd bool) error {
	for {
		start, size, err := lines.next()
		if err != nil || size == 0 {
			w.atEnd = true
			return err
		}
		w.seen++
		switch {
		case w.seen < w.first:
			w.unread = appendLine(w.unread, w.seen)
		case w.shown < w.limit && w.text.Len() < MaxWindowBytes:
			w.show(start, size)
		case !toEnd:
			return nil
		default:
			w.unread = appendLine(w.unread, w.seen)
		}
	}
}

func (w *window) show(start []byte, size int64) {
	if w.seen == 1 && bytes.HasPrefix(start, []byte(bom)) {
		start, size = start[len(bom):], size-int64(len(bom))
	}
	body, _ := splitLineEnd(string(start))
	line, isTruncated := truncateLine(w.secrets.Redact(body), size, size > int64(len(start)))
	if isTruncated {
		w.unread = appendLine(w.unread, w.seen)
	}
	w.invalid = w.invalid || !utf8.ValidString(line)
	w.text.WriteString(numbered(w.seen, line))
	w.shown++
}

// splitLineEnd splits line before its LF or CRLF. lineEnd is empty if it has neither.
func splitLineEnd(line string) (body, lineEnd string) {
	body, hasLF := strings.CutSuffix(line, "\n")
	if hasLF {
		body = strings.TrimSuffix(body, "\r")
	}
	return body, line[len(body):]
}

// truncationMarker follows the part of a long line that read shows.
const truncationMarker = "… [cut: this line has "

// truncateLine limits body, a redacted line of size bytes in its file, to
// MaxLineBytes. isPartial says that body is only the start of the line.
func truncateLine(body string, size int64, isPartial bool) (line string, isTruncated bool) {
	if len(body) <= MaxLineBytes && !isPartial {
		return body, false
	}
	if len(body) <= MaxLineBytes { // placeholders shortened it, and it may end inside another secret
		body = body[:strings.LastIndexByte(body, ']')+1]
	}
	return fmt.Sprintf("%s%s%d bytes; use bash to see the rest]", clip(body, MaxLineBytes), truncationMarker, size), true
}

// numbered formats one line, given without its line end.
func numbered(number int, line string) string { return fmt.Sprintf("%6d\t%s\n", number, line) }

func (w *window) render() (string, error) {
	switch last := w.first + w.shown - 1; {
	case w.seen == 0:
		return emptyFile, nil
	case w.shown == 0:
		return "", fmt.Errorf("offset %d is past the end; the file has %s", w.first, count(w.seen, "line"))
	case !w.atEnd:
		fmt.Fprintf(&w.text, "[Lines %d-%d of a very large file. Read on with offset=%d.]\n", w.first, last, last+1)
	case last < w.seen:
		fmt.Fprintf(&w.text, "[Lines %d-%d of %d. Read on with offset=%d.]\n", w.first, last, w.seen, last+1)
	}
	if w.invalid {
		w.text.WriteString(notUTF8)
	}
	return w.text.String(), nil
}

const (
	emptyFile = "[The file is empty.]"
	notUTF8   = "[The file is not UTF-8; \uFFFD stands for the bytes that are not. edit keeps them if old_string leaves them out.]\n"
)

// cat returns a small text file whole, without line numbers.
func (j *job) cat(fsys fs.FS, name string) error {
	allowance := budgets.Allowance{Job: "cat", Counter: budgets.BytesRead, Limit: MaxCatBytes}
	content, _, err := j.load(fsys, name, allowance, "use read, with offset and limit")
	if err != nil {
		return err
	}
	j.resp.Version = j.version(content)
	j.resp.Text = cmp.Or(j.req.Secrets.Redact(strings.TrimPrefix(string(content), bom)), emptyFile)
	if !utf8.Valid(content) {
		j.resp.Text += "\n" + notUTF8
	}
	return nil
}
