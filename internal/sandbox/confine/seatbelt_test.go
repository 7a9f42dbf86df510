package confine

import (
	"slices"
	"strings"
	"testing"
)

func TestSeatbeltTakesPathsAsParametersWithDeeperRulesLast(t *testing.T) {
	const odd = `/state/x") (allow default) ("`
	args := SeatbeltArgs(Plan{Rules: Sorted([]Rule{{Path: odd, Access: Write}, {Path: "/state"}, {Path: "/state", Access: Write}})})
	if want := []string{"-D", "P0=/state", "-D", "P1=" + odd, "-p"}; !slices.Equal(args[:len(args)-1], want) {
		t.Fatalf("got %q", args)
	}
	profile := args[len(args)-1]
	hide := strings.Index(profile, `(deny file-read-data (subpath (param "P0")))`)
	open := strings.Index(profile, `(allow file-write* (subpath (param "P1")))`)
	if hide < 0 || open < hide || strings.Contains(profile, "/state") {
		t.Errorf("got\n%s", profile)
	}
}

func TestSeatbeltAppliesDenialsAndPinsTheirAncestors(t *testing.T) {
	args := SeatbeltArgs(Plan{Rules: []Rule{{Path: "/p", Access: Write}}, Denials: []Rule{{Path: "/p/a/b/key"}}})
	expected := []string{"-D", "P0=/p", "-D", "P1=/p/a/b/key", "-D", "A0=/p/a", "-D", "A1=/p/a/b", "-p"}
	profile := args[len(args)-1]
	if !slices.Equal(args[:len(args)-1], expected) || !strings.Contains(profile, `(deny file-read-data (subpath (param "P1")))`) ||
		!strings.HasSuffix(profile, `(deny file-write-unlink (literal (param "A1")))`+"\n") {
		t.Errorf("got %q", args)
	}
}
