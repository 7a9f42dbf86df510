package mux

import (
	"bytes"
	"crypto/sha256"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/harness/harness/internal/jsonl"
)

const maxCancellation = 16 << 20

// Stop is a Stop that mux left in force.
type Stop struct {
	Nonce    string
	Retained bool
	// Reason says why it is in force.
	Reason string
}

// cancellation is the part of mux's record that says whether its Stop is sound.
// Version 1 is written at the Stop, and version 2 replaces it once that has settled.
type cancellation struct {
	Version  int    `json:"version"`
	Nonce    string `json:"nonce"`
	Retained bool   `json:"retainUntilReplacement"`
	Settled  string `json:"settledGeneration"`
	Scope    struct {
		Kind string `json:"kind"`
	} `json:"scope"`
}

func (c cancellation) valid() bool {
	switch unresolved := c.Scope.Kind == "unresolved"; {
	case c.Nonce == "":
		return false
	case c.Version == 1:
		return c.Settled == "" && (unresolved || c.Scope.Kind == "summary")
	default:
		return c.Version == 2 && c.Settled != "" && unresolved && !c.Retained
	}
}

// readCancellation returns nil if there is no such file. Past maxCancellation
// the bytes are cut, and so malformed.
func readCancellation(path string) ([]byte, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, maxCancellation))
}

// parseStop reads a cancellation file. One that cannot be understood is never
// taken for no Stop: it gives a retained Stop whose Reason is already set, and
// which no row can witness.
func parseStop(data []byte) *Stop {
	var record cancellation
	var why string
	switch err := json.Unmarshal(bytes.TrimPrefix(data, []byte(jsonl.BOM)), &record); {
	case record.Version > 2:
		why = fmt.Sprintf("has the unknown version %d", record.Version)
	case err != nil || !record.valid():
		why = "is malformed"
	default:
		return &Stop{Nonce: record.Nonce, Retained: record.Retained}
	}
	digest := sha256.Sum256(data)
	return &Stop{Nonce: fmt.Sprintf("mux-%x", digest[:16]), Retained: true, Reason: cancellationFile + " " + why}
}
