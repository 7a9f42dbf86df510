package journal_test

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/journal"
	"github.com/harness/harness/internal/log"
	"github.com/harness/harness/internal/settings"
)

var freezeSchema = flag.Bool("freeze", false, "record the stored fields of the current format version, for its first release")

// listStoredFields returns one "path type" line for each JSON value that is stored of t.
func listStoredFields(path string, t reflect.Type) (fields []string) {
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return listStoredFields(path, t.Elem())
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return []string{path + " bytes"}
	case kind == reflect.Slice || kind == reflect.Array:
		return listStoredFields(path+"[]", t.Elem())
	case kind == reflect.Map:
		return listStoredFields(path+".*", t.Elem())
	case t.ConvertibleTo(reflect.TypeFor[float64]()):
		return []string{path + " number"}
	case kind != reflect.Struct:
		return []string{path + " " + kind.String()}
	}
	for field := range t.Fields() {
		switch name, options, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "" && (field.Anonymous || options == "embed"):
			fields = append(fields, listStoredFields(path, field.Type)...)
		case field.IsExported() && name != "-":
			fields = append(fields, listStoredFields(path+"."+cmp.Or(name, field.Name), field.Type)...)
		}
	}
	return fields
}

// A released version's fields must stay readable, and it must gain none: its
// releases would report a row with an unknown field as damage.
func TestReleasedFormatVersionsKeepTheirFields(t *testing.T) {
	currentFields := slices.Concat(
		listStoredFields("record", reflect.TypeFor[core.Record]()), listStoredFields("body", reflect.TypeFor[journal.Body]()),
		listStoredFields("settings", reflect.TypeFor[settings.Settings]()), listStoredFields("history", reflect.TypeFor[history.Row]()))
	for version := 1; version <= log.Version; version++ {
		path, isCurrent := fmt.Sprintf("testdata/format%d.txt", version), version == log.Version
		data, err := os.ReadFile(path)
		if isCurrent && errors.Is(err, fs.ErrNotExist) { // not released yet
			if !*freezeSchema {
				continue
			}
			data = []byte(strings.Join(currentFields, "\n") + "\n")
			err = os.WriteFile(path, data, 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
		releasedFields := strings.Split(strings.TrimSpace(string(data)), "\n")
		for _, field := range releasedFields {
			if !slices.Contains(currentFields, field) {
				t.Errorf("field %q of format version %d was removed, renamed or given another type", field, version)
			}
		}
		for _, field := range currentFields {
			if isCurrent && !slices.Contains(releasedFields, field) {
				t.Errorf("field %q is not in the released format version %d: increment log.Version", field, version)
			}
		}
	}
}
