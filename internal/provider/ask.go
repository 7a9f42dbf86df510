package provider

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/harness/harness/internal/history"
)

// Options are the settings of one attempt. The zero value is a good default.
type Options struct {
	// MaxOutput bounds the reply, in tokens. Zero leaves it to the server, or
	// means [DefaultMaxOutput] on Anthropic, which requires a bound.
	MaxOutput int
	// Idle is the longest wait for the next piece of content. Keep-alives do
	// not count as content. Zero means [DefaultIdle].
	Idle time.Duration
	// Summary, if set, asks for a summary in place of the next step.
	Summary *Summary
	// OnComplete, if set, is called with the bytes of content once a server's
	// stream is whole, and before they are copied into a row. It may block.
	OnComplete func(size int)
}

// Defaults for the zero values of [Options].
const (
	DefaultMaxOutput = 32_000
	DefaultIdle      = 10 * time.Minute // a model may reason that long in silence
)

const (
	drainWait  = 20 * time.Millisecond // how long a reply is held for its stream to close
	drainLimit = time.Second           // how long the connection is then given
)

var errIdle = errors.New("idle")

var (
	clientOnce   sync.Once
	sharedClient *http.Client
)

// client is shared by all models, so that agents share connections.
func client() *http.Client {
	clientOnce.Do(func() {
		sharedClient = &http.Client{
			// net/http would pass custom headers, and the body, on to any host.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
			Transport: &http.Transport{
				Proxy:               http.ProxyFromEnvironment,
				DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
				TLSHandshakeTimeout: 30 * time.Second,
				ForceAttemptHTTP2:   true,
				HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
				MaxIdleConnsPerHost: 64,
				IdleConnTimeout:     90 * time.Second,
				DisableCompression:  true, // it holds streamed events back
			},
		}
	})
	return sharedClient
}

// Ask makes one attempt at the conversation's next reply. onDelta, which may be
// nil, is called on the caller's goroutine as text arrives. A failed attempt
// gives no reply, whatever it had streamed.
func Ask(ctx context.Context, c *Conversation, options Options, onDelta func(Delta)) (Reply, *Failure) {
	ask := c.askServer
	if c.model.API == Scripted {
		ask = c.askScript
	}
	reply, fail := ask(ctx, options, &meter{onDelta: onDelta, onComplete: options.OnComplete})
	if fail == nil {
		reply.Row.API, reply.Row.Model = string(c.model.API), c.model.Name
		// Some servers ignore tool_choice. The words that lead up to a call are no summary.
		reply.Empty = reply.Empty || options.Summary != nil && len(reply.Row.Calls) > 0
		return reply, nil
	}
	if ctx.Err() != nil {
		fail = &Failure{Class: Cancelled, Message: "the request was cancelled", Usage: fail.Usage}
	}
	if fail.Class == Refused && !c.holds(fail.Content) {
		fail.Class, fail.Content = Permanent, ""
	}
	fail.Message = oneLine(c.model.Redact(c.model.String() + ": " + fail.Message))
	return Reply{}, fail
}

func (c *Conversation) taken(id string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.ids[id]
}

func (c *Conversation) askServer(ctx context.Context, options Options, m *meter) (Reply, *Failure) {
	if ctx.Err() != nil {
		return Reply{}, failure(Cancelled, "not sent")
	}
	req, err := c.request(options)
	if err != nil {
		return Reply{}, failure(Permanent, "%v", err)
	}
	// The exchange outlives ctx once the reply is whole, to keep its connection.
	exchange, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, func() { cancel(ctx.Err()) })()
	idle := cmp.Or(options.Idle, DefaultIdle)
	timer := time.AfterFunc(idle, func() { cancel(errIdle) })
	defer timer.Stop()
	m.onProgress = func() { timer.Reset(idle) }

	reply, fail := c.exchange(exchange, func() { cancel(nil) }, req, m)
	if fail == nil {
		reply.Usage = orEstimate(reply, req.tokens)
	} else if fail.Class == Transient && errors.Is(context.Cause(exchange), errIdle) {
		fail.Message = "the server sent no content for " + idle.String()
	}
	return reply, fail
}

// exchange sends a request and reads its response. It sees that cancel is called.
func (c *Conversation) exchange(ctx context.Context, cancel func(), req request, m *meter) (Reply, *Failure) {
	d := c.model.API.dialect()
	response, err := c.model.send(ctx, http.MethodPost, d.path(), req) //nolint:bodyclose // release closes it
	if err != nil {
		cancel()
		return Reply{}, unreachable(err)
	}
	defer release(response.Body, cancel)
	if response.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(io.LimitReader(response.Body, largestError)) // the status is enough
		fail := rejection(response.StatusCode, response.Header, body)
		if response.StatusCode == http.StatusNotFound { // often a base URL with one /v1 too many or too few
			fail.Message += " (the request went to " + response.Request.URL.Path + ")"
		}
		return Reply{}, fail
	}
	return readStream(d, response.Body, m, c.taken)
}

func (m *Model) send(ctx context.Context, method, path string, body request) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, m.base.JoinPath(path).String(), nil)
	if err != nil {
		return nil, err
	}
	req.Header = http.Header{"User-Agent": {"harness"}}
	if body.size > 0 {
		req.Header.Set("Content-Type", "application/json")
		req.ContentLength = body.size
		req.Body = body.open()
		req.GetBody = func() (io.ReadCloser, error) { return body.open(), nil }
	}
	for name, values := range m.header {
		req.Header[name] = slices.Clip(values)
	}
	return client().Do(req)
}

func (r request) open() io.ReadCloser {
	pages := make([]io.Reader, len(r.pages))
	for i, page := range r.pages {
		pages[i] = bytes.NewReader(page)
	}
	return io.NopCloser(io.MultiReader(pages...))
}

func unreachable(err error) *Failure {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	if untrusted || errors.Is(err, http.ErrSchemeMismatch) {
		return failure(Permanent, "%v", err)
	}
	return failure(Transient, "%v", err)
}

// release reads a body to its end, so that its connection is used again. The
// end is normally there already; a server that holds the stream open costs the
// caller drainWait, and then the connection.
func release(body io.ReadCloser, cancel func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		limit := time.AfterFunc(drainLimit, cancel)
		defer limit.Stop()
		_, _ = io.Copy(io.Discard, io.LimitReader(body, largestError)) // only the connection is at stake
		body.Close()
		cancel()
	}()
	select {
	case <-done:
	case <-time.After(drainWait):
	}
}

// orEstimate stands in for a server that reports no usage, so that token
// budgets and compaction still work.
func orEstimate(reply Reply, input int) Usage {
	if reply.Usage.Total() > 0 {
		return reply.Usage
	}
	return Usage{Input: int64(input), Output: int64(EstimateTokens(reply.Row))}
}

func (c *Conversation) askScript(ctx context.Context, options Options, m *meter) (Reply, *Failure) {
	c.mu.Lock()
	rows, tokens := c.rows, c.tokens
	c.mu.Unlock()
	answer, err := c.model.script.Next(c.agent, rows)
	if options.Summary != nil {
		answer, err = c.model.script.Summary(c.agent, rows), nil
	}
	if err != nil {
		return Reply{}, failure(Permanent, "%v", err)
	}
	select {
	case <-time.After(answer.Delay):
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return Reply{}, failure(Cancelled, "not answered")
	}
	if m.onDelta != nil && answer.Text != "" {
		m.onDelta(Delta{Text: answer.Text})
	}
	calls := callList{taken: c.taken}
	for _, call := range answer.Calls {
		calls.add(call.ID, call.Tool, string(call.Arguments), false)
	}
	row := history.Row{Kind: history.Reply, Text: answer.Text, Calls: calls.calls}
	reply := Reply{Row: row, Finish: Done, Empty: isEmpty(row)}
	reply.Usage = orEstimate(reply, tokens)
	return reply, nil
}
