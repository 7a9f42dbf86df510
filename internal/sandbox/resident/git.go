package resident

import (
	"math"
	"sync"

	"github.com/harness/harness/internal/sandbox/confine"
	"github.com/harness/harness/internal/sandbox/gitguard"
	"github.com/harness/harness/internal/sandbox/wire"
)

const (
	// inlineDirectoryLimit is the most tracked directories that are searched for
	// new repositories before a result returns. More are searched right after it.
	inlineDirectoryLimit = 64
	// maxNotices limits what one result reports.
	maxNotices = 8
)

// gitWatcher runs a [gitguard.Guard] around the agent's activity. A nil
// gitWatcher does nothing.
type gitWatcher struct {
	guardMu sync.Mutex
	guard   *gitguard.Guard
	// isActive says that the agent may have written since the last check. The
	// caller serialises begin and end, which use it.
	isActive bool

	noticesMu sync.Mutex
	notices   []string
}

// newGitWatcher returns the watcher for setup, or nil if it has no guard.
func newGitWatcher(jail *confine.Jail, setup wire.Setup) *gitWatcher {
	if setup.Git == nil {
		return nil
	}
	rules := confine.ApplyDenials(setup.Plan.Rules, setup.Plan.Denials)
	isWritable := func(path string) bool {
		rule := confine.Governing(rules, path)
		return rule.Access == confine.Write && rule.Layer == "" && rule.Source == ""
	}
	w := &gitWatcher{guard: gitguard.New(*setup.Git, isWritable, jail.Do)}
	jail.ApproveReplacement = func(path, current, replacement string) bool {
		notice := w.guard.CheckConfig(path, current, replacement)
		if notice != "" {
			w.addNotices(notice)
		}
		return notice == ""
	}
	return w
}

// begin precedes a command or a write. Changes made while the agent was
// inactive are the user's.
func (w *gitWatcher) begin() {
	if w != nil && !w.isActive {
		w.approve()
		w.isActive = true
	}
}

// end follows a command or a write. isIdle says that no other is running.
func (w *gitWatcher) end(isIdle bool) {
	if w == nil || !w.isActive {
		return
	}
	w.isActive = !isIdle
	w.guardMu.Lock()
	if w.check(inlineDirectoryLimit) {
		w.guardMu.Unlock()
		return
	}
	go func() {
		defer w.guardMu.Unlock()
		w.check(math.MaxInt)
	}()
}

func (w *gitWatcher) check(directoryLimit int) (isComplete bool) {
	notices, isComplete := w.guard.Check(directoryLimit)
	w.addNotices(notices...)
	return isComplete
}

// approve accepts the current state as the user's.
func (w *gitWatcher) approve() {
	if w != nil {
		w.guardMu.Lock()
		defer w.guardMu.Unlock()
		w.guard.Record()
	}
}

// close returns when the last check has finished. No other can start after it.
func (w *gitWatcher) close() {
	if w != nil {
		w.guardMu.Lock()
	}
}

func (w *gitWatcher) addNotices(notices ...string) {
	w.noticesMu.Lock()
	defer w.noticesMu.Unlock()
	w.notices = append(w.notices, notices[:min(len(notices), maxNotices-len(w.notices))]...)
}

// takeNotices returns and clears what was refused or reverted.
func (w *gitWatcher) takeNotices() []string {
	if w == nil {
		return nil
	}
	w.noticesMu.Lock()
	defer w.noticesMu.Unlock()
	notices := w.notices
	w.notices = nil
	return notices
}
