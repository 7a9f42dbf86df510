package linearizability

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// parse reads events that are separated by semicolons. "1 send a" begins client
// 1's request, "1= ok" ends it, and "send a = ok" does both for client 0. A
// sighting is child, turn and messages heard, as in a:2:3; 0 heard is cancelled.
func parse(t *testing.T, text string) History {
	t.Helper()
	var r Recorder
	var open [10]func(Response)
	for event := range strings.SplitSeq(text, ";") {
		event, client := strings.TrimSpace(event), 0
		if event[0] <= '9' {
			client, event = int(event[0]-'0'), event[1:]
		}
		request, response, ends := strings.Cut(event, "=")
		if words := strings.Fields(request); len(words) > 0 {
			first := slices.IndexFunc(words, func(w string) bool { return len(w) == 1 })
			req := Request{Verb: Verb(strings.Join(words[:first], " "))}
			for _, name := range words[first:] {
				req.Children = append(req.Children, Child(name[0]-'a'))
			}
			open[client] = r.Begin(client, req)
		}
		if ends {
			open[client](parseResponse(t, strings.TrimSpace(response)))
		}
	}
	return r.History()
}

func parseResponse(t *testing.T, text string) Response {
	t.Helper()
	if !strings.Contains(text, ":") {
		return Response{Code: Code(text)}
	}
	resp := Response{Code: OK}
	for word := range strings.FieldsSeq(text) {
		s := Sighting{Child: Child(word[0] - 'a')}
		if _, err := fmt.Sscanf(word[1:], ":%d:%d", &s.Result.Turn, &s.Result.Heard); err != nil {
			t.Fatal(err)
		}
		s.Result.Cancelled = s.Result.Turn > 0 && s.Result.Heard == 0
		resp.Seen = append(resp.Seen, s)
	}
	return resp
}

// Each illegal history differs from the legal one beside it in the point that it makes.
func TestTheModelTellsLegalHistoriesFromIllegalOnes(t *testing.T) {
	const a, ab = "spawn a = ok;", "spawn a = ok; spawn b = ok;"
	const idle = a + "wait a = a:1:1;"
	for name, c := range map[string]struct{ legal, illegal string }{
		"a name is taken once":       {"1 spawn a; spawn a = ok; 1= refused", "1 spawn a; spawn a = ok; 1= ok"},
		"a spawned child exists":     {"1 spawn a; send a = not found; 1= ok", a + "send a = not found"},
		"a wait finds a child":       {a + "wait a b = not found", ab + "wait a b = not found"},
		"a message is not lost":      {idle + "1 send a; wait a = a:1:1; 1= ok", idle + "send a = ok; wait a = a:1:1"},
		"a message is not doubled":   {idle + "send a = ok; wait a = a:2:2", idle + "send a = ok; wait a = a:2:3"},
		"a turn needs an input":      {a + "send a = ok; wait a = a:2:2", a + "send a = ok; wait a = a:3:2"},
		"a result does not change":   {a + "send a = ok; wait a = a:1:2; wait a = a:1:2", a + "send a = ok; wait a = a:1:2; wait a = a:2:2"},
		"all waits for all":          {ab + "wait a b = a:1:1 b:1:1", ab + "wait a b = a:1:1"},
		"all keeps argument order":   {ab + "wait b a = b:1:1 a:1:1", ab + "wait b a = a:1:1 b:1:1"},
		"any needs a settled child":  {ab + "wait --any a b = b:1:1", ab + "wait --any a b = b:0:0"},
		"any takes the first":        {ab + "wait b = b:1:1; wait --any a b = b:1:1", ab + "wait a = a:1:1; wait --any a b = b:1:1"},
		"an archive is for good":     {a + "1 archive a; send a = ok; 1= ok", a + "archive a = ok; send a = ok"},
		"a draining archive is seen": {a + "1 archive a; send a = refused; wait a = a:1:0; 1= ok", a + "send a = refused; archive a = ok"},
		"an archive has drained": {
			ab + "archive a = unproven; wait --any a b = b:1:1", ab + "archive a = ok; wait --any a b = b:1:1",
		},
		"stopped work stays stopped": {a + "stop a = ok; wait a = a:1:0; wait a = a:1:0", a + "stop a = ok; wait a = a:1:0; wait a = a:2:1"},
		"a machine's mail is held":   {idle + "stop a = ok; send --auto a = held", idle + "stop a = ok; send --auto a = ok"},
		"a resume reads held mail": {
			idle + "stop a = ok; send --auto a = held; resume a = ok; wait a = a:2:2",
			idle + "stop a = ok; send --auto a = held; resume a = ok; wait a = a:1:1",
		},
		"an idle resume has no turn": {idle + "stop a = ok; resume a = ok; wait a = a:1:1", idle + "stop a = ok; resume a = ok; wait a = a:2:1"},
		"nothing cancelled resumes":  {a + "cancel a = ok; resume a = refused", a + "cancel a = ok; resume a = ok"},
		"an unknown happens once": {
			idle + "1 send a; wait a = a:1:1; wait a = a:2:2", idle + "1 send a; wait a = a:2:2; wait a = a:1:1",
		},
	} {
		if err := parse(t, c.legal).Check(time.Minute); err != nil {
			t.Errorf("%s: %s: %v", name, c.legal, err)
		}
		if err := parse(t, c.illegal).Check(time.Minute); !errors.Is(err, ErrIllegal) {
			t.Errorf("%s: %s: got %v, want it rejected", name, c.illegal, err)
		}
	}
}

func TestOnlyAnsweredOperationsCount(t *testing.T) {
	h := parse(t, "3 wait a; 1 spawn a; spawn b = ok; 1= ok; send a = ok")
	if done, overlapping := len(h.Completed()), h.Overlapping(); done != 3 || overlapping != 2 {
		t.Errorf("%d completed and %d overlapping, want 3 and 2, in:\n%v", done, overlapping, h)
	}
}

func TestAChildOutsideTheModelIsAnError(t *testing.T) {
	if err := parse(t, "spawn z = ok").Check(time.Minute); err == nil || errors.Is(err, ErrIllegal) {
		t.Errorf("got %v", err)
	}
}
