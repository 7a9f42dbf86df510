package settings

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"reflect"
	"syscall"
)

// MaxFileBytes is the size limit of a settings file.
const MaxFileBytes = 1 << 20

// document is the text of one settings file.
type document struct {
	path string
	data []byte
}

// readDocument returns nil if there is no such file.
func readDocument(path string) (*document, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a FIFO must not hang us
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	} else if err != nil {
		return nil, Invalid("%v", err)
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, Invalid("%s is not a regular file", path)
	}
	data, err := io.ReadAll(io.LimitReader(f, MaxFileBytes+1))
	switch {
	case err != nil:
		return nil, Invalid("%v", err)
	case len(data) > MaxFileBytes:
		return nil, Invalid("%s has more than %d bytes", path, MaxFileBytes)
	}
	return &document{path, bytes.TrimPrefix(data, []byte("\uFEFF"))}, nil
}

// decode reads the document, and words a mistake without quoting any value,
// since that may be a secret. An empty file sets nothing.
func (d *document) decode[T any](into *T, options ...json.Options) error {
	if len(bytes.TrimSpace(d.data)) == 0 {
		return nil
	}
	err := json.Unmarshal(d.data, into, options...)
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if errors.Is(err, jsontext.ErrDuplicateName) {
			return d.mistake(e.ByteOffset, "%.64q is given twice", e.JSONPointer.LastToken())
		}
		return d.mistake(e.ByteOffset, "this is not JSON: %v", e.Err)
	}
	if e, ok := errors.AsType[*json.SemanticError](err); ok {
		if errors.Is(err, json.ErrUnknownName) {
			return d.mistake(e.ByteOffset, "there is no setting %.64q", e.JSONPointer.LastToken())
		}
		return d.mistake(e.ByteOffset, "%.200s must be %s", cmp.Or(string(e.JSONPointer), "the file"), kindOf(e.GoType))
	}
	return err
}

func kindOf(t reflect.Type) string {
	if t == nil {
		return "of another kind"
	}
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Map, reflect.Struct:
		return "an object"
	case reflect.Float64:
		return "a number"
	default:
		return "a whole number"
	}
}

func (d *document) mistake(offset int64, format string, args ...any) error {
	line := 1 + bytes.Count(d.data[:min(offset, int64(len(d.data)))], []byte("\n"))
	return Invalid("%s:%d: %s", d.path, line, fmt.Sprintf(format, args...))
}

// wrong reports a mistake in the value that a path of names and indexes leads to.
func (d *document) wrong(cause error, path ...string) error {
	var target jsontext.Pointer
	for _, token := range path {
		target = target.AppendToken(token)
	}
	decoder := jsontext.NewDecoder(bytes.NewReader(d.data), jsontext.AllowDuplicateNames(true))
	for decoder.StackPointer() != target {
		if _, err := decoder.ReadToken(); err != nil {
			return d.mistake(0, "%v", cause)
		}
	}
	return d.mistake(decoder.InputOffset(), "%v", cause)
}
