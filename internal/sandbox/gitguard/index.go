package gitguard

import (
	"encoding/binary"
	"errors"
	"strings"
)

// indexEntry is one path in a git index.
type indexEntry struct {
	// path is empty where a split index replaces an entry of its shared index.
	path      string
	isGitlink bool
	// isUnchecked says that git status does not compare the file: it is marked
	// assume-unchanged or skip-worktree.
	isUnchecked bool
}

var errInvalidIndex = errors.New("the git index is invalid")

// parseIndex returns the entries of an index in version 2, 3 or 4 of
// gitformat-index(5), whose object ids have hashSize bytes.
func parseIndex(data string, hashSize int) ([]indexEntry, error) {
	const headerSize, statSize, modeOffset = 12, 40, 24
	const assumeValid, extended, skipWorktree, nameMask = 0x8000, 0x4000, 0x4000, 0xfff
	readUint16 := func(offset int) int { return int(data[offset])<<8 | int(data[offset+1]) }
	if len(data) < headerSize || data[:7] != "DIRC\x00\x00\x00" || data[7] < 2 || data[7] > 4 {
		return nil, errInvalidIndex
	}
	isCompressed, count := data[7] == 4, binary.BigEndian.Uint32([]byte(data[8:headerSize]))
	entries := make([]indexEntry, 0, min(int(count), len(data)/statSize))
	offset, previous := headerSize, ""
	for range count {
		start := offset
		if offset += statSize + hashSize + 2; offset+2 > len(data) {
			return entries, errInvalidIndex
		}
		flags := readUint16(offset - 2)
		e := indexEntry{isGitlink: readUint16(start+modeOffset+2)>>12 == 0b1110, isUnchecked: flags&assumeValid != 0}
		if flags&extended != 0 {
			e.isUnchecked = e.isUnchecked || readUint16(offset)&skipWorktree != 0
			offset += 2
		}
		var prefix string
		if isCompressed {
			removed, size := parseVarint(data[offset:])
			if size == 0 || removed > len(previous) && previous != "" {
				return entries, errInvalidIndex
			}
			prefix, offset = previous[:max(len(previous)-removed, 0)], offset+size
		}
		length := flags&nameMask - len(prefix)
		if flags&nameMask == nameMask {
			length = strings.IndexByte(data[offset:], 0)
		}
		if length < 0 || offset+length >= len(data) {
			return entries, errInvalidIndex
		}
		previous = prefix + data[offset:offset+length]
		e.path, _, _ = strings.Cut(previous, "\x00")
		if offset += length + 1; !isCompressed {
			offset = start + (offset-start+7)&^7
		}
		entries = append(entries, e)
	}
	return entries, nil
}

// parseVarint decodes git's offset encoding. size is 0 if data holds no valid value.
func parseVarint(data string) (value, size int) {
	for i := range min(len(data), 4) {
		value += int(data[i] & 0x7f)
		if data[i]&0x80 == 0 {
			return value, i + 1
		}
		value = (value + 1) << 7
	}
	return 0, 0
}
