package settings_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/harness/harness/internal/settings"
)

func TestForkPatternsAreNormalizedAndOnlySharingNeedsTrust(t *testing.T) {
	f := newFolder(t, map[string]string{ours: `{"fork_exclude": ["./data/", "/data", "**//*.iso"], "fork_share": ["models/"]}`})
	untrusted := f.load("project").Under(settings.Settings{})
	if !slices.Equal(untrusted.ForkExclude, []string{"**/*.iso", "data"}) || untrusted.ForkShare != nil {
		t.Errorf("untrusted: excluded %q, shared %q", untrusted.ForkExclude, untrusted.ForkShare)
	}
	if err := f.load("project").Trust(); err != nil {
		t.Fatal(err)
	}
	pinned := f.load("project").Under(settings.Settings{}).With(settings.Settings{ForkShare: []string{"later"}})
	if !slices.Equal(pinned.ForkShare, []string{"models"}) {
		t.Errorf("trusted: shared %q", pinned.ForkShare)
	}
}

func TestInvalidForkPatternsAreRejected(t *testing.T) {
	for pattern, expected := range map[string]string{
		"a/../b": `".."`, "{..,a}/b": `".."`, "sub/.git/lfs": `".git"`, "": "inside the project",
		"./": "inside the project", "~/data": "inside the project", "a[": "not a valid glob",
	} {
		_, err := newFolder(t, map[string]string{ours: "{\"fork_share\": [\n\"" + pattern + `"]}`}).try("project")
		if !errors.Is(err, settings.ErrInvalid) || !strings.Contains(err.Error(), ":2: fork_share: ") || !strings.Contains(err.Error(), expected) {
			t.Errorf("pattern %q: error %v, expected %s", pattern, err, expected)
		}
	}
}
