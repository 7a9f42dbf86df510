package snapshot

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"os"
)

// A layer's file is its packed content, if any, then its manifest, then a
// trailer: the manifest's length, its CRC-32, and this mark.
const (
	formatMark  = "hws1"
	trailerSize = 8 + len(formatMark)
)

var errDamaged = errors.New("its manifest is damaged")

// encode returns the manifest and its trailer.
func (l *Layer) encode() []byte {
	var b []byte
	number := func(n uint64) { b = binary.AppendUvarint(b, n) }
	text := func(s string) { number(uint64(len(s))); b = append(b, s...) }
	sources := map[*source]uint64{nil: 0}
	for dir, list := range l.dirs {
		text(dir)
		number(uint64(len(list)))
		for _, e := range list {
			text(e.Name)
			text(e.Text)
			for _, n := range [...]uint64{uint64(e.Mode), uint64(e.Flags), uint64(e.Size), uint64(e.MTime), e.stamp, uint64(e.offset)} {
				number(n)
			}
			if !e.IsFile() || e.Is(Hollow) {
				e.source = nil
			}
			index, known := sources[e.source]
			if known {
				number(index)
				continue
			}
			sources[e.source] = uint64(len(sources))
			number(sources[e.source])
			text(e.source.name)
		}
	}
	sum := crc32.ChecksumIEEE(b)
	b = binary.LittleEndian.AppendUint32(b, uint32(len(b)))
	return append(binary.LittleEndian.AppendUint32(b, sum), formatMark...)
}

// readManifest returns the checked manifest at the end of a layer's file.
func readManifest(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	var trailer [trailerSize]byte
	end := info.Size() - int64(trailerSize)
	if end < 0 {
		return nil, errDamaged
	}
	if _, err := f.ReadAt(trailer[:], end); err != nil {
		return nil, err
	}
	size := int64(binary.LittleEndian.Uint32(trailer[:]))
	if string(trailer[8:]) != formatMark || size > end {
		return nil, errDamaged
	}
	manifest := make([]byte, size)
	if _, err := f.ReadAt(manifest, end-size); err != nil {
		return nil, err
	}
	if crc32.ChecksumIEEE(manifest) != binary.LittleEndian.Uint32(trailer[4:]) {
		return nil, errDamaged
	}
	return manifest, nil
}

// decoder reads a manifest. After a fault it yields zeros.
type decoder struct {
	bytes []byte
	text  string // the same bytes, which the names share
	at    int
	bad   bool
}

func (d *decoder) number() uint64 {
	n, size := binary.Uvarint(d.bytes[d.at:])
	d.bad = d.bad || size <= 0
	d.at += max(size, 0)
	return n
}

// count reads a number that cannot exceed limit.
func (d *decoder) count(limit int) int {
	if n := d.number(); n <= uint64(limit) {
		return int(n)
	}
	d.bad = true
	return 0
}

func (d *decoder) string() string {
	n := d.count(max(len(d.text)-d.at-1, 0))
	if d.at+n > len(d.text) {
		d.bad = true
		return ""
	}
	d.at += n
	return d.text[d.at-n : d.at]
}

func decode(manifest []byte, locate func(name string) *source) (*Layer, error) {
	d := decoder{bytes: manifest, text: string(manifest)}
	l := &Layer{dirs: map[string][]Entry{}}
	sources := []*source{nil}
	for d.at < len(manifest) && !d.bad {
		dir := d.string()
		list := make([]Entry, d.count(len(manifest)-d.at))
		for i := range list {
			list[i] = Entry{
				Name: d.string(), Text: d.string(), Mode: fs.FileMode(d.number()), Flags: Flags(d.number()),
				Size: int64(d.number()), MTime: int64(d.number()), stamp: d.number(), offset: int64(d.number()),
			}
			index := d.count(len(sources))
			if index == len(sources) {
				sources = append(sources, locate(d.string()))
			}
			list[i].source = sources[index]
		}
		l.dirs[dir] = list
	}
	if d.bad {
		return nil, errDamaged
	}
	return l, nil
}
