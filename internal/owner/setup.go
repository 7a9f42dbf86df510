package owner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/journal"
	"github.com/harness/harness/internal/permission"
	"github.com/harness/harness/internal/provider"
	"github.com/harness/harness/internal/sandbox"
	"github.com/harness/harness/internal/settings"
	"github.com/harness/harness/internal/wire"
)

// setup is the run's settings, and the models that they name.
type setup struct {
	environ []string
	forked  bool // the run had children when this owner opened it

	mu     sync.Mutex
	terms  terms // only the loop changes them
	models map[string]*model

	policy          *permission.Policy // see [Owner.getPolicy]
	policyRuleCount int
}

// terms are settings, with what the core and the journal have of them.
type terms struct {
	core.Configure
	settings settings.Settings
	stored   string // the body that Configure.Settings refers to
}

// model is a model with what its server has said about it.
type model struct {
	*provider.Model
	lookUp sync.Once
	limits provider.Limits // under setup.mu
}

func (s *setup) getenv(name string) string {
	for _, entry := range slices.Backward(s.environ) {
		if key, value, _ := strings.Cut(entry, "="); key == name {
			return value
		}
	}
	return ""
}

func (s *setup) current() settings.Settings { return s.pinned().settings }

func (s *setup) pinned() terms {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.terms
}

func (s *setup) adopt(t terms) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.terms = t
}

// model resolves a name, or the run's own model for an empty one.
func (s *setup) model(name string) (*model, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var err error
	if name = cmp.Or(name, s.terms.settings.Model); name == "" {
		name, err = provider.Default(s.getenv)
	}
	if err == nil && s.models[name] == nil {
		var m *provider.Model
		if m, err = provider.Resolve(name, s.getenv); err == nil {
			s.models[name] = &model{Model: m}
		}
	}
	if err != nil {
		return nil, settings.Invalid("%v", err)
	}
	return s.models[name], nil
}

// modelName checks a model, and returns the name to store.
func (s *setup) modelName(name string) (string, error) {
	m, err := s.model(name)
	if err != nil {
		return "", err
	}
	return m.String(), nil
}

func (o *Owner) loadSettings(state *core.State) error {
	s := &o.setup
	s.environ, s.models, s.forked = o.config.Environ, map[string]*model{}, len(state.Agents) > 1
	body, err := o.journal.Read(state.Settings)
	s.terms = terms{Limits: state.Limits, Settings: state.Settings, stored: body.Text}
	if err == nil && body.Text != "" {
		s.terms.settings, err = settings.Decode(body.Text)
	}
	return err
}

// propose checks that the work a request may start can be done here, and returns
// the terms that it asks for. It changes nothing, and the terms are yet to be staged.
func (o *Owner) propose(req wire.Request) (terms, error) {
	old := o.setup.pinned()
	t, next := old, old.settings.With(req.Settings)
	if err := o.checkReserve(); err != nil {
		return t, err
	}
	// A run of commands alone needs no model, to start or to be resumed.
	needed := req.Settings.Model != "" || !req.Exec && (req.Op != wire.Control || next.Model != "")
	if name, err := o.setup.modelName(next.Model); err == nil {
		next.Model = name
	} else if needed {
		return t, err
	}
	var err error
	if next.Fork, err = o.checkFork(old, req); err != nil {
		return t, err
	}
	confined, err := o.confined()
	if err != nil {
		return t, err
	}
	t.settings, t.Limits = next, next.Limits()
	if next.ContextWindow == 0 && next.Model == old.settings.Model && old.Limits.Window != 0 {
		t.Limits.Window = old.Limits.Window // it may have been looked up
	}
	if !confined && t.Limits.Approve == core.AskOutside {
		if !o.config.Attended && req.Op != wire.Verdict {
			return t, settings.Invalid("this machine gives no sandbox (see harness doctor) and nobody is here to approve commands; to run them unconfined, pass --approve all")
		}
		t.Limits.Approve = core.AskAlways
	}
	return t, nil
}

// confined reports whether commands will have a sandbox. Mostly that is known
// without the probe, which then runs while the first model request is made.
func (o *Owner) confined() (bool, error) {
	if o.certain() {
		return true, nil
	}
	support, err := o.support()
	return support.Level != sandbox.None, err
}

// checkFork returns the kind of fork to keep in the settings. Until a run has
// children or names a kind, none is kept and nothing need be probed. Nor does a
// message to a run that has its settings wait for the probe.
func (o *Owner) checkFork(old terms, req wire.Request) (string, error) {
	kept, asked := old.settings.Fork, req.Settings.Fork
	if (asked == "" || asked == "auto") && (kept == "" && !o.setup.forked || req.Op == wire.Send && old.stored != "") {
		return kept, nil
	}
	support, err := o.support()
	if err != nil {
		return "", err
	}
	return chooseFork(kept, asked, support)
}

// chooseFork settles the kind of fork, which then stays for the whole run.
func chooseFork(kept, asked string, support sandbox.Support) (string, error) {
	kind := kept
	if asked != "" && asked != "auto" {
		kind = asked
	}
	switch {
	case kept != "" && kind != kept:
		return "", settings.Invalid("this run uses %s forks, and --fork cannot change that", kept)
	case kept == "overlay" && !support.Overlay:
		// Not a mistake of usage: a full disk is enough.
		return "", fmt.Errorf("this run uses overlay forks, which fail now (see harness doctor): %s", strings.Join(support.Failures, "; "))
	case kind == "overlay" && !support.Overlay:
		return "", settings.Invalid("overlay forks do not work here (see harness doctor); a new run can use --fork copy")
	case kind != "":
		return kind, nil
	case support.Overlay:
		return "overlay", nil
	default:
		return "copy", nil
	}
}

// stageSettings gives terms the body of their settings.
func (o *Owner) stageSettings(t *terms) error {
	text, err := t.settings.Encode()
	if err == nil && text != t.stored {
		t.stored = text
		t.Settings, err = o.journal.Stage(journal.Body{Text: text})
	}
	return err
}

// lookUp asks a model's server for its limits, once, and off the path of any request.
func (o *Owner) lookUp(m *model) {
	m.lookUp.Do(func() {
		go func() {
			s, found := &o.setup, m.Limits(o.ctx)
			s.mu.Lock()
			m.limits = found
			s.mu.Unlock()
			o.do(func() {
				if t := s.pinned(); t.settings.Model == m.String() && t.settings.ContextWindow == 0 && found.ContextWindow > 0 {
					t.Limits.Window = int64(found.ContextWindow)
					s.adopt(t)
					o.batch = append(o.batch, t.Configure)
				}
			})
		}()
	})
}

// maxOutput bounds a reply on the one API that needs a bound, so that a full
// context and its reply fit the window together.
func (s *setup) maxOutput(m *model) int {
	if m.API != provider.Anthropic {
		return 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	window := cmp.Or(int(s.terms.settings.ContextWindow), m.limits.ContextWindow, int(core.DefaultLimits().Window))
	return max(1, min(provider.DefaultMaxOutput, cmp.Or(m.limits.MaxOutput, provider.DefaultMaxOutput), window/5))
}
