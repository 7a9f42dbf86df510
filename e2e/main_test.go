// Package e2e tests the built binary against the strict model server.
package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/rig"
)

var bin string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "harness-e2e-")
	if err == nil {
		bin, err = rig.Build(dir)
	}
	status := 1
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	} else {
		status = m.Run()
	}
	_ = os.RemoveAll(dir)
	os.Exit(status)
}

// scene is a rig that fails its test, and requires that the server rejected nothing.
type scene struct {
	*rig.Rig
	t *testing.T
}

func newScene(t *testing.T, config modeltest.Config) scene {
	t.Helper()
	r, err := rig.New(bin, config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		for _, rejection := range r.Server.Rejections() {
			t.Errorf("the server rejected a request: %v", rejection)
		}
		r.Close()
	})
	return scene{r, t}
}

func (s scene) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// exits runs harness, and requires an exit status.
func (s scene) exits(status int, args ...string) rig.Outcome {
	s.t.Helper()
	return s.ended(status, s.Run(args...))
}

func (s scene) ended(status int, o rig.Outcome) rig.Outcome {
	s.t.Helper()
	if o.Exit != status {
		s.t.Fatalf("want exit status %d from %v", status, o)
	}
	return o
}

func (s scene) contains(what, text, part string) {
	s.t.Helper()
	if !strings.Contains(text, part) {
		s.t.Errorf("%s lacks %q:\n%.3000s", what, part, text)
	}
}

// said joins the words of a request's conversation.
func said(req *modeltest.Request) string {
	var b strings.Builder
	for _, row := range req.Rows {
		b.WriteString(row.Text + "\n")
	}
	return b.String()
}
