package dirfd

import (
	"errors"
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// LargeFileSize is the size from which a file is checked for holes.
const LargeFileSize = 1 << 20

// GetDataSize returns the number of bytes that a copy of f needs: its size,
// less its holes.
func GetDataSize(f *os.File) (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return min(info.Size(), info.Sys().(*syscall.Stat_t).Blocks*512), nil
}

// SeekData moves f to its first data byte at or after offset, and returns that
// position. If only a hole follows, it moves to the end of f.
func SeekData(f *os.File, offset int64) (int64, error) {
	position, err := f.Seek(offset, unix.SEEK_DATA)
	if errors.Is(err, unix.ENXIO) {
		return f.Seek(0, io.SeekEnd)
	}
	return position, err
}

// copyContent fills the empty file dst from src, and keeps the holes of a large
// file. Between two files ReadFrom is copy_file_range, which reflinks.
func copyContent(dst *os.File, src io.Reader) (size int64, err error) {
	file, isFile := src.(*os.File)
	if !isFile {
		return dst.ReadFrom(src)
	}
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	if size = info.Size(); size < LargeFileSize {
		return dst.ReadFrom(src)
	}
	for offset := int64(0); ; {
		start, err := SeekData(file, offset)
		if err != nil {
			return 0, err
		}
		if start >= size || start < offset {
			return size, dst.Truncate(size)
		}
		if offset, err = file.Seek(start, unix.SEEK_HOLE); err != nil {
			offset = size // the file was truncated, and the copy below finds its end
		}
		_, sourceErr := file.Seek(start, io.SeekStart)
		_, targetErr := dst.Seek(start, io.SeekStart)
		if err := errors.Join(sourceErr, targetErr); err != nil {
			return 0, err
		}
		if _, err := dst.ReadFrom(io.LimitReader(file, min(offset, size)-start)); err != nil {
			return 0, err
		}
		if offset == start {
			return size, dst.Truncate(size)
		}
	}
}
