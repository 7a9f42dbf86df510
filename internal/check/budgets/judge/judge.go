// Package judge holds budgets to their bounds and to their receipts.
//
// A bound is the promise, and is written in code. A receipt is what the work
// cost when it was last looked at, so that no change in cost goes unseen.
// Recording a receipt never excuses a broken bound.
package judge

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harness/harness/internal/check"
)

// Budget is a promise about the cost of one job. Its name is both an invariant
// and a scenario to [check.Options].
type Budget struct {
	Name  string
	Bound string
	// Measure does the job in an empty folder, and puts its readings and their
	// bounds on the sheet. An error means that it could not measure.
	Measure func(ctx context.Context, dir string, s *Sheet) error
}

// Names lists the names of budgets.
func Names(list []Budget) []string {
	names := make([]string, len(list))
	for i, b := range list {
		names[i] = b.Name
	}
	return names
}

// Check measures the selected budgets, prints their readings, and returns the
// first that is past its bound or differs from its receipt.
func Check(ctx context.Context, out io.Writer, opts check.Options, list []Budget, receipts fs.FS) error {
	for _, name := range opts.Only {
		if !slices.Contains(Names(list), name) {
			return fmt.Errorf("budgets: none is named %s; there are %s", name, strings.Join(Names(list), ", "))
		}
	}
	kept := 0
	for _, b := range list {
		if !opts.Selects(b.Name) {
			continue
		}
		sheet, err := b.measure(ctx, out)
		if err != nil {
			return err
		}
		if !opts.Enforces(b.Name) {
			continue
		}
		if err := b.judge(sheet, receipts); err != nil {
			return err
		}
		kept++
	}
	fmt.Fprintf(out, "budgets: %d within their bounds and equal to their receipts (~ marks a count that varies, and has only a bound)\n", kept)
	return nil
}

// Record measures budgets and writes their receipts into a folder. It stops at
// one that is past its bound.
func Record(ctx context.Context, out io.Writer, list []Budget, dir string) error {
	for _, b := range list {
		sheet, err := b.measure(ctx, out)
		if err == nil {
			err = b.breach(sheet)
		}
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, b.file()), []byte(sheet.receipt()), 0o644)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b Budget) file() string { return b.Name + ".txt" }

func (b Budget) measure(ctx context.Context, out io.Writer) (*Sheet, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "budget")
	if err != nil {
		return nil, err
	}
	sheet := &Sheet{}
	err = errors.Join(b.Measure(ctx, dir, sheet), os.RemoveAll(dir))
	if err == nil && (sheet.bounds == 0 || sheet.receipt() == "") {
		err = errors.New("it has no bound, or no exact reading")
	}
	if err != nil {
		return nil, fmt.Errorf("budgets: measure %s: %w", b.Name, err)
	}
	fmt.Fprintf(out, "%s: %s\n", b.Name, b.Bound)
	for _, r := range sheet.readings {
		fmt.Fprintf(out, "    %v\n", r)
	}
	return sheet, nil
}

func (b Budget) breach(sheet *Sheet) error {
	if len(sheet.breaches) == 0 {
		return nil
	}
	return &check.Violation{Invariant: b.Name, Detail: "past its bound: " + strings.Join(sheet.breaches, "; ")}
}

func (b Budget) judge(sheet *Sheet, receipts fs.FS) error {
	if err := b.breach(sheet); err != nil {
		return err
	}
	want, err := fs.ReadFile(receipts, b.file())
	if err != nil {
		return fmt.Errorf("budgets: %s has no receipt: %w", b.Name, err)
	}
	if got := sheet.receipt(); got != strings.ReplaceAll(string(want), "\r\n", "\n") {
		return &check.Violation{Invariant: b.Name, Detail: fmt.Sprintf(
			"its cost has changed; if that is meant, record the receipts again\nreceipt:\n%smeasured:\n%s", want, got)}
	}
	return nil
}
