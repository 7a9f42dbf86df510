package canon

import (
	"bytes"
	"reflect"
	"testing"

	"pgregory.net/rapid"
)

type sample struct {
	Flag  bool
	Small int8
	Words [2]string
	Lists [][]uint16
	Table map[string]int
	Next  *sample
}

// small draws from so few values that two samples often differ in one place, or in none.
func small(t *rapid.T, depth int) *sample {
	bit := func() int { return rapid.IntRange(0, 1).Draw(t, "bit") }
	s := &sample{Flag: bit() == 1, Small: int8(-bit()), Words: [2]string{"\x00\x01"[:bit()], "\x00\x01"[:bit()]}}
	for range bit() + bit() {
		s.Lists = append(s.Lists, [][]uint16{nil, {0}}[bit()])
	}
	if bit() == 1 {
		s.Table = map[string]int{"a"[:bit()]: bit(), "b": 0, "c": 1}
	}
	if depth > 0 && bit() == 1 {
		s.Next = small(t, depth-1)
	}
	return s
}

func TestEncodingsAreEqualExactlyWhenValuesAre(t *testing.T) {
	encoder := For[sample]()
	seen := map[string]*sample{}
	rapid.Check(t, func(t *rapid.T) {
		a := small(t, 1)
		encoding := encoder.Append(nil, a)
		if !bytes.Equal(encoding, encoder.Append([]byte("before"), a)[len("before"):]) {
			t.Fatalf("%+v has two encodings", a)
		}
		for other, b := range seen {
			if bytes.HasPrefix(encoding, []byte(other)) != reflect.DeepEqual(a, b) {
				t.Fatalf("%+v is %q, and %+v is %q", a, encoding, b, other)
			}
		}
		seen[string(encoding)] = a
	})
}

func TestRulesWeakenOneFieldEach(t *testing.T) {
	encoder := For[sample](Skip[sample]("Flag"), Presence[sample]("Small"))
	key := func(s sample) Key { return Sum(encoder.Append(nil, &s)) }
	if key(sample{Flag: true, Small: 1}) != key(sample{Small: 2}) || key(sample{Small: 1}) == key(sample{}) {
		t.Error("the key must ignore Flag, and see only whether Small is zero")
	}
}

func TestWhatIsNotPlainDataIsRefused(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("a field that holds a function was accepted")
		}
	}()
	For[struct{ F func() }]()
}
