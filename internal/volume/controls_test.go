package volume

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/wire"
)

func TestEachWriteOfAControlGetsOneStableID(t *testing.T) {
	for _, name := range []string{"word", "a.b", "0f8fad5b-d9cb-469f-a165-70867728950e", strings.Repeat("𝕩", 60)} {
		in := Intake{Run: scratchRun(t)}
		var drops []Drop
		verbs := []core.Verb{core.VerbPause, core.VerbStop, core.VerbPause}
		for _, verb := range verbs {
			if err := PutControl(in.Run, core.Root, name, verb); err != nil {
				t.Fatal(err)
			}
			earlier := drops
			drops = in.Controls(core.Root)
			if len(drops) != len(earlier)+1 || len(earlier) > 0 && drops[0].Path != earlier[0].Path {
				t.Fatalf("controls after writing %s to %q are %v, and were %v", verb, name, drops, earlier)
			}
		}
		for i, d := range drops {
			if data, err := os.ReadFile(d.Path); string(data) != string(verbs[i])+"\n" || !strings.HasPrefix(name, d.Name) {
				t.Errorf("control %d is named %q and holds %q (%v), expected %q and %s", i, d.Name, data, err, name, verbs[i])
			}
		}
	}
}

func TestAClientsControlKeepsItsRequestID(t *testing.T) {
	in, id := Intake{Run: scratchRun(t)}, wire.NewID()
	if err := PutControl(in.Run, core.Root, id, core.VerbStop); err != nil {
		t.Fatal(err)
	}
	if drops := in.Controls(core.Root); len(drops) != 1 || filepath.Base(drops[0].Path) != id {
		t.Errorf("controls are %v, expected one named %s", drops, id)
	}
}
