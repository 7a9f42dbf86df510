package jsonl_test

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/harness/harness/internal/jsonl"
)

func TestFramesHideNothing(t *testing.T) {
	long := strings.Repeat("0123456789", 20_000)
	for _, text := range []string{"", "\n", "a", jsonl.BOM + "a\r\n\nb\n", long, long + "\nx\n" + long + "\n", long[:65536]} {
		for _, limit := range []int{0, 5, 70_000, 1 << 20} {
			next := int64(100)
			for f, err := range jsonl.Frames(iotest.HalfReader(strings.NewReader(text)), 100, limit) {
				line, _, terminated := strings.Cut(text[next-100:], "\n")
				if err != nil || f.Start != next || f.End != next+int64(len(line)) || f.Terminated != terminated ||
					string(f.Bytes) != line[:min(limit, len(line))] || f.Whole() != (len(line) <= limit) {
					t.Fatalf("%.20q, limit %d: frame %d-%d, terminated %v, error %v", text, limit, f.Start, f.End, f.Terminated, err)
				}
				next = f.Next()
			}
			if next != 100+int64(len(text)) {
				t.Errorf("%.20q, limit %d: frames end at %d", text, limit, next)
			}
		}
	}
}

func TestReadErrorIsNotATornTail(t *testing.T) {
	broken := errors.New("broken")
	var lines []string
	var last error
	for f, err := range jsonl.Frames(io.MultiReader(strings.NewReader("a\nb"), iotest.ErrReader(broken)), 0, 10) {
		if last = err; err == nil {
			lines = append(lines, string(f.Bytes))
		}
	}
	if len(lines) != 1 || !errors.Is(last, broken) {
		t.Errorf("got %q, then %v", lines, last)
	}
}
