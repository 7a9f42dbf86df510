package simdisk

import (
	"bytes"
	"iter"
	"maps"
	"path"
	"slices"
)

// Tear says what became of a file's unsynced bytes.
type Tear string

// The ways in which a loss of power tears a file.
const (
	Untorn      Tear = "no torn file"
	Prefix      Tear = "a prefix"
	ZeroFill    Tear = "a prefix padded with zeros"
	GarbageFill Tear = "a prefix padded with garbage"
	LostSectors Tear = "lost sectors"
)

// Loss is one outcome of a loss of power.
type Loss struct {
	Disk       *Disk // with nothing unsynced
	Tear       Tear
	Path       string // the torn file
	LostName   bool   // the making or removal of a name was lost
	LostRename bool
}

// Bounds limits the outcomes that are listed for one file.
type Bounds struct {
	// Stride is the distance in bytes between prefixes; 1 gives every one.
	Stride int
	// Subsets is the most unsynced sectors of which every subset is lost.
	// Of more, every contiguous run is lost, and every one is kept alone.
	Subsets int
}

// PowerLosses lists what a loss of power can leave, with repeats. Each unsynced
// change to a folder is kept or lost. For each such choice, each unsynced file
// in turn is torn in every way, while each other one is wholly old or new.
func (d *Disk) PowerLosses(bounds Bounds) iter.Seq[Loss] {
	d = d.Clone()
	return func(yield func(Loss) bool) {
		for kept := range 1 << len(d.unsynced) {
			loss, table := d.keepLinks(kept)
			if !d.tearFiles(loss, table, bounds, yield) {
				return
			}
		}
	}
}

// keepLinks applies the unsynced links that a bit set names.
func (d *Disk) keepLinks(kept int) (loss Loss, table names) {
	table = maps.Clone(d.durable)
	for i, l := range d.unsynced {
		switch {
		case kept>>i&1 == 1:
			table = table.with(l)
		case l.from != "" && l.to != "":
			loss.LostRename = true
		default:
			loss.LostName = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(table)) {
		if table[path.Dir(name)] != folder {
			delete(table, name)
		}
	}
	return loss, table
}

func (d *Disk) tearFiles(loss Loss, table names, bounds Bounds, yield func(Loss) bool) bool {
	dirty := slices.DeleteFunc(slices.Sorted(maps.Keys(table)), func(name string) bool {
		return table[name] == folder || d.files[table[name]].synced()
	})
	for fresh := range 1 << len(dirty) {
		files := slices.Clone(d.files)
		for i, name := range dirty {
			c := d.files[table[name]]
			files[table[name]] = settled([2][]byte{c.durable, c.cached}[fresh>>i&1])
		}
		emit := func(tear Tear, name string, data []byte) bool {
			loss.Tear, loss.Path = tear, name
			loss.Disk = &Disk{sector: d.sector, files: slices.Clone(files), cached: table, durable: table}
			if tear != Untorn {
				loss.Disk.files[table[name]] = settled(data)
			}
			return yield(loss)
		}
		if !emit(Untorn, "", nil) {
			return false
		}
		for i, name := range dirty {
			if fresh>>i&1 == 1 {
				continue // the same tears were listed with this bit clear
			}
			for tear, data := range d.files[table[name]].tears(d.sector, bounds) {
				if !emit(tear, name, data) {
					return false
				}
			}
		}
	}
	return true
}

func settled(data []byte) content { return content{cached: data, durable: data, floor: len(data)} }

func (c content) tears(sector int, bounds Bounds) iter.Seq2[Tear, []byte] {
	return func(yield func(Tear, []byte) bool) {
		old := c.durable[:c.floor]
		more := c.prefixes(old, bounds.Stride, yield) && c.loseSectors(old, sector, bounds.Subsets, yield)
		if more && c.floor < len(c.durable) { // the truncation was lost as well
			c.loseSectors(c.durable, sector, bounds.Subsets, yield)
		}
	}
}

func (c content) prefixes(old []byte, stride int, yield func(Tear, []byte) bool) bool {
	same := 0
	for same < len(old) && old[same] == c.cached[same] {
		same++
	}
	for n := same; n < len(c.cached); n += stride {
		data := resized(old, max(len(old), n))
		copy(data, c.cached[:n])
		// Every other garbage fill holds line feeds.
		garbage := bytes.Repeat([]byte{'#', "?\n"[n/stride%2]}, len(c.cached))[:len(c.cached)-len(data)]
		if !yield(Prefix, data) || !yield(ZeroFill, resized(data, len(c.cached))) ||
			len(garbage) > 0 && !yield(GarbageFill, slices.Concat(data, garbage)) {
			return false
		}
	}
	return true
}

func (c content) loseSectors(old []byte, sector, subsets int, yield func(Tear, []byte) bool) bool {
	size := max(len(old), len(c.cached))
	old, fresh := resized(old, size), resized(c.cached, size)
	sectors := differing(old[:len(c.cached)], c.cached, sector)
	if last := len(c.cached) / sector; len(c.cached) < size && len(c.cached)%sector != 0 && !slices.Contains(sectors, last) {
		sectors = append(sectors, last) // a truncation zeroes the rest of its sector
	}
	for written := range choices(len(sectors), subsets) {
		data := bytes.Clone(old)
		for n, i := range sectors {
			if written(n) {
				copy(sectorOf(data, i, sector), sectorOf(fresh, i, sector))
			}
		}
		if !yield(LostSectors, data) {
			return false
		}
	}
	return true
}

// choices lists subsets of n things, as [Bounds] describes.
func choices(n, subsets int) iter.Seq[func(int) bool] {
	return func(yield func(func(int) bool) bool) {
		if n <= subsets {
			for set := range 1 << n {
				if !yield(func(i int) bool { return set>>i&1 == 1 }) {
					return
				}
			}
			return
		}
		for first := range n {
			for last := first; last < n; last++ {
				inside := func(i int) bool { return first <= i && i <= last }
				if !yield(inside) || !yield(func(i int) bool { return !inside(i) }) {
					return
				}
			}
		}
	}
}
