package filetool

import (
	"flag"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestReplacingAgreesWithStringsReplaceAll(t *testing.T) {
	text := func(least, most int, pieces ...string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), least, most), func(s []string) string { return strings.Join(s, "") })
	}
	fold := func(s string) string { return strings.ReplaceAll(s, "\r\n", "\n") }
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		if err := seed.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		ends := rapid.SampledFrom([][]string{{"\n"}, {"\r\n"}, {"\n", "\r\n"}}).Draw(t, "ends")
		old := text(1, 4, "a", "b", "\n").Draw(t, "old")
		replacement := text(0, 6, "a", "c", "\n").Draw(t, "new")
		raw := text(0, 20, append(ends, "a", "b", "\xE9", strings.ReplaceAll(old, "\n", ends[0]))...).Draw(t, "raw") + ends[0]

		doc := newDocument(raw, true, nil)
		starts, err := doc.find(old, true)
		if (err == nil) != strings.Contains(fold(raw), old) {
			t.Fatalf("find: %v", err)
		}
		got := string(doc.replace(starts, diffLines(old, replacement)))
		want := strings.ReplaceAll(fold(raw), old, replacement)
		if fold(got) != want || len(ends) == 1 && got != strings.ReplaceAll(want, "\n", ends[0]) {
			t.Fatalf("got %q, want %q with the file's line ends", got, want)
		}
	})
}
