package shape_test

import (
	"runtime"
	"strings"
	"testing"

	"github.com/harness/harness/internal/jsonl/jsonltest"
	"github.com/harness/harness/internal/jsonl/shape"
)

func schema() *shape.Schema {
	events := shape.ArrayOf(shape.ObjectOf(shape.Need("n", shape.Integer(0))))
	events.Min, events.Max, events.Ascending = 1, 3, "n"
	role := shape.OneOf("user")
	role.Unwrap = true
	return shape.ObjectOf(
		shape.May("id", shape.Identifier()), shape.May("role", role), shape.May("events", events),
		shape.May("strict", shape.Strict(shape.May("x", shape.Finite().OrNull()))),
		shape.May("json", shape.FiniteJSON()),
		shape.May("lower", shape.Matching("lower case", func(s string) bool { return s == strings.ToLower(s) })),
		shape.May("parts", shape.ArrayOf(shape.Union("type",
			shape.When("text", shape.Need("v", shape.Of(shape.String))),
			shape.When("count", shape.Need("v", shape.Integer(0)))))))
}

func TestVerdicts(t *testing.T) {
	for _, c := range []struct{ row, fault string }{
		{`{"other":[{"id":1}],"id":"a"}`, ""},
		{`[]`, "wanted an object"},
		{`{"id":"a`, "the row is cut off before its value ends, at byte 8"},
		{`{"id":1,"\u0069d":"a"}`, ""},
		{`{"id":"a","id":{}}`, "id: wanted a string"},
		{`{"role":[[["user"]]]}`, ""},
		{`{"role":["user","user"]}`, "role: wanted a string"},
		{`{"role":"users"}`, "role: wanted one of user"},
		{`{"events":[{"n":0},{"n":1e0},{"n":5}]}`, ""},
		{`{"events":[{"n":1},{"n":1}]}`, "events[1].n: out of order"},
		{`{"events":[{"n":0.5}]}`, "events[0].n: wanted an integer from 0"},
		{`{"events":[]}`, "events: fewer than 1 elements"},
		{`{"events":[{"n":0},{"n":1},{"n":2},{"n":3}]}`, "events: more than 3 elements"},
		{`{"strict":{"x":null}}`, ""},
		{`{"strict":{"x":1e999}}`, "strict.x: wanted a finite number"},
		{`{"strict":{"y":[]}}`, "strict: an unexpected field or value; wanted no such field"},
		{`{"json":{"a":[1e999],"a":1}}`, ""},
		{`{"json":[{"a":1,"a":[1e999]}]}`, "json[0]: an unexpected field or value; wanted a finite number"},
		{`{"lower":"` + strings.Repeat("a", shape.Prefix) + `A"}`, "lower: wanted lower case"},
		{`{"parts":[{"v":"x","type":"text"},{"type":"text","v":1,"type":"count"}]}`, ""},
		{`{"parts":[{"type":"text","v":""},{"v":1,"type":"text"}]}`, "parts[1].v: wanted a string"},
		{`{"parts":[{"type":"text"}]}`, "parts[0].v: missing"},
		{`{"parts":[{"type":"new"}]}`, "parts[0].type: wanted one of text, count"},
		{`{"parts":[1],"parts":[]}`, ""},
	} {
		for size := 1; size <= len(c.row); size++ {
			rows, err := jsonltest.Project(schema(), []byte(c.row+"\n{}"), size)
			if err != nil || rows[0].Fault != c.fault || rows[1].Fault != "" {
				t.Errorf("%s in chunks of %d: got %+v, %v; want %q", c.row, size, rows, err, c.fault)
				break
			}
		}
	}
}

func TestAGiantRowIsJudgedLikeASmallOneAndNotKept(t *testing.T) {
	giant := strings.Repeat("x", 8<<20)
	parts := `"parts":[{"type":"text","v":"` + giant + `"},`
	data := []byte(`{` + parts + `{"type":"count","v":1}],"id":"` + giant + "1\"}\n{" + parts + `{"type":"count","v":-1}],"id":"` + giant + `2"}`)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	rows, err := jsonltest.Project(schema(), data, len(data))
	runtime.ReadMemStats(&after)
	if err != nil || rows[0].Fault != "" || rows[1].Fault != "parts[1].v: wanted an integer from 0" {
		t.Fatalf("got %+v, %v", rows, err)
	}
	if a, b := rows[0].Value.Get("id").Text, rows[1].Value.Get("id").Text; a.Len != 8<<20+1 || a.Digest() == b.Digest() {
		t.Errorf("the ids are %+v and %+v", a, b)
	}
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 1<<20 {
		t.Errorf("allocated %d bytes", allocated)
	}
}
