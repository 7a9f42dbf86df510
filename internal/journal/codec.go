package journal

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/log"
)

// Body is content that the core knows only by a [core.Ref].
type Body struct {
	Text   string          `json:"text"`
	Images []history.Image `json:"images,omitzero"`
}

const (
	bodyKind   = "body"
	bodyPrefix = `{"kind":"` + bodyKind + `",`
)

type bodyRow struct {
	Kind string `json:"kind"`
	Body
}

// isBody tells a body from a record without decoding it.
func isBody(payload []byte) bool { return bytes.HasPrefix(payload, []byte(bodyPrefix)) }

// encode lets invalid UTF-8 through as U+FFFD, since an error message that
// quotes an odd file name must not end the run. Null keeps a nil list nil.
func encode[T any](value *T) ([]byte, error) {
	return json.Marshal(value, jsontext.AllowInvalidUTF8(true), json.FormatNilSliceAsNull(true), json.FormatNilMapAsNull(true))
}

func decode[T any](payload []byte) (value T, err error) {
	err = json.Unmarshal(payload, &value, json.RejectUnknownMembers(true))
	return value, err
}

func encodeBody(body Body) ([]byte, error) { return encode(&bodyRow{bodyKind, body}) }

// encodeRecords refuses all of the records if one cannot be stored.
func encodeRecords(records []core.Record) ([][]byte, error) {
	payloads := make([][]byte, len(records))
	for i := range records {
		payload, err := encode(&records[i])
		if err == nil && len(payload) > log.MaxPayload {
			err = log.ErrTooLarge
		}
		if err != nil {
			return nil, fmt.Errorf("%q record: %w", records[i].Kind, err)
		}
		payloads[i] = payload
	}
	return payloads, nil
}

// DecodeRecord returns the record that a row's payload stores. An unknown field
// is an error; an unknown kind is left for [core.State.Apply] to refuse.
func DecodeRecord(payload []byte) (core.Record, error) { return decode[core.Record](payload) }

func readBody(read func(log.Span) ([]byte, error), ref core.Ref) (Body, error) {
	if ref == (core.Ref{}) {
		return Body{}, nil
	}
	payload, err := read(log.Span{Offset: ref.Offset, Length: ref.Length, Checksum: ref.Digest})
	if err != nil {
		return Body{}, err
	}
	if !isBody(payload) {
		return Body{}, fmt.Errorf("the journal's row at offset %d is not a body", ref.Offset)
	}
	row, err := decode[bodyRow](payload)
	if err != nil {
		return Body{}, fmt.Errorf("the journal's body at offset %d: %w", ref.Offset, err)
	}
	return row.Body, nil
}

// DecodeBody returns the body that a row's payload stores, if it is one.
func DecodeBody(payload []byte) (Body, bool) {
	if !isBody(payload) {
		return Body{}, false
	}
	row, err := decode[bodyRow](payload)
	return row.Body, err == nil
}
