package history

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"

	"github.com/harness/harness/internal/log"
)

// Encode returns the payload that stores a row. Raw JSON keeps its escapes,
// numbers and repeated names, and loses the space between its tokens.
func Encode(row Row) ([]byte, error) {
	payload, err := json.Marshal(&row, jsontext.PreserveRawStrings(true), jsontext.AllowDuplicateNames(true))
	if err == nil && len(payload) > log.MaxPayload {
		return nil, log.ErrTooLarge
	}
	return payload, err
}

// Decode returns the row that a payload stores. An unknown kind or field is an
// error, since leaving it out would change what the model is sent.
func Decode(payload []byte) (Row, error) {
	var row Row
	if err := json.Unmarshal(payload, &row, json.RejectUnknownMembers(true), jsontext.AllowDuplicateNames(true)); err != nil {
		return Row{}, err
	}
	switch row.Kind {
	case Setup, Input, Reply, Result, Omit, Boundary:
		return row, nil
	}
	return Row{}, fmt.Errorf("unknown kind of row %q", row.Kind)
}
