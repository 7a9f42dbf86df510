// Package modeltest is a loopback server that plays a model on three APIs:
// Anthropic Messages, OpenAI Responses and Chat Completions.
//
// It rejects what the real APIs are documented or known to reject, and keeps
// each rejection, so that a test can require that there were none. It shares no
// code with the clients that it judges, and needs no [testing.T].
//
// Its signatures depend on the conversation alone, so a new server accepts the
// reasoning that an earlier one gave.
package modeltest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
)

// API names a wire format, as the prefix of a model's name does.
type API string

// The APIs that the server speaks.
const (
	Anthropic API = "anthropic"
	Responses API = "openai"
	Chat      API = "chat"
)

// APIs lists every API.
func APIs() []API { return []API{Anthropic, Responses, Chat} }

// Model returns the name to give to --model, such as "anthropic/test-model".
func (a API) Model() string { return string(a) + "/" + DefaultModel }

// Defaults for the zero values of [Config].
const (
	DefaultKey    = "sk-made-up-for-tests"
	DefaultModel  = "test-model"
	DefaultWindow = 200_000
)

const (
	largestRequest = 32 << 20
	maxOutput      = 64_000
)

// Config says how a server behaves.
type Config struct {
	// Respond answers each valid request. Calls may overlap, and may block.
	Respond func(*Request) Reply
	Key     string
	Models  []string
	// Window is the most input tokens in a request, at four bytes a token.
	Window int
	// NoReasoning stops the server from opening every reply with reasoning,
	// which it otherwise does so that the rules of replay always apply.
	NoReasoning bool
	// Lenient checks nothing, adds no reasoning, and decodes a request only
	// when [Request.Decode] is called. It is for benchmarks and other clients.
	Lenient bool
}

// Stats counts what a server has seen.
type Stats struct {
	Requests    int // for replies, whether or not they were rejected
	Connections int
}

// Server is a running model server.
type Server struct {
	URL string // such as http://127.0.0.1:4711

	config Config
	http   *http.Server
	served chan struct{}

	mu         sync.Mutex
	stats      Stats
	numbers    map[string]int
	cached     map[digest]bool
	rejections []Rejection
}

// Start listens on a free loopback port.
func Start(config Config) (*Server, error) {
	if config.Respond == nil {
		return nil, errors.New("start model server: Config.Respond is not set")
	}
	config.Key, config.Window = cmp.Or(config.Key, DefaultKey), cmp.Or(config.Window, DefaultWindow)
	if len(config.Models) == 0 {
		config.Models = []string{DefaultModel}
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start model server: %w", err)
	}
	s := &Server{
		URL: "http://" + listener.Addr().String(), config: config, served: make(chan struct{}),
		numbers: map[string]int{}, cached: map[digest]bool{},
	}
	s.http = &http.Server{Handler: s.routes(), ConnState: s.countConnection}
	go func() {
		defer close(s.served)
		_ = s.http.Serve(listener) // it ends when the server is closed
	}()
	return s, nil
}

// Close ends the server and every open stream.
func (s *Server) Close() {
	s.http.Close()
	<-s.served
}

// Env returns the variables, as NAME=value, that point a client at the server.
func (s *Server) Env() []string {
	return []string{
		"ANTHROPIC_API_KEY=" + s.config.Key, "ANTHROPIC_BASE_URL=" + s.URL,
		"OPENAI_API_KEY=" + s.config.Key, "OPENAI_BASE_URL=" + s.URL + "/v1",
	}
}

// Getenv looks a name up in [Server.Env].
func (s *Server) Getenv(name string) string {
	for _, entry := range s.Env() {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// Stats returns the counts so far.
func (s *Server) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stats
}

// Rejections returns the requests that broke a rule, in order. An injected
// [Fault] is not among them, nor is a request that its client did not finish.
func (s *Server) Rejections() []Rejection {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.rejections)
}

func (s *Server) countConnection(_ net.Conn, state http.ConnState) {
	if state == http.StateNew {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.stats.Connections++
	}
}

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	for path, api := range map[string]API{"/v1/messages": Anthropic, "/v1/responses": Responses, "/v1/chat/completions": Chat} {
		mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) { s.serve(api, w, r) })
	}
	mux.HandleFunc("GET /v1/models", s.listModels)
	mux.HandleFunc("GET /v1/models/{name...}", s.describeModel)
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		s.reject(w, &Request{API: Responses}, broke(RuleRoute, "Invalid URL (%s %s)", r.Method, r.URL.Path))
	})
	return mux
}

func (s *Server) serve(api API, w http.ResponseWriter, r *http.Request) {
	body := bytes.NewBuffer(make([]byte, 0, min(max(r.ContentLength, 0), largestRequest)+bytes.MinRead))
	_, err := body.ReadFrom(http.MaxBytesReader(w, r.Body, largestRequest))
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	if err != nil && !tooLarge {
		return // the client has gone
	}
	req := &Request{API: api, Context: r.Context(), Body: body.Bytes(), Agent: agentOf(body.Bytes()), Model: s.config.Models[0]}
	serial := s.countRequest()
	if tooLarge {
		s.reject(w, req, broke(RuleSize, "Request exceeds the maximum size"))
		return
	}
	if !s.config.Lenient {
		if rejection := s.check(req, r.Header); rejection != nil {
			s.reject(w, req, rejection)
			return
		}
	}
	req.Number = s.number(req.Agent)
	s.answer(w, req, serial, s.config.Respond(req))
}

func (s *Server) countRequest() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stats.Requests++
	return s.stats.Requests
}

func (s *Server) number(agent string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.numbers[agent]++
	return s.numbers[agent] - 1
}

func (s *Server) reject(w http.ResponseWriter, req *Request, rejection *Rejection) {
	rejection.API, rejection.Agent, rejection.Body = req.API, req.Agent, req.Body
	if !s.config.Lenient {
		s.mu.Lock()
		s.rejections = append(s.rejections, *rejection)
		s.mu.Unlock()
	}
	writeError(w, req.API, rejection.fault(req.API))
}

func (s *Server) listModels(w http.ResponseWriter, r *http.Request) {
	if rejection := s.checkKey(Responses, r.Header); rejection != nil {
		s.reject(w, &Request{API: Responses}, rejection)
		return
	}
	var models []raw
	for _, name := range s.config.Models {
		models = append(models, sprint(`{"id":%s,"object":"model","created":0,"owned_by":"test","max_model_len":%d}`, quote(name), s.config.Window))
	}
	writeJSON(w, http.StatusOK, sprint(`{"object":"list","data":%s}`, list(models)))
}

func (s *Server) describeModel(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	if rejection := cmp.Or(s.checkKey(Anthropic, r.Header), s.checkModel(Anthropic, name)); rejection != nil {
		s.reject(w, &Request{API: Anthropic}, rejection)
		return
	}
	writeJSON(w, http.StatusOK, sprint(`{"id":%s,"type":"model","display_name":%[1]s,"max_input_tokens":%d,"max_tokens":%d}`,
		quote(name), s.config.Window, maxOutput))
}
