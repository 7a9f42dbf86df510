// Package typed holds the fuzz targets for the files that people type: control,
// request and inbox files. They stand apart so that go-fuzz builds little else.
package typed

import (
	"fmt"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/harness/harness/internal/volume"
)

// FuzzControl checks the parser of control files.
func FuzzControl(data []byte) int {
	word, err := volume.ParseControl(data)
	if err == nil && !strings.Contains(strings.ToLower(string(data)), string(word)) {
		panic(fmt.Sprintf("%q is read as %s, which it does not say", data, word))
	}
	return stable(data, volume.MaxControlBytes, volume.ParseControl, volume.FormatControl)
}

// FuzzRequest checks the parser of request.md.
func FuzzRequest(data []byte) int {
	return stable(data, volume.MaxTextBytes, volume.ParseRequest, volume.FormatRequest)
}

// FuzzInbox checks the parser of messages.
func FuzzInbox(data []byte) int {
	if text, err := volume.ParseMessage(data); err == nil && (!utf8.ValidString(text) || strings.TrimSpace(text) == "") {
		panic(fmt.Sprintf("%q is read as the message %q", data, text))
	}
	return stable(data, volume.MaxTextBytes, volume.ParseMessage, volume.FormatMessage)
}

// stable requires that what parses is read the same after it is formatted, and
// after it is saved on Windows.
func stable[T string | volume.Control | volume.Request](data []byte, limit int, parse func([]byte) (T, error), format func(T) []byte) int {
	value, err := parse(data)
	if err != nil {
		return 0
	}
	variants := [][]byte{format(value)}
	if windows := "\uFEFF" + strings.ReplaceAll(string(data), "\n", "\r\n"); len(windows) <= limit && !strings.ContainsAny(string(data), "\r\uFEFF") {
		variants = append(variants, []byte(windows))
	}
	for _, variant := range variants {
		if again, err := parse(variant); err != nil || !reflect.DeepEqual(again, value) {
			panic(fmt.Sprintf("%q is read as %#v, but %q as %#v (%v)", data, value, variant, again, err))
		}
	}
	return 1
}
