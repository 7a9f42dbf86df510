package journal

import (
	"bytes"
	"errors"
	"io/fs"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/harness/harness/budgets"
	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/log"
	"github.com/harness/harness/sim/simdisk"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type owner struct {
	*Journal
	state *core.State
}

func own(t testing.TB, fsys disk.FS, dir string) owner {
	j, state, err := Open(fsys, dir, nil)
	must(t, err)
	t.Cleanup(func() { j.Close() })
	o := owner{j, state}
	o.commit(t, core.Record{Kind: core.Opened, Epoch: state.Epoch + 1})
	return o
}

func (o owner) commit(t testing.TB, records ...core.Record) {
	t.Helper()
	for _, record := range records {
		must(t, o.state.Apply(record))
	}
	must(t, o.Commit(records))
}

// charges returns n records, each of which adds one token.
func (o owner) charges(n int) []core.Record {
	records := make([]core.Record, n)
	for i := range records {
		records[i] = core.Record{Kind: core.Charged, Epoch: o.state.Epoch, Agent: core.Root, Usage: core.Usage{Input: 1}}
	}
	return records
}

func TestABodyIsReadStagedDurableAndByOthers(t *testing.T) {
	dir := t.TempDir()
	o := own(t, disk.OS{}, dir)
	want := Body{Text: "a\x00\n\ufffd", Images: []history.Image{{MediaType: "image/png", Data: []byte{1, 2}}}}
	ref, err := o.Stage(Body{Text: "a\x00\n\xff", Images: want.Images})
	must(t, err)
	check := func(read func(core.Ref) (Body, error)) {
		t.Helper()
		if got, err := read(ref); err != nil || !cmp.Equal(got, want) {
			t.Errorf("read %+v, %v", got, err)
		}
		if _, err := read(core.Ref{Offset: ref.Offset, Length: ref.Length, Digest: ref.Digest + 1}); err == nil {
			t.Error("a wrong digest was accepted")
		}
		if got, err := read(core.Ref{}); err != nil || got.Text != "" {
			t.Errorf("no body is %+v, %v", got, err)
		}
	}
	check(o.Read)
	o.commit(t, o.charges(1)...)
	check(o.Read)
	view, err := Load(disk.OS{}, dir)
	must(t, err)
	check(view.Read)
	if _, err := o.Read(core.Ref{Offset: o.last.Offset, Length: o.last.Length, Digest: o.last.Checksum}); err == nil {
		t.Error("a record was read as a body")
	}
}

func TestUnknownKindsAndFieldsAreErrors(t *testing.T) {
	for row, want := range map[string]string{
		`{"kind":"novel","epoch":1,"agent":"root"}`:                  "novel",
		`{"kind":"charge","epoch":1,"agent":"root","extra":1}`:       "extra",
		`{"kind":"charge","epoch":1,"agent":"root","usage":{"x":1}}`: `"x"`,
	} {
		d := simdisk.New(512)
		o := own(t, d, "/")
		span, err := o.log.Append([]byte(row))
		must(t, errors.Join(err, o.log.Sync()))
		before := d.Key()
		_, _, openErr := Open(d, "/", nil)
		_, loadErr := Load(d, "/")
		for _, err := range []error{openErr, loadErr} {
			damage, ok := errors.AsType[*log.DamageError](err)
			if !ok || damage.Offset != span.Offset || !strings.Contains(damage.Reason, want) || d.Key() != before {
				t.Errorf("%s: %v", row, err)
			}
		}
	}
}

func TestAViewFollowsTheOwner(t *testing.T) {
	d := simdisk.New(512)
	if _, err := Load(d, "/"); !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	o := own(t, d, "/")
	view, err := Load(d, "/")
	must(t, err)
	o.commit(t, o.charges(2)...)
	var totals []int64
	must(t, view.Refresh(func(e Entry) error {
		totals = append(totals, e.State.Usage.Input)
		return nil
	}))
	if !cmp.Equal(totals, []int64{1, 2}) {
		t.Fatal(totals)
	}
	enough := errors.New("enough")
	if _, err := Scan(d, "/", func(Entry) error { return enough }); !errors.Is(err, enough) {
		t.Fatal(err)
	}
}

func TestReopeningCostsTheStateAndTheTail(t *testing.T) {
	work := func(n int) budgets.Ledger {
		d := simdisk.New(512)
		o := own(t, d, "/")
		o.commit(t, o.charges(n)...)
		must(t, o.Checkpoint(o.state))
		o.commit(t, o.charges(3)...)
		fsys, replayed := disk.Count(d), 0
		_, state, err := Open(fsys, "/", func(Entry) error {
			replayed++
			return nil
		})
		if must(t, err); replayed != 3 || !reflect.DeepEqual(state.Durable(), o.state.Durable()) {
			t.Fatalf("replayed %d records, to %+v", replayed, state)
		}
		return fsys.Ledger()
	}
	small, large := work(200), work(2000)
	if small[budgets.Reads] != large[budgets.Reads] || large[budgets.BytesRead] > small[budgets.BytesRead]+32 { // wider numbers
		t.Fatal(small, large)
	}
}

func TestACheckpointIsDueAfterAGap(t *testing.T) {
	d := simdisk.New(512)
	o := own(t, d, "/")
	if o.CheckpointDue() {
		t.Fatal("due at once")
	}
	_, err := o.Stage(Body{Text: strings.Repeat("x", checkpointGap)})
	must(t, err)
	if o.commit(t, o.charges(1)...); !o.CheckpointDue() {
		t.Fatal("not due after a gap")
	}
	if must(t, o.Checkpoint(o.state)); o.CheckpointDue() || own(t, d, "/").CheckpointDue() {
		t.Fatal("still due")
	}
	if err := o.Checkpoint(o.state); !errors.Is(err, log.ErrFenced) {
		t.Fatalf("the old owner's checkpoint: %v", err)
	}
}

func TestOnlyAnOwnerThatWroteACheckpointRenewsItAfterAShortTail(t *testing.T) {
	d := simdisk.New(512)
	first := own(t, d, "/")
	must(t, first.Checkpoint(first.state))
	if first.CheckpointPays() {
		t.Fatal("it pays with no tail")
	}
	if first.commit(t, first.charges(1)...); !first.CheckpointPays() || own(t, d, "/").CheckpointPays() {
		t.Fatal("it should pay for the first owner alone")
	}
}

func TestACheckpointOfAnotherShapeIsIgnored(t *testing.T) {
	d := simdisk.New(512)
	o := own(t, d, "/")
	must(t, o.Checkpoint(&core.State{Epoch: 99}))
	if view, err := Load(d, "/"); err != nil || view.State.Epoch != 99 {
		t.Fatalf("the checkpoint was not used: %v", err)
	}
	line, err := disk.ReadFile(d, "/"+CheckpointFile)
	must(t, err)
	row, _ := log.Unseal(line)
	line, err = log.Seal(bytes.Replace(row.Payload, []byte(stateShape()), []byte("other"), 1))
	must(t, errors.Join(err, disk.Replace(d, "/"+CheckpointFile, line)))
	if view, err := Load(d, "/"); err != nil || view.State.Epoch != 1 {
		t.Fatalf("the checkpoint was used: %v", err)
	}
}

func TestShapeFollowsWhatIsStored(t *testing.T) {
	type of[T any] = map[string][]*T
	base := shapeOf(reflect.TypeFor[of[struct{ A int }]]())
	for _, other := range []reflect.Type{
		reflect.TypeFor[of[struct{ B int }]](),
		reflect.TypeFor[of[struct{ A string }]](),
		reflect.TypeFor[of[struct{ A, B int }]](),
		reflect.TypeFor[of[struct {
			A int `json:"a"`
		}]](),
	} {
		if shapeOf(other) == base {
			t.Errorf("%v has the same shape", other)
		}
	}
}

// fill gives every stored field a value that is not zero.
func fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && field.Tag.Get("json") != "-" {
				fill(value)
			}
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case reflect.Map:
		key, elem := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(key)
		fill(elem)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, elem)
	case reflect.String:
		v.SetString("x")
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	}
}

func roundTrip[T any](t *testing.T) []byte {
	var want T
	fill(reflect.ValueOf(&want).Elem())
	payload, err := encode(&want)
	must(t, err)
	if got, err := decode[T](payload); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%s came back as %+v, %v", payload, got, err)
	}
	return payload
}

func TestEveryFieldOfARecordAndOfTheStateIsStored(t *testing.T) {
	roundTrip[core.State](t)
	if record := roundTrip[core.Record](t); bytes.Contains(record, []byte(`"log":`)) {
		t.Error("a record's field has the name of the seal")
	}
}

func BenchmarkCommit(b *testing.B) {
	o := own(b, disk.OS{}, b.TempDir())
	records := o.charges(1)
	for b.Loop() {
		must(b, o.Commit(records))
	}
}

func BenchmarkScan10000Records(b *testing.B) {
	dir := b.TempDir()
	o := own(b, disk.OS{}, dir)
	o.commit(b, o.charges(10_000)...)
	for b.Loop() {
		_, err := Scan(disk.OS{}, dir, nil)
		must(b, err)
	}
}
