package cli

import (
	"os"
	"testing"
	"time"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/client"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/wire"
)

func TestCtrlCStopsARunWhoseOutputNobodyReads(t *testing.T) {
	run := home.Run{Project: home.Project{Path: "/project", Home: t.TempDir()}, ID: "run"}
	if err := os.MkdirAll(run.Dir(), 0o700); err != nil {
		t.Fatal(err)
	}
	owner, err := wire.Listen(run.Dir(), "token")
	if err != nil {
		t.Fatal(err)
	}
	defer owner.Close()

	w := newWatch(&client.Client{Run: run}, nil)
	for range cap(w.updates) {
		w.post(t.Context(), wire.Update{Views: []core.View{{Agent: core.Root}}})
	}
	go w.stop(t.Context())

	_ = owner.SetDeadline(time.Now().Add(time.Minute))
	conn, err := owner.AcceptUnix()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if req, err := wire.ReadRequest(conn); err != nil || req.Verb != core.VerbStop {
		t.Errorf("the owner got %+v and %v, want a Stop", req, err)
	}
}
