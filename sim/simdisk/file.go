package simdisk

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"slices"
	"syscall"

	"github.com/harness/harness/internal/disk"
)

// content is one file. Its slices are never changed in place.
type content struct {
	cached  []byte
	durable []byte
	floor   int   // the least size since the last sync
	stuck   []int // sectors that a failed sync marked clean
}

func (c content) synced() bool { return c.floor == len(c.durable) && bytes.Equal(c.cached, c.durable) }

func (c content) appendKey(text []byte) []byte {
	text = appendField(text, c.cached)
	if c.synced() {
		return append(text, 0)
	}
	text = appendField(append(text, 1), c.durable)
	for _, n := range append([]int{c.floor, len(c.stuck)}, c.stuck...) {
		text = binary.AppendUvarint(text, uint64(n))
	}
	return text
}

// resized returns a copy of data, cut or padded with zeros.
func resized(data []byte, size int) []byte {
	out := make([]byte, size)
	copy(out, data)
	return out
}

// sectorOf returns the part of data that lies in a sector.
func sectorOf(data []byte, index, size int) []byte {
	return data[min(index*size, len(data)):min((index+1)*size, len(data))]
}

// differing lists the sectors in which two contents of one length differ.
func differing(a, b []byte, sector int) []int {
	var list []int
	for i := 0; i*sector < len(a); i++ {
		if !bytes.Equal(sectorOf(a, i, sector), sectorOf(b, i, sector)) {
			list = append(list, i)
		}
	}
	return list
}

func (c *content) write(p []byte, offset, sector int) {
	if len(p) == 0 {
		return
	}
	c.cached = resized(c.cached, max(len(c.cached), offset+len(p)))
	copy(c.cached[offset:], p)
	c.stuck = slices.DeleteFunc(slices.Clone(c.stuck), func(i int) bool {
		return offset/sector <= i && i <= (offset+len(p)-1)/sector
	})
}

func (c *content) truncate(size, sector int) {
	c.cached, c.floor = resized(c.cached, size), min(c.floor, size)
	c.stuck = slices.DeleteFunc(slices.Clone(c.stuck), func(i int) bool { return i*sector >= size })
}

func (c *content) sync(failed bool, sector int) {
	if !failed && len(c.stuck) == 0 {
		c.durable, c.floor = c.cached, len(c.cached)
		return
	}
	old := resized(c.durable[:c.floor], len(c.cached))
	if failed {
		c.stuck = differing(old, c.cached, sector)
		return
	}
	c.durable, c.floor = bytes.Clone(c.cached), len(c.cached)
	for _, i := range c.stuck {
		copy(sectorOf(c.durable, i, sector), sectorOf(old, i, sector))
	}
}

// handle is an open file. It follows the file through a rename or a removal.
type handle struct {
	disk     *Disk
	name     string
	file     int
	writable bool
	closed   bool
}

func (h *handle) call(op Op, do func(c *content, failed error) error) error {
	return h.disk.call(op, h.name, func(failed error) error {
		switch {
		case h.closed:
			return fs.ErrClosed
		case !h.writable && (op == Write || op == Truncate):
			return syscall.EBADF
		}
		return do(&h.disk.files[h.file], failed)
	})
}

func (h *handle) ReadAt(p []byte, offset int64) (n int, err error) {
	err = h.call(Read, func(c *content, _ error) error {
		if offset < 0 {
			return syscall.EINVAL
		}
		n = copy(p, c.cached[min(int(offset), len(c.cached)):])
		return nil
	})
	if err == nil && n < len(p) {
		return n, io.EOF
	}
	return n, err
}

func (h *handle) WriteAt(p []byte, offset int64) (n int, err error) {
	err = h.call(Write, func(c *content, failed error) error {
		switch {
		case failed == nil:
			n = len(p)
		case errors.Is(failed, syscall.ENOSPC):
			n = len(p) / 2
		}
		c.write(p[:n], int(offset), h.disk.sector)
		return failed
	})
	return n, err
}

func (h *handle) Truncate(size int64) error {
	return h.call(Truncate, func(c *content, _ error) error {
		c.truncate(int(size), h.disk.sector)
		return nil
	})
}

func (h *handle) Sync() error {
	return h.call(Sync, func(c *content, failed error) error {
		c.sync(failed != nil, h.disk.sector)
		return failed
	})
}

func (h *handle) Stat() (info disk.Info, err error) {
	err = h.call(Stat, func(*content, error) error {
		info = h.disk.describe(h.file)
		return nil
	})
	return info, err
}

func (h *handle) Close() error {
	h.disk.mu.Lock()
	defer h.disk.mu.Unlock()
	h.closed = true
	return nil
}
