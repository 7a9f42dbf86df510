package crashcut

import (
	"errors"
	"testing"

	"github.com/harness/harness/internal/disk"
)

func TestScenariosHoldWithinSmallBounds(t *testing.T) {
	for _, scenario := range Scenarios() {
		t.Run(scenario.Name, func(t *testing.T) {
			report, err := scenario.Run(t.Context(), Config{Depth: Quick})
			if err != nil || len(report.Images) == 0 {
				t.Fatalf("%d images: %v", len(report.Images), err)
			}
		})
	}
}

// forgetful acknowledges a row that it never synced.
func forgetful(l *life) error {
	var found []string
	if data, _ := disk.ReadFile(l.disk, "/f"); string(data) == "row" {
		found = []string{"row"}
	}
	if err := l.recovered(found); err != nil || found != nil {
		return err
	}
	f, err := l.disk.Open("/f", disk.Create)
	if err != nil {
		return err
	}
	l.submit("row")
	if _, err := f.WriteAt([]byte("row"), 0); err != nil {
		return err
	}
	l.acknowledge()
	return nil
}

func TestAMissingSyncIsCaughtUnlessItsInvariantIsOff(t *testing.T) {
	scenario := Scenario{Name: "forgetful", live: forgetful, bounds: [Deep + 1]bounds{cuts(2, 1, 2, 1, 2)}}
	_, err := scenario.Run(t.Context(), Config{})
	if v, ok := errors.AsType[*Violation](err); !ok || v.Invariant != AcknowledgedSurvives {
		t.Fatalf("got %v", err)
	}
	if _, err := scenario.Run(t.Context(), Config{Off: []string{AcknowledgedSurvives}}); err != nil {
		t.Fatalf("with the invariant off: %v", err)
	}
}

func TestAScenarioThatMissesItsMarkFails(t *testing.T) {
	idle := Scenario{Name: "idle", sweep: func(*search) error { return nil }, sometimes: []string{markTornTail}}
	if _, err := idle.Run(t.Context(), Config{}); err == nil {
		t.Fatal("it passed")
	}
}
