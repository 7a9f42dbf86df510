package fuzz

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"reflect"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/journal"
	"github.com/harness/harness/internal/jsonl/jsonltest"
	"github.com/harness/harness/internal/log"
)

// FuzzSeal checks the row format of both logs: a payload comes back as it went
// in, and no row with one byte changed is taken.
func FuzzSeal(data []byte) int {
	if row, ok := log.Unseal(data); ok {
		require(row.Length > int64(len(row.Payload)), "%q gives a payload longer than its row", data)
	}
	line, err := log.Seal(data)
	if err != nil {
		return 0
	}
	row, ok := log.Unseal(line)
	require(ok && bytes.Equal(row.Payload, data), "%q comes back as %q", data, row.Payload)
	if valid := jsontext.Value(data).IsValid(); valid {
		require(jsontext.Value(line).IsValid(jsontext.AllowDuplicateNames(true)), "%q is sealed as %q, which is not JSON", data, line)
	}
	for i := len(data) % 7; i < len(line)-1; i += 7 {
		line[i] ^= 1
		_, ok := log.Unseal(line)
		require(!ok, "%q is taken, though its byte %d is changed", line, i)
		line[i] ^= 1
	}
	return 1
}

// FuzzJournal folds lines as a journal's records. A record survives encoding, one
// that does not fit is refused without a panic, and the state survives a checkpoint.
func FuzzJournal(data []byte) int {
	state, folded := &core.State{}, 0
	for line := range bytes.Lines(data) {
		record, err := journal.DecodeRecord(line)
		if err != nil {
			continue
		}
		encoded, err := json.Marshal(record)
		again, againErr := journal.DecodeRecord(encoded)
		require(errors.Join(err, againErr) == nil && reflect.DeepEqual(again, record), "%q comes back as %q", line, encoded)
		if state.Apply(record) != nil {
			break
		}
		folded++
	}
	if folded == 0 {
		return 0
	}
	var reopened core.State
	saved, err := json.Marshal(state)
	require(err == nil && json.Unmarshal(saved, &reopened) == nil, "the state of %q has no checkpoint: %v", data, err)
	require(reflect.DeepEqual(reopened.Views(), state.Views()), "the checkpoint of %q differs from its state", data)
	return 1
}

// FuzzHistory checks that a row, once stored, is stored again byte for byte.
func FuzzHistory(data []byte) int {
	row, err := history.Decode(data)
	if err != nil {
		return 0
	}
	first, err := history.Encode(row)
	if err != nil {
		return 0
	}
	row, err = history.Decode(first)
	second, encodeErr := history.Encode(row)
	require(errors.Join(err, encodeErr) == nil && bytes.Equal(first, second), "%q is stored as %q, and then as %q", data, first, second)
	return 1
}

// FuzzRows compares the streaming reader with jsontext and strconv.
func FuzzRows(data []byte) int {
	err := errors.Join(jsonltest.CheckRowsAt(data, 1, 7), jsonltest.CheckNumber(data), jsonltest.CheckText(data), jsonltest.CheckProjection(data))
	require(err == nil, "%q: %v", data, err)
	if jsontext.Value(data).IsValid() {
		return 1
	}
	return 0
}
