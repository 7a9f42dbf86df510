package sim

import (
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/harness/harness/sim/canon"
)

// perturb changes each leaf under v in turn, filling in whatever is empty on
// the way, and calls changed with the name of the field that holds it.
func perturb(v reflect.Value, field string, above []reflect.Type, changed func(field string)) {
	v = reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Elem() // unexported fields too
	defer v.SetZero()
	switch t := v.Type(); v.Kind() {
	case reflect.Struct:
		for f, part := range v.Fields() {
			if !slices.Contains(above, t) && f.Name != "setting" {
				perturb(part, t.Name()+"."+f.Name, append(above, t), changed)
			}
		}
	case reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		perturb(v.Elem(), field, above, changed)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(t, 1, 1))
		perturb(v.Index(0), field, above, changed)
	case reflect.Array:
		perturb(v.Index(v.Len()-1), field, above, changed)
	case reflect.Map:
		v.Set(reflect.MakeMap(t))
		elem := reflect.New(t.Elem()).Elem()
		perturb(elem, field, above, func(field string) {
			v.SetMapIndex(reflect.Zero(t.Key()), elem)
			changed(field)
		})
	default:
		for _, n := range []int{1, 2} {
			setLeaf(v, n)
			changed(field)
		}
	}
}

func setLeaf(v reflect.Value, n int) {
	switch {
	case v.CanInt():
		v.SetInt(int64(n))
	case v.CanUint():
		v.SetUint(uint64(n))
	case v.Kind() == reflect.Bool:
		v.SetBool(n == 1)
	default:
		v.SetString("ab"[:n])
	}
}

// blindSpots lists the fields of T whose two values have one encoding.
func blindSpots[T any](encoder canon.Encoder[T], hidden ...reflect.Type) []string {
	var value T
	var last []byte
	blind, calls := map[string]bool{}, 0
	perturb(reflect.ValueOf(&value).Elem(), "", hidden, func(field string) {
		now := encoder.Append(nil, &value)
		if calls++; calls%2 == 0 && slices.Equal(now, last) {
			blind[field] = true
		}
		last = now
	})
	return slices.Sorted(maps.Keys(blind))
}

func TestTheKeySeesEveryFieldButThoseItNames(t *testing.T) {
	keys := compileKeys()
	want := []string{"Activity.Ops", "Op.N", "OpID.N", "State.Work"}
	if got := blindSpots(keys.world, reflect.TypeFor[journal]()); !slices.Equal(got, want) {
		t.Errorf("the key of a world misses %q, want %q", got, want)
	}
	if got := blindSpots(keys.model); len(got) > 0 {
		t.Errorf("the key of the model misses %q", got)
	}
}

// wholeKey does not trust the keys that a journal has cached.
func wholeKey(w *World) [3]canon.Key {
	return [3]canon.Key{w.Key(), w.durableKey(w.durable.state), w.modelKey(w.durable.model)}
}

// Along a schedule, every action is first tried on a clone, and the schedule
// itself goes on in a clone. A world that was never cloned must agree throughout.
func TestClonesAreIndependentAndFaithful(t *testing.T) {
	for seed := range uint64(8) {
		pick := rand.New(rand.NewPCG(seed, 1)).IntN
		s := Generate(pick)
		s.Noise = false
		cloned, _ := New(s, Observer{})
		plain, _ := New(s, Observer{})
		for step := 0; slices.ContainsFunc(plain.Actions(nil), Action.Owed); step++ {
			actions := plain.Actions(nil)
			next, chosen := cloned.Clone(), choose(actions, pick)
			next.Do(chosen)
			for _, a := range actions {
				cloned.Clone().Do(a)
			}
			if wholeKey(cloned) != wholeKey(plain) {
				t.Fatalf("seed %d, step %d: stepping a clone changed the original", seed, step)
			}
			plain.Do(chosen)
			if cloned = next; wholeKey(cloned) != wholeKey(plain) {
				t.Fatalf("seed %d, step %d: a clone differs from a replay", seed, step)
			}
		}
	}
}

func TestActionsHaveDistinctDescriptions(t *testing.T) {
	for seed := range uint64(8) {
		pick := rand.New(rand.NewPCG(seed, 1)).IntN
		w, _ := New(Generate(pick), Observer{})
		for actions := w.Actions(nil); slices.ContainsFunc(actions, Action.Owed); actions = w.Actions(nil) {
			seen := map[string]bool{}
			for _, a := range actions {
				if seen[w.Describe(a)] {
					t.Fatalf("two actions are %q", w.Describe(a))
				}
				seen[w.Describe(a)] = true
			}
			w.Do(choose(actions, pick))
		}
	}
}
