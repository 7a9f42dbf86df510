package capture

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/harness/harness/internal/redact"
)

const secretValue = "Zq8vT3kLm9Xw2Rb7Yc4n"

// sourceWork counts the calls of a SecretSource, and the bytes that they were given.
type sourceWork struct{ callCount, byteCount int }

func newRedactingBuffer(keep int, path string) (*Buffer, *sourceWork) {
	secrets := (*redact.Set)(nil).With(redact.ParseDotenv("API_KEY=" + secretValue)...)
	b, work := New(keep, path), &sourceWork{}
	b.Redact(func(batch []byte) *redact.Set {
		work.callCount, work.byteCount = work.callCount+1, work.byteCount+len(batch)
		return secrets
	})
	return b, work
}

func TestRedactionPrecedesSplittingAndTruncation(t *testing.T) {
	path := filepath.Join(t.TempDir(), "output")
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{"a", "\n", "é", "Zq8", secretValue})).Draw(t, "fragments"), "")
		expected := strings.ReplaceAll(text, secretValue, "[redacted:API_KEY]")
		b, _ := newRedactingBuffer(2*rapid.IntRange(4, 30).Draw(t, "half"), path)
		if rapid.Bool().Draw(t, "isBackground") && b.SaveAll() != nil {
			t.Fatal("the output file was not created")
		}
		writeInPieces(t, b, text)
		output := b.Output()
		if !strings.HasPrefix(expected, output.Head) || !strings.HasSuffix(expected, output.Tail) ||
			len(output.Head)+int(output.Omitted)+len(output.Tail) != len(expected) {
			t.Fatalf("the output is %+v, expected parts of %q", output, expected)
		}
		b.Close()
		if saved, _ := os.ReadFile(path); output.File != "" && string(saved) != expected {
			t.Fatalf("the file holds %q, expected %q", saved, expected)
		}
	})
}

func TestAnUnfinishedLineMatchesWhileItsEndIsWithheld(t *testing.T) {
	b, _ := newRedactingBuffer(100, "")
	matched := b.Watch(regexp.MustCompile("XYZ$"))
	_, _ = b.Write([]byte(secretValue + " XYZ"))
	select {
	case line := <-matched:
		if line != "[redacted:API_KEY] XYZ" {
			t.Errorf("the line is %q", line)
		}
	default:
		t.Error("the line did not match")
	}
}

func TestOmittedOutputIsNotScanned(t *testing.T) {
	const keep, totalBytes = 30_000, 64 << 20
	b, work := newRedactingBuffer(keep, "")
	if b.Output(); work.callCount != 0 {
		t.Errorf("no output took %d calls of the source", work.callCount)
	}
	chunk := []byte(strings.Repeat("a line with "+secretValue+"\n", 1000))
	for range totalBytes / len(chunk) {
		_, _ = b.Write(chunk[:20]) // ends inside the secret
		_, _ = b.Write(chunk[20:])
	}
	if text := b.Output().Text(); strings.Contains(text, secretValue[:4]) || strings.Contains(text, secretValue[16:]) || !strings.HasSuffix(text, "[redacted:API_KEY]\n") {
		t.Errorf("the output is %q", text)
	}
	if work.callCount > totalBytes/tailOnlyBatchBytes || work.byteCount > totalBytes/10 {
		t.Errorf("%d bytes of output took %+v", totalBytes, *work)
	}
}
