package filetool_test

import (
	"bytes"
	"fmt"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"os"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/harness/harness/budgets"
	"github.com/harness/harness/internal/tool/filetool"
)

func TestReadNumbersAWindowAndSaysHowToGoOn(t *testing.T) {
	a := newAgent(t, map[string]string{"f": "\uFEFFone\r\ntwo\n\nfour", "empty": ""})
	a.says(read("f"), "     1\tone\n     2\ttwo\n     3\t\n     4\tfour\n")
	a.says(lines("f", 2, 1), "     2\ttwo\n[Lines 2-2 of 4. Read on with offset=3.]\n")
	a.says(lines("f", 4, 1), "     4\tfour\n")
	a.says(read("empty"), "[The file is empty.]")
	a.refused(lines("f", 5, 0), "past the end; the file has 4 lines")
	a.refused(lines("f", -1, 0), "negative")
}

func TestReadMarksBytesThatAreNotUTF8(t *testing.T) {
	a := newAgent(t, map[string]string{"f": "caf\xE9\n"})
	for _, req := range []filetool.Request{read("f"), cat("f")} {
		if text := a.ok(req).Text; !strings.Contains(text, "caf\uFFFD\n") || !strings.Contains(text, "not UTF-8") {
			t.Errorf("%s said %q", req.Op, text)
		}
	}
}

func TestAWindowEndsAtItsSizeLimit(t *testing.T) {
	a := newAgent(t, map[string]string{"f": strings.Repeat(strings.Repeat("x", 1016)+"\n", 100)})
	if text := a.ok(read("f")).Text; !strings.HasSuffix(text, "[Lines 1-64 of 100. Read on with offset=65.]\n") {
		t.Errorf("the window ends %q", text[len(text)-80:])
	}
}

func TestAHugeLineIsCutOnACharacterAndCanBeEdited(t *testing.T) {
	long := "x" + strings.Repeat("é", 5<<20)
	a := newAgent(t, map[string]string{"f": long + "END\nnext\n"})
	a.says(read("f"), fmt.Sprintf("     1\t%s… [cut: this line has %d bytes; use bash to see the rest]\n     2\tnext\n",
		long[:filetool.MaxLineBytes-1], len(long)+4))
	if text := a.refused(edit("f", "éé", "e"), "several places").Text; len(text) > 4000 {
		t.Errorf("the refusal has %d bytes", len(text))
	}
	a.ok(edit("f", "END", "!"))
	a.holds("f", long+"!\nnext\n")
}

func TestAWindowOfAHugeFileIsStreamed(t *testing.T) {
	a := newAgent(t, map[string]string{"f": strings.Repeat("a line\n", 10_000)})
	const size = 100 << 20
	must(t, os.Truncate(a.abs("f"), size))
	f, err := os.OpenFile(a.abs("f"), os.O_WRONLY|os.O_APPEND, 0)
	must(t, err)
	defer f.Close()
	_, err = f.WriteString("\nlast\n")
	must(t, err)

	resp := a.ok(lines("f", 2, 1))
	if want := "     2\ta line\n[Lines 2-2 of a very large file. Read on with offset=3.]\n"; resp.Text != want || resp.Work[budgets.Reads] != 1 {
		t.Errorf("an early window took %d reads and said %q", resp.Work[budgets.Reads], resp.Text)
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	a.says(lines("f", 10_002, 0), " 10002\tlast\n")
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > 1<<20 {
		t.Errorf("the last window allocated %d bytes", used)
	}
	for _, req := range []filetool.Request{write("f", "x"), edit("f", "last", "x")} {
		a.refused(req, "peak_bytes, and its allowance is 33554432")
	}
}

func TestCatRefusesPastItsAllowanceWithoutReading(t *testing.T) {
	most := strings.Repeat("x", filetool.MaxCatBytes)
	a := newAgent(t, map[string]string{"fits": most, "big": most + "x"})
	a.says(cat("fits"), most)
	resp := a.refused(cat("big"), "cat needs at least 131073 bytes_read, and its allowance is 131072; use read")
	if n := resp.Work[budgets.BytesRead]; n != 0 {
		t.Errorf("the refusal read %d bytes", n)
	}
}

func TestListingsReadNoBodies(t *testing.T) {
	for _, body := range []string{"x", strings.Repeat("x", 8<<10)} {
		a := newAgent(t, map[string]string{"b": body, "a/x": body, "two\nlines": body})
		a.link("c", "b")
		a.says(ls("."), "a/\nb\nc@\n\"two\\nlines\"\n")
		a.says(ls("a/x"), "x\n")
		if work := a.ok(ls(".")).Work; work != (budgets.Ledger{budgets.Items: 4}) {
			t.Errorf("the listing cost %v", work)
		}
	}
}

func TestAListingStopsAtItsAllowance(t *testing.T) {
	fsys := fstest.MapFS{}
	for i := range filetool.MaxListItems {
		fsys[fmt.Sprint(i)] = &fstest.MapFile{}
	}
	if resp := filetool.View(fsys, ".", ls(".")); resp.Failed {
		t.Fatal(resp.Text)
	}
	fsys["more"], fsys["still more"] = &fstest.MapFile{}, &fstest.MapFile{}
	resp := filetool.View(fsys, ".", ls("."))
	if !resp.Failed || !strings.Contains(resp.Text, "ls needs at least 2001 items, and its allowance is 2000") {
		t.Errorf("the listing said %.100q", resp.Text)
	}
}

func TestImagesAreKnownByTheirContent(t *testing.T) {
	var p, j, g, wide bytes.Buffer
	picture := image.NewGray(image.Rect(0, 0, 2, 2))
	must(t, png.Encode(&p, picture))
	must(t, jpeg.Encode(&j, picture, nil))
	must(t, gif.Encode(&g, picture, nil))
	must(t, png.Encode(&wide, image.NewGray(image.Rect(0, 0, filetool.MaxImageSide+1, 1))))
	a := newAgent(t, nil)
	for mediaType, content := range map[string]string{
		"image/png": p.String(), "image/jpeg": j.String(), "image/gif": g.String(),
		"image/webp": "RIFF\x1A\x00\x00\x00WEBPVP8L\x0D\x00\x00\x00\x2F\x00\x00\x00\x10\x07\x10\x11\x11\x88\x88\xFE\x07\x00",
	} {
		a.put("f.txt", content)
		if got := a.ok(read("f.txt")).Images; len(got) != 1 || got[0].MediaType != mediaType || string(got[0].Data) != content {
			t.Errorf("%s was read as %v", mediaType, got)
		}
	}
	for want, content := range map[string]string{
		"damaged": p.String()[:12], "8001x1 pixels": wide.String(),
		"smaller copy": p.String() + strings.Repeat("x", filetool.MaxImageBytes),
	} {
		a.put("f.png", content)
		a.refused(read("f.png"), want)
	}
	a.put("f.gif", "GIF89a is a format\n")
	a.says(read("f.gif"), "     1\tGIF89a is a format\n")
}
