package crash

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/harness/harness/internal/check"
)

func TestOnlySelectsAScenario(t *testing.T) {
	var out strings.Builder
	err := Run(t.Context(), &out, check.Options{Only: []string{"log-damage"}})
	if text := out.String(); err != nil || !strings.HasPrefix(text, "log-damage") || strings.Count(text, "\n") != 2 {
		t.Fatalf("%v\n%s", err, text)
	}
}

func TestCoveringNothingIsAnError(t *testing.T) {
	if err := Run(t.Context(), io.Discard, check.Options{Only: []string{"none"}}); err == nil {
		t.Fatal("it passed")
	}
}

func TestCancellationEndsTheRun(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := Run(ctx, io.Discard, check.Options{}); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
}
