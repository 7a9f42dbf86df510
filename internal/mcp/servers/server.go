// Package servers is the MCP client: it starts or reaches the user's servers,
// lists their tools and calls them.
//
// A call is sent once and never again. Whatever goes wrong is that call's
// result, and a server that has hung or died is started afresh for the next.
package servers

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/harness/harness/internal/sandbox"
	"github.com/harness/harness/internal/sandbox/capture"
	"github.com/harness/harness/internal/settings"
)

// The time limits of a server that sets none.
const (
	DefaultStartupTimeout = 30 * time.Second
	DefaultTimeout        = 2 * time.Minute
)

// minSecret is the shortest value that is blanked in a diagnostic. Shorter
// ones would match by chance.
const minSecret = 6

// ErrNotSent says that the context ended before a call had left.
var ErrNotSent = errors.New("the call was not sent")

// Config says how to reach one server.
type Config struct {
	// Define returns the server's definition, each time it is started.
	Define func() (settings.Server, error)
	Getenv func(string) string
	// Secrets gives the secrets to redact in the server's errors and stderr.
	Secrets capture.SecretSource
	// Helper returns the sandbox for a stdio server, and the function to call
	// once the server's process has ended.
	Helper func(context.Context) (*sandbox.Helper, func(), error)
}

// Server is one MCP server, which is started on first use. It is safe for
// concurrent use.
type Server struct {
	config Config
	turn   chan struct{} // held while the link changes

	mu   sync.Mutex
	link *link
}

// New returns a server that is not yet started.
func New(config Config) *Server { return &Server{config: config, turn: make(chan struct{}, 1)} }

// link is one life of a server.
type link struct {
	session      *mcp.ClientSession
	timeout      time.Duration
	secrets      []string
	secretSource capture.SecretSource
	over         context.Context // ends when the link is of no more use
	end          context.CancelFunc
	process      *process // nil over HTTP
	calls        int      // under Server.mu
}

// use returns a live link, and counts one call on it.
func (s *Server) use(ctx context.Context) (*link, error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	s.mu.Lock()
	l := s.link
	live := l != nil && l.over.Err() == nil
	if live {
		l.calls++
	}
	s.mu.Unlock()
	if live {
		return l, nil
	}
	if l != nil {
		l.close()
	}
	l, err := s.connect(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.link = l
	return l, err
}

// leave ends a call's use of a link. The link is closed if it is broken, or if
// the call was abandoned and no other needs it: only that ends the call's work.
func (s *Server) leave(l *link, broken, abandoned bool) {
	s.mu.Lock()
	l.calls--
	drop := broken || abandoned && l.calls == 0 && l.process != nil
	if drop {
		l.end()
	}
	s.mu.Unlock()
	if drop {
		l.close()
	}
}

func (s *Server) connect(ctx context.Context) (*link, error) {
	def, err := s.config.Define()
	if err != nil {
		return nil, err
	}
	l := &link{timeout: cmp.Or(time.Duration(def.Timeout)*time.Millisecond, DefaultTimeout), calls: 1, secretSource: s.config.Secrets}
	if def, l.secrets, err = def.Expanded(s.config.Getenv); err != nil {
		return nil, err
	}
	limit := cmp.Or(time.Duration(def.StartupTimeout)*time.Millisecond, DefaultStartupTimeout)
	starting, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	l.over, l.end = context.WithCancel(context.Background())
	started := context.AfterFunc(starting, l.end)
	transport, err := s.transport(starting, l, def)
	if err == nil {
		client := mcp.NewClient(&mcp.Implementation{Name: "harness", Version: "1"}, &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}})
		l.session, err = client.Connect(l.over, transport, nil)
	}
	if !started() {
		err = fmt.Errorf("it did not answer within %v", limit)
	}
	if err != nil {
		l.close()
		return nil, l.explain(err)
	}
	go func() {
		_ = l.session.Wait()
		l.end()
	}()
	return l, nil
}

// close returns once the server's processes have ended. It may be called again.
func (l *link) close() {
	l.end()
	if l.process != nil {
		<-l.process.ended
	}
	if l.session == nil {
		return
	}
	// Over HTTP this says goodbye, for which a server that hangs is not waited for long.
	closed := make(chan struct{})
	go func() {
		_ = l.session.Close()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(200 * time.Millisecond):
	}
}

// explain adds a closed link's last words to an error, and blanks secrets.
func (l *link) explain(err error) error {
	text := l.secretSource(nil).Redact(err.Error())
	if l.process != nil && l.over.Err() != nil {
		<-l.process.ended
		text += l.process.lastWords
	}
	for _, secret := range slices.SortedFunc(slices.Values(l.secrets), func(a, b string) int { return len(b) - len(a) }) {
		if len(secret) >= minSecret {
			text = strings.ReplaceAll(text, secret, "[secret]")
		}
	}
	return fmt.Errorf("%.2000s", text)
}

// request runs one exchange within the server's time limit.
func (s *Server) request(ctx context.Context, l *link, exchange func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()
	// A process that reads nothing blocks a write, which only its end releases.
	defer context.AfterFunc(limited, func() {
		if ctx.Err() == nil {
			l.end()
		}
	})()
	done := make(chan error, 1)
	go func() { done <- exchange(limited) }()
	var err error
	select {
	case err = <-done:
	case <-limited.Done():
		err = limited.Err()
	}
	answered := isAnswer(err)
	s.leave(l, err != nil && !answered && ctx.Err() == nil, err != nil && ctx.Err() != nil)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return errors.New("outcome unknown: the call was stopped")
	case answered:
		return l.explain(fmt.Errorf("the server refused: %w", err))
	case limited.Err() != nil:
		return l.explain(fmt.Errorf("outcome unknown: the server did not answer within %v", l.timeout))
	default:
		return l.explain(fmt.Errorf("outcome unknown: the server failed: %w", err))
	}
}

// isAnswer reports whether an error is a live server's reply. The SDK gives its
// own failures the same type, with these codes.
func isAnswer(err error) bool {
	const closing, rejected = -32004, -32005
	answer, ok := errors.AsType[*jsonrpc.Error](err)
	return ok && !errors.Is(err, mcp.ErrConnectionClosed) && answer.Code != closing && answer.Code != rejected
}

// Call calls a tool, by the server's own name for it. The only error is [ErrNotSent].
func (s *Server) Call(ctx context.Context, name string, arguments jsontext.Value) (Result, error) {
	l, err := s.use(ctx)
	switch {
	case ctx.Err() != nil:
		if l != nil {
			s.leave(l, false, false)
		}
		return Result{}, ErrNotSent
	case err != nil:
		return Result{Text: "not run: the MCP server could not be started: " + err.Error(), Failed: true}, nil
	}
	replies := make(chan *mcp.CallToolResult, 1)
	err = s.request(ctx, l, func(ctx context.Context) error {
		reply, err := l.session.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: &arguments})
		replies <- reply
		return err
	})
	if err != nil {
		return Result{Text: err.Error(), Failed: true}, nil
	}
	return resultOf(<-replies), nil
}

// Close ends the server's processes. No call may be under way.
func (s *Server) Close() {
	s.mu.Lock()
	l := s.link
	s.mu.Unlock()
	if l != nil {
		l.close()
	}
}
