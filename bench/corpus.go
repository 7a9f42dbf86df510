package main

import (
	"bufio"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"

	"github.com/harness/harness/internal/history"
)

const prose = "The test fails because the reader drops the last line when the file has no final newline. " +
	"I'll look at how it is split first, then mend it — and run the tests again ✓"

const code = "func (r *Reader) Next() (string, error) {\n\tline, err := r.in.ReadString('\\n')\n\tif err != nil {\n" +
	"\t\treturn \"\", fmt.Errorf(\"read %s: %w\", r.name, err)\n\t}\n\n// Lines are counted from 1, as editors do.\n\tr.line++\n" +
	"\treturn strings.TrimSuffix(line, \"\\n\"), nil\n}\nok  \texample.com/project/internal/reader\t0.012s\n" +
	"    reader_test.go:41: got [\"a\" \"b\"], want [\"a\" \"b\" \"c\"]\n-rw-r--r-- 1 dev dev 4096 internal/reader/reader.go\n"

// writeHistory writes size bytes of a conversation: short requests, replies
// with a call, and results of code and logs that range from a line to 32 KB.
func writeHistory(path string, size int) (rows int, err error) {
	random := rand.New(rand.NewPCG(1, 2))
	words, lines := strings.SplitAfter(prose, " "), strings.SplitAfter(code, "\n")
	text := func(pieces []string, most int) string {
		var b strings.Builder
		for n := 1 + random.IntN(most); b.Len() < n; {
			b.WriteString(pieces[random.IntN(len(pieces))])
		}
		return b.String()
	}
	err = writeFile(path, func(w *bufio.Writer) error {
		for written := 0; written < size; {
			rows++
			row, id := history.Row{Seq: int64(rows)}, fmt.Sprintf("call_%020d", rows/2)
			switch {
			case rows%20 < 2:
				row.Kind, row.ID, row.Source, row.Origin, row.Text = history.Input, fmt.Sprint("m", rows), "message", "manual", text(words, 600)
			case rows%2 == 0:
				args := jsontext.Value(`{"command":"go test ./... | tail","timeout":120}`)
				row.Kind, row.API, row.Model, row.Text = history.Reply, "chat", "model", text(words, 1000)
				row.Calls = []history.Call{{ID: id, Tool: "bash", Arguments: args}}
			default:
				row.Kind, row.CallID, row.Text = history.Result, id, text(lines, 256<<random.IntN(8))
			}
			line, err := json.Marshal(row)
			if err != nil {
				return err
			}
			n, err := w.Write(append(line, '\n'))
			if err != nil {
				return err
			}
			written += n
		}
		return nil
	})
	return rows, err
}

// writeGiantRow writes one row of at least size bytes.
func writeGiantRow(path string, size int) error {
	quoted, err := json.Marshal(strings.Repeat(code, 100))
	if err != nil {
		return err
	}
	return writeFile(path, func(w *bufio.Writer) error {
		fmt.Fprint(w, `{"seq":1,"kind":"result","call_id":"call_1","text":"`)
		for piece := quoted[1 : len(quoted)-1]; size > 0; size -= len(piece) {
			if _, err := w.Write(piece); err != nil {
				return err
			}
		}
		fmt.Fprintln(w, `"}`)
		return nil
	})
}

// writeFile syncs, so that write-back does not run during the measurements.
func writeFile(path string, fill func(*bufio.Writer) error) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	defer f.Close()
	w := bufio.NewWriter(f)
	return errors.Join(fill(w), w.Flush(), f.Sync())
}
