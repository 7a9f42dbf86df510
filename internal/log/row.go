// Package log keeps append-only files of checksummed JSON Lines.
//
// A row is the caller's JSON object with one more member, the seal:
//
//	{"kind":"stop","log":{"v":2,"at":812,"synced":640,"crc":"518643d9"}}
//
// v is the format version, at is the row's own offset, synced is how much of
// the log was durable before the row was written, and crc is the CRC-32 (IEEE) of
// the stored bytes before its own digits.
//
// # Fault model
//
// A crash leaves synced bytes as they were. Of the bytes written since, it may
// keep any prefix, pad that with zeros, and turn whole sectors to zeros. The
// rows from the first such flaw on are a torn tail, which [Open] cuts.
//
// Everything else is a [DamageError] or a [VersionError], and the file is left
// alone: a flaw before an offset that a later row calls synced, a row that is
// not where it was written, and a finished row that fails its checksum without
// zeros in the shape of lost sectors. The last row is no exception.
//
// Damage to the last group of rows that looks exactly like a tear is taken
// for one, and so is the removal of rows from the end.
package log

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"strconv"
)

const (
	// Version is the format version of the rows that this package writes. It
	// reads every version from 1 to Version, and one log may hold several.
	Version = 2
	// MaxPayload is the size of the largest JSON object that a row can hold.
	MaxPayload = 64 << 20

	sealStart = `,"log":{"v":` // the seal has the same layout in every version
	sealEnd   = `"}}`
	maxSeal   = 128
	maxRow    = MaxPayload + maxSeal
)

var (
	// ErrFenced marks a write refused because someone else changed the file.
	ErrFenced = errors.New("another process changed it, so this one has stopped writing")
	// ErrTooLarge marks a payload of more than [MaxPayload] bytes.
	ErrTooLarge = errors.New("a row holds at most 64 MiB")
)

// DamageError reports bytes that no crash explains.
type DamageError struct {
	Path   string
	Offset int64 // in the file, of the first row that cannot be trusted
	Reason string
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("%s is damaged at offset %d: %s", e.Path, e.Offset, e.Reason)
}

// VersionError reports a row in a format newer than [Version].
type VersionError struct {
	Path    string
	Offset  int64
	Version int64
}

func (e *VersionError) Error() string {
	return fmt.Sprintf("%s has a row of format version %d at offset %d, and this harness reads versions up to %d: upgrade it",
		e.Path, e.Version, e.Offset, Version)
}

// Span locates a row. Offsets count from the start of the log, which is the
// start of its file until [Shift] moves rows out. The zero Span ends where
// every log starts.
type Span struct {
	Offset   int64  `json:"offset"`
	Length   int64  `json:"length"` // with the line feed
	Checksum uint32 `json:"checksum"`
}

// End returns the offset of the next row.
func (s Span) End() int64 { return s.Offset + s.Length }

// Row is a row that has passed its checksum.
type Row struct {
	Span
	Payload []byte // the object as it was appended
}

// seal is the last member of a row.
type seal struct {
	version, at, synced int64
	checksum            uint32
	size                int  // from the comma before it to the row's last brace
	whole               bool // the fields after version were read
}

func checkPayload(payload []byte) error {
	if len(payload) > MaxPayload {
		return fmt.Errorf("%w, and this one needs %d bytes", ErrTooLarge, len(payload))
	}
	if !bytes.HasPrefix(payload, []byte(`{"`)) || payload[len(payload)-1] != '}' || bytes.IndexByte(payload, '\n') >= 0 {
		return errors.New("a row must be a JSON object with at least one member, on one line")
	}
	return nil
}

// appendRow seals a payload and adds it to buf.
func appendRow(buf, payload []byte, at, synced int64) ([]byte, Span) {
	start := len(buf)
	buf = append(buf, payload[:len(payload)-1]...)
	buf = strconv.AppendInt(append(buf, sealStart...), Version, 10)
	buf = strconv.AppendInt(append(buf, `,"at":`...), at, 10)
	buf = strconv.AppendInt(append(buf, `,"synced":`...), synced, 10)
	buf = append(buf, `,"crc":"`...)
	checksum := crc32.ChecksumIEEE(buf[start:])
	buf = append(appendChecksum(buf, checksum), sealEnd+"\n"...)
	return buf, Span{Offset: at, Length: int64(len(buf) - start), Checksum: checksum}
}

func appendChecksum(buf []byte, checksum uint32) []byte {
	var raw [4]byte
	binary.BigEndian.PutUint32(raw[:], checksum)
	return hex.AppendEncode(buf, raw[:])
}

// readSeal parses as much of a seal as a line ends with. The line has no line feed.
func readSeal(line []byte) (s seal) {
	window := line[max(0, len(line)-maxSeal):]
	start := bytes.LastIndex(window, []byte(sealStart))
	if start < 0 {
		return s
	}
	s.size = len(window) - start
	rest := window[start:]
	s.version, rest = cutNumber(rest, sealStart)
	s.at, rest = cutNumber(rest, `,"at":`)
	s.synced, rest = cutNumber(rest, `,"synced":`)
	rest, named := bytes.CutPrefix(rest, []byte(`,"crc":"`))
	digits, closed := bytes.CutSuffix(rest, []byte(sealEnd))
	checksum, err := strconv.ParseUint(string(digits), 16, 32)
	s.checksum = uint32(checksum)
	s.whole = named && closed && err == nil && bytes.Equal(digits, appendChecksum(make([]byte, 0, 8), s.checksum))
	return s
}

// cutNumber reads a label and the digits after it. If it cannot, nothing remains.
func cutNumber(text []byte, label string) (n int64, rest []byte) {
	text, ok := bytes.CutPrefix(text, []byte(label))
	digits := 0
	for ; digits < min(len(text), 18) && '0' <= text[digits] && text[digits] <= '9'; digits++ {
		n = n*10 + int64(text[digits]-'0')
	}
	if !ok || digits == 0 {
		return 0, nil
	}
	return n, text[digits:]
}

// covers reports whether line is exactly the row that s sealed, in a readable version.
func (s seal) covers(line []byte) bool {
	return 1 <= s.version && s.version <= Version && s.matchesChecksum(line)
}

func (s seal) matchesChecksum(line []byte) bool {
	return s.whole && len(line) > s.size && crc32.ChecksumIEEE(line[:len(line)-8-len(sealEnd)]) == s.checksum
}

// ReadVersion returns the format version of line, which has no line feed, or 0
// if line fails its checksum. The version may be newer than [Version].
func ReadVersion(line []byte) int64 {
	if s := readSeal(line); s.matchesChecksum(line) {
		return s.version
	}
	return 0
}

// open takes the seal off a line that it covers, in place.
func (s seal) open(line []byte) Row {
	payload := append(line[:len(line)-s.size], '}')
	return Row{Span{Offset: s.at, Length: int64(len(line)) + 1, Checksum: s.checksum}, payload}
}

// Unseal checks one line of a log by itself, wherever it was found, and
// returns its row. The line may lack its line feed, and is left unchanged.
func Unseal(line []byte) (Row, bool) {
	line = bytes.TrimSuffix(line, []byte("\n"))
	s := readSeal(line)
	if !s.covers(line) {
		return Row{}, false
	}
	return s.open(bytes.Clone(line)), true
}

// Seal returns a whole log of one row, for a file that is replaced and never
// appended to. [Unseal] reads it.
func Seal(payload []byte) ([]byte, error) {
	if err := checkPayload(payload); err != nil {
		return nil, err
	}
	line, _ := appendRow(make([]byte, 0, len(payload)+maxSeal), payload, 0, 0)
	return line, nil
}
