// Package capture takes a command's output, of any size, in bounded memory and
// disk: the head and the tail as text, and the start of the whole in a file.
// It redacts secrets before either, so that truncation never splits one.
package capture

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

const (
	// FileLimit is the most output that is saved in a file.
	FileLimit = 16 << 20
	// lineLimit is how much of a long line's end is searched for a pattern.
	lineLimit = 8 << 10
)

// Output is what a command has written. Its text is valid UTF-8 with no NUL.
type Output struct {
	// Head is the whole output if Omitted is 0, and else its start.
	Head string
	// Tail is the end of the output, if some was omitted.
	Tail string
	// Total counts the bytes written, and Omitted those between Head and Tail.
	Total, Omitted int64
	// File is the path of the saved output, or empty if none was saved. Saved
	// counts the bytes of output in it.
	File  string
	Saved int64
	// SaveError says why saving ended before the file's limit.
	SaveError string
}

// Text joins the head and the tail with a line that counts what is missing.
func (o Output) Text() string {
	if o.Omitted == 0 {
		return o.Head
	}
	return fmt.Sprintf("%s\n[%d bytes omitted]\n%s", o.Head, o.Omitted, o.Tail)
}

// Buffer collects output. It is safe for concurrent use, and never fails a write.
type Buffer struct {
	mu         sync.Mutex
	half       int
	head, tail []byte
	total      int64

	path    string
	file    *os.File
	saved   int64
	saveErr error

	pattern *regexp.Regexp
	line    []byte
	matched chan string

	redaction redaction
}

// New returns a buffer that keeps about keep bytes in memory. Output past that
// goes to the file at path, unless path is empty.
func New(keep int, path string) *Buffer {
	return &Buffer{half: max(keep/2, utf8.UTFMax), path: path}
}

// SaveAll creates the file now, and saves output from its first byte.
func (b *Buffer) SaveAll() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.redaction.isLive = true
	b.create()
	return b.saveErr
}

// Watch returns a channel that gets the first line that matches pattern,
// finished or not. Call it before the first write.
func (b *Buffer) Watch(pattern *regexp.Regexp) <-chan string {
	b.pattern, b.matched, b.redaction.isLive = pattern, make(chan string, 1), true
	return b.matched
}

// Write takes more output.
func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.redaction.source != nil {
		b.writeRedacted(p)
	} else {
		b.store(p)
	}
	return len(p), nil
}

// store adds p to the head, the tail and the file, and searches it.
func (b *Buffer) store(p []byte) {
	b.total += int64(len(p))
	if b.file == nil && b.saveErr == nil && b.path != "" && b.total > int64(2*b.half) {
		b.create()
	}
	b.save(p)
	n := min(len(p), b.half-len(b.head))
	b.head = append(b.head, p[:n]...)
	b.tail = appendLast(b.tail, p[n:], b.half)
	b.search(p)
}

// appendLast appends p, and drops old bytes as long as the last n remain.
func appendLast(kept, p []byte, n int) []byte {
	if len(p) >= n {
		return append(kept[:0], p[len(p)-n:]...)
	}
	if len(kept) > 2*n {
		kept = append(kept[:0], kept[len(kept)-n:]...)
	}
	return append(kept, p...)
}

// create opens the file while the head and the tail still hold all the output.
func (b *Buffer) create() {
	if b.saveErr = os.MkdirAll(filepath.Dir(b.path), 0o700); b.saveErr != nil {
		return
	}
	b.file, b.saveErr = os.OpenFile(b.path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	b.save(b.head)
	b.save(b.tail)
}

func (b *Buffer) save(p []byte) {
	if b.file == nil || b.saveErr != nil || b.saved == FileLimit || len(p) == 0 {
		return
	}
	n, err := b.file.Write(p[:min(int64(len(p)), FileLimit-b.saved)])
	b.saved += int64(n)
	if err == nil && b.saved == FileLimit {
		_, err = fmt.Fprintf(b.file, "\n[only the first %d bytes are saved]\n", FileLimit)
	}
	b.saveErr = err
}

func (b *Buffer) search(p []byte) {
	if b.pattern == nil {
		return
	}
	for piece := range bytes.Lines(p) {
		b.line = append(b.line, piece...)
		if b.matchLine(b.line) {
			return
		}
		keep := min(len(b.line), lineLimit)
		if piece[len(piece)-1] == '\n' {
			keep = 0
		}
		b.line = append(b.line[:0], b.line[len(b.line)-keep:]...)
	}
}

// matchLine reports whether line matches the pattern. If so it sends line, and ends the search.
func (b *Buffer) matchLine(line []byte) bool {
	if line = bytes.TrimRight(line, "\r\n"); !b.pattern.Match(line) {
		return false
	}
	b.matched <- text(line[max(0, len(line)-lineLimit):])
	b.pattern, b.line = nil, nil
	return true
}

// Output returns what has been written so far.
func (b *Buffer) Output() Output {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.flushBatch()
	pending := b.getPending()
	out := Output{Total: b.total + int64(len(pending)), Saved: b.saved}
	if b.file != nil {
		out.File = b.path
	}
	if b.saveErr != nil {
		out.SaveError = text([]byte(b.saveErr.Error()))
	}
	if b.total <= int64(2*b.half) {
		out.Head = text(slices.Concat(b.head, b.tail, pending))
		return out
	}
	head, tail := wholeAtEnd(b.head), wholeAtStart(b.tail[max(0, len(b.tail)-b.half):])
	out.Head, out.Tail = text(head), text(slices.Concat(tail, pending))
	out.Omitted = b.total - int64(len(head)+len(tail))
	return out
}

// Close ends the output, and closes the file.
func (b *Buffer) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.redaction.source != nil {
		b.endRedaction()
	}
	if b.file == nil {
		return nil
	}
	return b.file.Close()
}

// wholeAtEnd drops a character that the end of p cuts.
func wholeAtEnd(p []byte) []byte {
	for i := max(0, len(p)-utf8.UTFMax+1); i < len(p); i++ {
		if !utf8.FullRune(p[i:]) {
			return p[:i]
		}
	}
	return p
}

// wholeAtStart drops a character that the start of p cuts.
func wholeAtStart(p []byte) []byte {
	for i := 1; i < utf8.UTFMax && len(p) > 0 && !utf8.RuneStart(p[0]); i++ {
		p = p[1:]
	}
	return p
}

func text(p []byte) string {
	return strings.ReplaceAll(strings.ToValidUTF8(string(p), "\uFFFD"), "\x00", "\uFFFD")
}
