package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/harness/harness/internal/jsonl"
	"github.com/harness/harness/internal/transcript"
)

func (p *program) historyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "history",
		Short:   "Check histories and other JSON Lines files",
		Example: "  harness history scan transcript.jsonl",
		Args:    noSuchCommand,
		RunE:    showHelp,

		SuggestionsMinimumDistance: 2,
	}
	cmd.AddCommand(p.scanCommand(), p.verifyCommand(), p.repairCommand(), p.importCommand())
	return cmd
}

func (p *program) scanCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "scan FILE",
		Short: "Check any JSON Lines file",
		Long: `Check any JSON Lines file, with rows of any size, in bounded memory. It names each
row that is not JSON in UTF-8, and then exits with 1. With --json it prints one
line for every row. A FILE of - reads stdin.`,
		Example: `  harness history scan "$(harness path)/journal.jsonl"
  harness history scan --json big.jsonl | jq 'select(.duplicate_keys)'`,
		Args: arguments(1, 1),
		RunE: func(_ *cobra.Command, args []string) error { return p.scan(args[0]) },
	}
}

func (p *program) scan(path string) error {
	file := os.Stdin
	if path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return fmt.Errorf("cannot scan %q: %w", path, cause(err))
		}
		defer file.Close()
	}
	out, progress := newOutput(), newMeter("scanned", file)
	var line []byte
	sum, err := jsonl.Scan(context.Background(), file, func(row jsonl.Row) error {
		switch {
		case p.json:
			line = row.AppendJSON(line[:0])
		case !row.Valid():
			line = fmt.Appendf(line[:0], "line %d, byte %d: %s\n", row.Line, row.CauseAt, row.Cause)
		default:
			return nil
		}
		if out.terminal && len(line) > out.buffer.Available() {
			progress.clear()
		}
		_, err := out.buffer.Write(line)
		return err
	}, progress.advance)
	progress.clear()
	if err != nil {
		return cmp.Or(out.flush(), fmt.Errorf("cannot scan %q: %w", path, cause(err)))
	}
	if !p.json {
		out.lines(fmt.Sprintf("%s in %s: %d invalid, %d with duplicate keys, %d canonical",
			transcript.Count(sum.Rows, "row"), transcript.Count(sum.Bytes, "byte"), sum.Invalid, sum.DuplicateKeys, sum.Canonical))
	}
	if err := out.flush(); err != nil || sum.Invalid == 0 {
		return err
	}
	return &exitError{status: exitFailed}
}

// meter shows on stderr how far the reading of a large file has come.
type meter struct {
	verb        string
	total       int64 // 0 if unknown
	step, next  int64
	live, drawn bool
}

func newMeter(verb string, file *os.File) *meter {
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		return sizedMeter(verb, info.Size())
	}
	return sizedMeter(verb, 0)
}

func sizedMeter(verb string, total int64) *meter {
	m := &meter{verb: verb, total: total, live: redraws(os.Stderr), step: 32 << 20}
	if !m.live {
		m.step = max(128<<20, m.total/10)
	}
	m.next = m.step
	return m
}

func (m *meter) advance(done int64) {
	if done < m.next {
		return
	}
	m.next = done + m.step
	text := fmt.Sprintf("%s %d MiB", m.verb, done>>20)
	if m.total >= done {
		text += fmt.Sprintf(" of %d (%d%%)", m.total>>20, done*100/m.total)
	}
	if m.drawn = m.live; m.live {
		fmt.Fprint(os.Stderr, "\r"+text+"\x1b[K")
	} else {
		note("%s", text)
	}
}

func (m *meter) clear() {
	if m.drawn {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
	m.drawn = false
}
