package volume

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/home"
)

// pollEvery is how often the volume is swept once the system refuses a watch.
const pollEvery = time.Second

// Watcher tells of files dropped into the volume. Its callbacks run on other
// goroutines, and may be called for a file that has not changed.
type Watcher struct {
	in     Intake
	events *fsnotify.Watcher
	found  func(Drop)
	sweep  func(core.AgentID) // "" is every agent
	poll   sync.Once
	done   chan struct{}
}

// NewWatcher watches for new agents' folders. Those that exist are for [Watcher.Add].
func NewWatcher(run home.Run, found func(Drop), sweep func(core.AgentID)) *Watcher {
	w := &Watcher{in: Intake{Run: run}, found: found, sweep: sweep, done: make(chan struct{})}
	var err error
	if w.events, err = fsnotify.NewWatcher(); err != nil {
		w.startPolling()
		return w
	}
	w.watch(run.Agents())
	go w.loop()
	return w
}

// Add watches an agent's folders, and then has them swept for what came before.
func (w *Watcher) Add(agent core.AgentID) {
	dir := w.in.Run.Agent(agent)
	for _, path := range []string{dir, filepath.Join(dir, InboxDir), filepath.Join(dir, ControlsDir)} {
		w.watch(path)
	}
	w.sweep(agent)
}

// Close ends the watching, without waiting: the kernel takes milliseconds over it.
func (w *Watcher) Close() {
	close(w.done)
	if w.events != nil {
		go func() { _ = w.events.Close() }()
	}
}

func (w *Watcher) watch(path string) {
	if w.events == nil {
		return
	}
	if err := w.events.Add(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		w.startPolling()
	}
}

func (w *Watcher) startPolling() {
	w.poll.Do(func() {
		go func() {
			for {
				select {
				case <-time.After(pollEvery):
					w.sweep("")
				case <-w.done:
					return
				}
			}
		}()
	})
}

func (w *Watcher) loop() {
	for {
		select {
		case ev, open := <-w.events.Events:
			if !open {
				return
			}
			if ev.Has(fsnotify.Create | fsnotify.Write) {
				w.changed(ev.Name)
			}
		case _, open := <-w.events.Errors:
			if !open {
				return
			}
			w.sweep("") // events were lost
		}
	}
}

func (w *Watcher) changed(path string) {
	parts := strings.Split(strings.TrimPrefix(path, w.in.Run.Agents()+"/"), "/")
	agent := core.AgentID(parts[0])
	switch {
	case strings.HasPrefix(parts[0], "."):
	case len(parts) == 1, len(parts) == 2 && (parts[1] == InboxDir || parts[1] == ControlsDir):
		w.Add(agent)
	case parts[1] == RequestFile:
		w.found(w.in.Request(agent))
	case parts[1] == InboxDir:
		w.found(Drop{Kind: IsMessage, Agent: agent, Name: parts[2], Path: path})
	case parts[1] == ControlFile || parts[1] == ControlsDir:
		w.found(Drop{Kind: IsControl, Agent: agent})
	}
}
