package capture

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func writeInPieces(t *rapid.T, b *Buffer, text string) {
	for text != "" {
		n := rapid.IntRange(1, len(text)).Draw(t, "piece")
		_, _ = b.Write([]byte(text[:n]))
		text = text[n:]
	}
}

func TestHeadAndTailAreWholeCharactersOfTheOutput(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.SampledFrom([]rune("a\né€😀"))).Draw(t, "text")
		keep := 2 * rapid.IntRange(4, 20).Draw(t, "half")
		b := New(keep, path)
		defer b.Close()
		writeInPieces(t, b, text)
		out := b.Output()
		kept := len(out.Head) + len(out.Tail)
		if !strings.HasPrefix(text, out.Head) || !strings.HasSuffix(text, out.Tail) || !utf8.ValidString(out.Text()) ||
			kept > keep || kept < min(len(text), keep-6) || kept+int(out.Omitted) != len(text) || int(out.Total) != len(text) {
			t.Fatalf("got %+v", out)
		}
		saved, _ := os.ReadFile(out.File)
		if cut := len(text) > keep; cut != (out.File != "") || cut && string(saved) != text {
			t.Fatalf("saved %q for %+v", saved, out)
		}
	})
}

func TestAnyBytesGiveCleanText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := New(8, "")
		writeInPieces(t, b, string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")))
		if text := b.Output().Text(); !utf8.ValidString(text) || strings.Contains(text, "\x00") {
			t.Fatalf("got %q", text)
		}
	})
}

func TestAMatchIsFoundHoweverTheOutputIsSplit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := New(8, "")
		matched := b.Watch(regexp.MustCompile(`^is up$`))
		writeInPieces(t, b, "this is up\nis\n up\nis up"+rapid.SampledFrom([]string{"", "\n", "\r\nis up\n"}).Draw(t, "end"))
		if len(matched) != 1 || <-matched != "is up" {
			t.Fatal("no single match")
		}
	})
}

func TestMemoryIsBoundedOnOneEndlessLine(t *testing.T) {
	b := New(100, "")
	b.Watch(regexp.MustCompile("never"))
	for range 10_000 {
		_, _ = b.Write([]byte("0123456789"))
	}
	if held := cap(b.head) + cap(b.tail) + cap(b.line); held > 3*lineLimit {
		t.Errorf("holding %d bytes", held)
	}
}

func TestAFileThatCannotBeSavedLosesNoResult(t *testing.T) {
	b := New(8, filepath.Join(os.DevNull, "out"))
	_, _ = b.Write([]byte("0123456789"))
	if out := b.Output(); out.Text() != "0123\n[2 bytes omitted]\n6789" || out.File != "" || out.SaveError == "" {
		t.Errorf("got %+v", out)
	}
}
