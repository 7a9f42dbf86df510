package servers

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/harness/harness/internal/sandbox"
	"github.com/harness/harness/internal/sandbox/capture"
	"github.com/harness/harness/internal/settings"
)

// keptStderr is how many bytes of a server's diagnostics are shown when it fails.
const keptStderr = 1200

// process is a stdio server's process.
type process struct {
	ended     chan struct{}
	lastWords string // read after ended
}

func (s *Server) transport(ctx context.Context, l *link, def settings.Server) (mcp.Transport, error) {
	if def.URL != "" {
		return &mcp.StreamableClientTransport{
			Endpoint: def.URL, HTTPClient: &http.Client{Transport: headers(def.Headers)}, DisableStandaloneSSE: true,
		}, nil
	}
	helper, release, err := s.config.Helper(ctx)
	if err != nil {
		return nil, err
	}
	stdin, toServer, inErr := os.Pipe()
	fromServer, stdout, outErr := os.Pipe()
	diagnostics, stderr, errErr := os.Pipe()
	closeAll := func() {
		for _, f := range []*os.File{stdin, toServer, fromServer, stdout, diagnostics, stderr} {
			f.Close()
		}
	}
	if err := errors.Join(inErr, outErr, errErr); err != nil {
		closeAll()
		release()
		return nil, err
	}
	l.process = &process{ended: make(chan struct{})}
	go func() {
		defer close(l.process.ended)
		said, copied := capture.New(keptStderr, ""), make(chan struct{})
		said.Redact(l.secretSource)
		go func() {
			_, _ = io.Copy(said, diagnostics)
			close(copied)
		}()
		exit, err := helper.Exec(l.over, command(def), stdin, stdout, stderr)
		release()
		// What it wrote last is still read, unless a process that it left holds the pipes.
		stdout.Close()
		stderr.Close()
		_ = diagnostics.SetReadDeadline(time.Now().Add(100 * time.Millisecond))
		<-copied
		select {
		case <-l.over.Done():
		case <-time.After(time.Second):
		}
		l.process.lastWords = lastWords(exit, err, said.Output().Text())
		l.end()
		closeAll()
	}()
	return &mcp.IOTransport{Reader: fromServer, Writer: toServer}, nil
}

// command goes through a shell, so that the server's own PATH finds it.
func command(def settings.Server) sandbox.Process {
	p := sandbox.Process{Argv: append([]string{"sh", "-c", `exec "$@"`, "sh", def.Command}, def.Args...)}
	for name, value := range def.Env {
		p.Env = append(p.Env, name+"="+value)
	}
	return p
}

func lastWords(exit sandbox.Exit, err error, stderr string) string {
	var text string
	switch {
	case err != nil:
		text = "; " + err.Error()
	case !exit.Killed:
		text = fmt.Sprintf("; it exited with status %d", exit.Status)
	}
	if stderr = strings.TrimSpace(stderr); stderr != "" {
		text += "; it said: " + stderr
	}
	return text
}

// headers adds a server's headers to each request. The SDK follows no redirect
// to another origin, so they reach no one else.
type headers map[string]string

func (h headers) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	for name, value := range h {
		req.Header.Set(name, value)
	}
	return http.DefaultTransport.RoundTrip(req)
}
