package fuzz

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"errors"
	"os"
	"path/filepath"

	"github.com/harness/harness/internal/jsonl/evidence"
)

// FuzzWitness surveys a history: its archive, a form feed, and its live file. A
// row is a copy only if the same bytes came before, and the nonce "n" has a
// witness only if no other row carries it.
//
// One seed has two rows whose digests agree in the bytes that the survey keeps.
func FuzzWitness(data []byte) int {
	dir, err := os.MkdirTemp("", "fuzz-witness-")
	require(err == nil, "%v", err)
	defer func() { _ = os.RemoveAll(dir) }()
	archive, live := filepath.Join(dir, "archive"), filepath.Join(dir, "live")
	older, newer, _ := bytes.Cut(data, []byte("\f"))
	err = errors.Join(os.WriteFile(archive, older, 0o600), os.WriteFile(live, newer, 0o600))
	require(err == nil, "%v", err)

	content, seen := map[string][]byte{archive: older, live: newer}, map[string]bool{}
	var carriers []evidence.Place
	visit := func(e evidence.Entry) error {
		line := content[e.Path][e.Start:e.End]
		require(e.Copy == seen[string(line)], "in %q, the row %q is taken for a copy: %t", data, line, e.Copy)
		if seen[string(line)] = true; !e.Copy && e.Unreadable == "" && nonceOf(line) == "n" {
			carriers = append(carriers, e.Place)
		}
		return nil
	}
	report, err := evidence.Examine(context.Background(), live, archive, evidence.Native(), evidence.Query{Nonces: []string{"n"}, Visit: visit})
	require(err == nil, "%q: %v", data, err)
	witness, err := report.Witness("n")
	if err != nil {
		return 0
	}
	require(len(carriers) == 1 && carriers[0] == witness.Place, "in %q the witness is %v, and the nonce is at %v", data, witness.Place, carriers)
	return 1
}

func nonceOf(line []byte) string {
	var row struct {
		Nonce string `json:"nonce"`
	}
	if json.Unmarshal(bytes.TrimPrefix(line, []byte("\uFEFF")), &row) != nil {
		return ""
	}
	return row.Nonce
}
