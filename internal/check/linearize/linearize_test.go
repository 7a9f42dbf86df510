package linearize

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/harness/harness/internal/check"
	lin "github.com/harness/harness/linearizability"
)

func TestASeedGivesOneLegalHistory(t *testing.T) {
	for seed := range uint64(30) {
		first, _, err := simulate(seed)
		again, _, _ := simulate(seed)
		if err = errors.Join(err, first.Check(searchLimit)); err != nil || first.String() != again.String() {
			t.Fatalf("seed %d: error %v, with\n%vand then\n%v", seed, err, first, again)
		}
	}
}

func TestAnIllegalHistoryIsAViolationWithAView(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	forgetful := source{name: "forgetful", seeds: 3, record: func(seed uint64) (lin.History, int, error) {
		h, crashes, err := simulate(seed)
		h[0].Response.Code = lin.NotFound
		return h, crashes, err
	}}
	err := forgetful.run(t.Context(), io.Discard, check.Options{})
	views, _ := filepath.Glob(filepath.Join(dir, "*.html"))
	if v, ok := errors.AsType[*check.Violation](err); !ok || len(views) != 1 || !strings.Contains(v.Detail, views[0]) {
		t.Fatalf("got %v, and the views %q", err, views)
	}
	if page, _ := os.ReadFile(views[0]); !strings.Contains(string(page), ": not found") {
		t.Error("the view lacks the operation")
	}
}

func TestHistoriesThatNeverOverlapAreNotEnough(t *testing.T) {
	serial := source{name: "serial", seeds: 3, least: tally{histories: 1}, record: func(uint64) (lin.History, int, error) {
		var r lin.Recorder
		r.Begin(0, lin.Request{Verb: lin.Spawn, Children: []lin.Child{0}})(lin.Response{Code: lin.OK})
		return r.History(), 0, nil
	}}
	if err := serial.run(t.Context(), io.Discard, check.Options{}); err == nil || !strings.Contains(err.Error(), "too little") {
		t.Errorf("got %v", err)
	}
}
