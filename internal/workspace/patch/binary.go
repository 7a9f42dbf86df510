package patch

import (
	"bufio"
	"cmp"
	"compress/zlib"
	"encoding/binary"
	"fmt"

	"github.com/harness/harness/internal/workspace/snapshot"
)

// literal writes a whole file as one half of a binary patch.
func literal(out *bufio.Writer, f snapshot.File) error {
	fmt.Fprintf(out, "literal %d\n", f.Size)
	encoder := &base85{out: out}
	deflater := zlib.NewWriter(encoder)
	err := cmp.Or(copyContent(deflater, f), deflater.Close())
	encoder.flush()
	fmt.Fprintln(out)
	return err
}

// Each line of git's base 85 starts with a letter that counts its bytes.
const (
	alphabet = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
	lineSize = 52
)

// base85 encodes to a buffered writer, whose Flush reports any error.
type base85 struct {
	out  *bufio.Writer
	line [lineSize]byte
	n    int
}

func (b *base85) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		n := copy(b.line[b.n:], rest)
		if b.n, rest = b.n+n, rest[n:]; b.n == lineSize {
			b.flush()
		}
	}
	return len(p), nil
}

func (b *base85) flush() {
	if b.n == 0 {
		return
	}
	clear(b.line[b.n:])
	text := append(b.out.AvailableBuffer(), alphabet[9+b.n])
	for i := 0; i < b.n; i += 4 {
		word := binary.BigEndian.Uint32(b.line[i:])
		for unit := uint32(85 * 85 * 85 * 85); unit > 0; unit /= 85 {
			text = append(text, alphabet[word/unit%85])
		}
	}
	_, _ = b.out.Write(append(text, '\n'))
	b.n = 0
}
