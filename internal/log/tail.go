package log

import (
	"bytes"
	"fmt"

	"github.com/harness/harness/internal/jsonl"
)

// tail is the part of a file from its first flaw on. Positions are in the file.
type tail struct {
	path   string
	base   int64
	sector int64
	flaw   int64 // where the first flawed line starts
	zero   int64 // where the first zero byte is, or -1
}

// judge returns nil if a crash can have left this line of the tail.
func (t *tail) judge(frame jsonl.Frame, s seal) error {
	line, position := rowOf(frame), frame.Start
	zero := bytes.IndexByte(frame.Bytes, 0)
	if zero >= 0 && t.zero < 0 {
		t.zero = position + int64(zero)
	}
	switch {
	case !frame.Whole() && zero < 0:
		return t.damage("a line is longer than any row")
	case !frame.Whole(): // zeros have joined several rows
		return nil
	case s.version > Version && frame.Terminated && zero < 0:
		return &VersionError{t.path, position, s.version}
	case t.vouches(s, line, position):
		return t.damage("a later row shows that this one had been synced")
	case s.covers(line) && s.at != t.base+position:
		return t.damage(fmt.Sprintf("the row at %d was written at %d, so bytes were added or removed", position, s.at-t.base))
	case s.covers(line), len(bytes.TrimSpace(line)) == 0:
		return nil
	case !frame.Terminated:
		return t.judgeUnfinished(line, position)
	case bytes.HasSuffix(line, []byte("\r")):
		return t.damage("a line ends in CR LF, so an editor rewrote the file")
	case bytes.HasPrefix(line, []byte(jsonl.BOM)):
		return t.damage("it starts with a byte order mark, so an editor rewrote the file")
	case zero < 0 || !t.lostSectors(line, position):
		return t.damage("a finished row fails its checksum")
	}
	return nil
}

// vouches reports whether a line ends in a row that was written after the flawed
// one was durable. The row need not start the line: zeros can hide a line feed.
func (t *tail) vouches(s seal, line []byte, position int64) bool {
	start := s.at - t.base - position
	return s.synced-t.base > t.flaw && start >= 0 && start < int64(len(line)) && s.covers(line[start:])
}

// judgeUnfinished accepts a line without a line feed, unless it holds the whole
// seal of a row at its place. A mere prefix of a row cannot.
func (t *tail) judgeUnfinished(line []byte, position int64) error {
	written, _, _ := bytes.Cut(line, []byte{0})
	end := bytes.LastIndex(written, []byte(sealEnd))
	if end < 0 {
		return nil
	}
	row := written[:end+len(sealEnd)]
	if s := readSeal(row); s.whole && s.at == t.base+position && !s.covers(written) {
		return t.damage("the last row was changed after it was finished")
	}
	return nil
}

// lostSectors reports whether each run of zeros in a line is what unwritten
// sectors read as: it ends where a sector does, and starts where one does or
// where the file used to end, which is at the start of a line.
func (t *tail) lostSectors(line []byte, position int64) bool {
	for i := 1; i <= len(line); i++ {
		edge := (line[i-1] == 0) != (i < len(line) && line[i] == 0)
		if edge && (position+int64(i))%t.sector != 0 {
			return false
		}
	}
	return true
}

func (t *tail) damage(reason string) error {
	if t.zero >= 0 {
		reason = fmt.Sprintf("zero bytes start at offset %d, and %s", t.zero, reason)
	}
	return &DamageError{t.path, t.flaw, reason}
}
