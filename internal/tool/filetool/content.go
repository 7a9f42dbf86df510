package filetool

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"unicode/utf8"

	"github.com/harness/harness/budgets"
)

const (
	bom        = "\uFEFF"
	sniffBytes = 8 << 10
)

// openRegular opens a regular file and refuses any other kind by name. It
// looks first because opening a device or a FIFO has effects of its own, and
// again afterwards because the file may have been swapped.
func openRegular(fsys fs.FS, name string) (fs.File, fs.FileInfo, error) {
	if err := checkRegular(fs.Stat(fsys, name)); err != nil {
		return nil, nil, err
	}
	f, err := fsys.Open(name)
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err := checkRegular(info, err); err != nil {
		f.Close()
		return nil, nil, err
	}
	return f, info, nil
}

func checkRegular(info fs.FileInfo, err error) error {
	switch {
	case err != nil:
		return err
	case info.Mode().IsRegular():
		return nil
	case info.IsDir():
		return errors.New("it is a directory; list it with `fs ls`, or name a file in it")
	case info.Mode()&fs.ModeNamedPipe != 0:
		return errors.New("it is a FIFO, not a regular file; use bash with a timeout")
	case info.Mode()&fs.ModeSocket != 0:
		return errors.New("it is a socket, not a regular file")
	}
	return errors.New("it is a device, not a regular file")
}

// checkText refuses, by name, content whose start shows that it is not text.
func checkText(content []byte) error {
	head := content[:min(len(content), sniffBytes)]
	switch {
	case bytes.HasPrefix(head, []byte("\xFF\xFE")), bytes.HasPrefix(head, []byte("\xFE\xFF")):
		return errors.New("it is UTF-16 text; use bash, for example `iconv -f UTF-16 -t UTF-8`")
	case bytes.IndexByte(head, 0) >= 0:
		return errors.New("it is a binary file (it holds NUL bytes); use bash, for example `file` or `od -c`")
	}
	return nil
}

// load reads a whole text file, or refuses one past the allowance with advice.
func (j *job) load(fsys fs.FS, name string, allowance budgets.Allowance, advice string) ([]byte, fs.FileInfo, error) {
	f, info, err := openRegular(fsys, name)
	if err != nil {
		return nil, nil, err
	}
	defer f.Close()
	var content bytes.Buffer
	if info.Size() <= allowance.Limit {
		content.Grow(int(info.Size()) + bytes.MinRead)
		if _, err := content.ReadFrom(io.LimitReader(metered{f, &j.resp.Work}, allowance.Limit+1)); err != nil {
			return nil, nil, err
		}
	}
	if err := allowance.Check(max(info.Size(), int64(content.Len()))); err != nil {
		return nil, nil, fmt.Errorf("%w; %s", err, advice)
	}
	return content.Bytes(), info, checkText(content.Bytes())
}

// metered charges what is read through it.
type metered struct {
	from io.Reader
	work *budgets.Ledger
}

func (m metered) Read(p []byte) (int, error) {
	n, err := m.from.Read(p)
	m.work.Charge(budgets.Reads, 1)
	m.work.Charge(budgets.BytesRead, int64(n))
	return n, err
}

func (j *job) version(content []byte) Version {
	j.resp.Work.Charge(budgets.BytesHashed, int64(len(content)))
	sum := sha256.Sum256(content)
	return Version(hex.EncodeToString(sum[:]))
}

// clip returns at most n bytes of s, without splitting a character.
func clip(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for back := 0; back < utf8.UTFMax-1 && n > 0 && !utf8.RuneStart(s[n]); back++ {
		n--
	}
	return s[:n]
}

// count spells a number with its noun.
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
