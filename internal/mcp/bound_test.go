package mcp

import (
	"encoding/json/v2"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/wire"
)

func TestAWaitEndsWithinFiftySeconds(t *testing.T) {
	for asked, want := range map[time.Duration]time.Duration{0: 50 * time.Second, time.Hour: 50 * time.Second, time.Second: time.Second} {
		if got := patience(asked); got != want {
			t.Errorf("a timeout of %v waits %v, want %v", asked, got, want)
		}
	}
}

func TestPagesJoinToTheWhole(t *testing.T) {
	whole := strings.Repeat("+a line, é\n", 9000) + strings.Repeat("x", 2*maxPage) + "\nend"
	var joined strings.Builder
	for joined.Len() < len(whole) {
		p := page{from: joined.Len()}
		for chunk := range slices.Chunk([]byte(whole), 7001) {
			p.take(chunk)
		}
		text, next := p.cut()
		if joined.WriteString(text); text == "" || len(text) > maxPage || next != joined.Len() {
			t.Fatalf("the page from %d has %d bytes, and the next is at %d", p.from, len(text), next)
		}
	}
	if joined.String() != whole {
		t.Error("the pages differ from the patch")
	}
}

func TestLongAnswersAreCutAndStayJSON(t *testing.T) {
	for _, agents := range []int{1, 30, 2000} {
		var seen []wire.Sighting
		for i := range agents {
			result := &wire.Result{Turn: 1, Outcome: core.TurnAnswered, Text: strings.Repeat("é\x01", 200_000/agents)}
			seen = append(seen, wire.Sighting{Agent: core.AgentID(fmt.Sprint("a", i)), Settled: true, Result: result})
		}
		text := standings(seen, func(id core.AgentID) string { return "/run/" + string(id) })
		first, remark, _ := strings.Cut(text, "\n")
		var got []standing
		if err := json.Unmarshal([]byte(first), &got); err != nil || len(text) > maxResult {
			t.Fatalf("%d agents: %d bytes, %v", agents, len(text), err)
		}
		if left := agents - len(got); (left > 0) != (agents == 2000) || left > 0 && !strings.HasPrefix(remark, fmt.Sprint(left)) {
			t.Errorf("%d agents: %d are shown, with the remark %q", agents, len(got), remark)
		}
		if got[0].Path != "/run/a0/results/1.json" {
			t.Errorf("%d agents: the path is %q", agents, got[0].Path)
		}
	}
}
