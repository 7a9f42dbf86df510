package e2e

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/rig"
	"github.com/harness/harness/internal/modeltest/stage"
)

func readPeakResidentBytes(s *stage.Stage, pid int) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	s.Must(err)
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int
	_, err = fmt.Sscan(line, &kibibytes)
	s.Must(err)
	return kibibytes << 10
}

func TestConcurrentLargeRepliesTakeASmallMultipleOfTheirSize(t *testing.T) {
	// The multiple is 5 to 6 at this size, and over 12 if all replies are stored at once.
	const childCount, replyBytes, maxMultiple = 15, 2 << 20, 8
	behaves(t, func(s *stage.Stage) {
		var asked sync.WaitGroup
		asked.Add(childCount)
		large := rig.Answer(strings.Repeat("x", replyBytes))
		s.Respond(func(req *modeltest.Request) modeltest.Reply {
			if req.Agent == "root" {
				return rig.Answer("done")
			}
			asked.Done()
			asked.Wait()
			return large
		})
		owner, root := busyRoot(s)
		before := readPeakResidentBytes(s, owner.PID())
		for i := range childCount {
			s.Drop(fmt.Sprintf("child%d/request.md", i), "Work.")
		}
		for i := range childCount {
			s.Until("a child has answered", func() bool {
				return strings.Contains(s.View(fmt.Sprintf("child%d/status.json", i)), `"turns":1`)
			})
		}
		growth := readPeakResidentBytes(s, owner.PID()) - before
		t.Logf("peak memory grew by %.1f times the replies' size", float64(growth)/(childCount*replyBytes))
		if growth > maxMultiple*childCount*replyBytes {
			s.Failf("peak memory grew by %d bytes for %d replies of %d bytes, expected at most %d times their size", growth, childCount, replyBytes, maxMultiple)
		}
		root.Release()
		s.Ends(0, owner)
	})
}
