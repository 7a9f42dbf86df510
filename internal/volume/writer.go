package volume

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/journal"
	"github.com/harness/harness/internal/workspace/dirfd"
)

// usageDelay is how far the token counts in status.json may lag. Everything
// else is written before anything that depends on it.
const usageDelay = 250 * time.Millisecond

// Writer writes the files of the volume, in order, on a goroutine of its own.
// Its methods never block. A failed write undoes nothing: it is reported, and
// the next owner makes the file.
type Writer struct {
	run     home.Run
	read    Bodies
	fenced  func() bool
	made    func(core.AgentID)
	trouble func(error)

	mu    sync.Mutex
	next  chores
	wake  chan struct{}
	shown map[core.AgentID]core.View
	fresh map[core.AgentID]bool // Show has been called for it
}

type chores struct {
	jobs  []func()
	later []func() // for when there is nothing else to do
	views map[core.AgentID]core.View
	then  []func()
}

// NewWriter starts a writer. It calls made once an agent's folders exist.
// While fenced returns true the files are another owner's, and it changes none.
func NewWriter(run home.Run, read Bodies, fenced func() bool, made func(core.AgentID), trouble func(error)) *Writer {
	w := &Writer{run: run, read: read, fenced: fenced, made: made, trouble: trouble, wake: make(chan struct{}, 1)}
	w.shown, w.fresh = map[core.AgentID]core.View{}, map[core.AgentID]bool{}
	go w.loop()
	return w
}

func (w *Writer) add(change func(*chores)) {
	w.mu.Lock()
	change(&w.next)
	w.mu.Unlock()
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// Show brings an agent's status, Stop and frontier up to date.
func (w *Writer) Show(v core.View) {
	w.add(func(c *chores) {
		if c.views == nil {
			c.views = map[core.AgentID]core.View{}
		}
		c.views[v.Agent] = v
	})
}

// Review is Show for an agent that an earlier owner left settled. Its files are
// most likely right, so [Writer.Then] does not wait for them.
func (w *Writer) Review(v core.View) {
	w.later(func() {
		if !w.fresh[v.Agent] {
			w.report(w.show(v))
		}
	})
}

func (w *Writer) later(job func()) { w.add(func(c *chores) { c.later = append(c.later, job) }) }

// Recorded makes the write-once files of records that are durable.
func (w *Writer) Recorded(records []core.Record) {
	for i := range records {
		if r := &records[i]; fixedFile(r) != "" {
			w.add(func(c *chores) { c.jobs = append(c.jobs, func() { w.report(w.fix(r, false)) }) })
		}
	}
}

// Then calls f once everything given so far is written. If f is nil, the writer ends then.
func (w *Writer) Then(f func()) { w.add(func(c *chores) { c.then = append(c.then, f) }) }

// Flush waits until everything given so far is written, but for reviews.
func (w *Writer) Flush() { await(w.Then) }

// Complete waits for the reviews too.
func (w *Writer) Complete() {
	await(w.later)
	w.Flush()
}

func await(queue func(func())) {
	done := make(chan struct{})
	queue(func() { close(done) })
	<-done
}

// Close completes the files, and ends the writer.
func (w *Writer) Close() {
	w.Complete()
	w.Then(nil)
}

func (w *Writer) loop() {
	lagging := map[core.AgentID]core.View{}
	var due <-chan time.Time
	var backlog []func()
	for {
		for len(backlog) > 0 && len(w.wake) == 0 {
			backlog[0]()
			backlog = backlog[1:]
		}
		overdue := false
		select {
		case <-w.wake:
		case <-due:
			overdue, due = true, nil
		}
		w.mu.Lock()
		c := w.next
		w.next = chores{}
		w.mu.Unlock()
		backlog = append(backlog, c.later...)
		for _, job := range c.jobs {
			job()
		}
		w.showAll(c.views, lagging, overdue || len(c.then) > 0)
		if len(lagging) > 0 && due == nil {
			due = time.After(usageDelay)
		}
		for _, f := range c.then {
			if f == nil {
				return
			}
			f()
		}
	}
}

func (w *Writer) showAll(views, lagging map[core.AgentID]core.View, catchUp bool) {
	for id, v := range views {
		w.fresh[id] = true
		old, known := w.shown[id]
		old.Usage = v.Usage
		if lagging[id] = v; !known || StatusOf(old) != StatusOf(v) || old.Stop != v.Stop {
			w.report(w.show(v))
			delete(lagging, id)
		}
	}
	if catchUp {
		for _, v := range lagging {
			w.report(w.show(v))
		}
		clear(lagging)
	}
}

func (w *Writer) report(err error) {
	if err != nil {
		w.trouble(err)
	}
}

// show writes status.json last: whoever sees it finds the rest.
func (w *Writer) show(v core.View) error {
	dir := w.run.Agent(v.Agent)
	old, known := w.shown[v.Agent]
	var errs []error
	if !known {
		errs = append(errs, os.MkdirAll(filepath.Join(dir, InboxDir), 0o700), os.MkdirAll(filepath.Join(dir, ControlsDir), 0o700))
		w.made(v.Agent)
	}
	if !known || old.Stop != v.Stop {
		errs = append(errs, w.showStop(dir, v.Stop, known))
	}
	if !known || old.Delivered != v.Delivered {
		errs = append(errs, w.update(filepath.Join(dir, DeliveredFile), encode(delivered{v.Frontier, v.Delivered}), known))
	}
	if !known || StatusOf(old) != StatusOf(v) {
		errs = append(errs, w.update(filepath.Join(dir, StatusFile), encode(StatusOf(v)), known))
	}
	delete(w.shown, v.Agent)
	err := errors.Join(errs...)
	if err == nil {
		w.shown[v.Agent] = v
	}
	return err
}

func (w *Writer) showStop(dir string, stop core.StopView, changed bool) error {
	path := filepath.Join(dir, StopFile)
	if stop.Phase != "" {
		return w.update(path, encode(stop), changed)
	}
	if w.fenced() {
		return nil
	}
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// update leaves alone a file that an earlier owner left right.
func (w *Writer) update(path string, content []byte, changed bool) error {
	if !changed {
		if data, err := readSmall(path, len(content)); err == nil && string(data) == string(content) {
			return nil
		}
	}
	return w.replace(path, content, changed)
}

// replace fills a file outside the watched folders and moves it into place.
func (w *Writer) replace(path string, content []byte, exists bool) error {
	// The process id keeps a fenced owner out of its successor's temporary file.
	temp := filepath.Join(w.run.Dir(), ".view."+strconv.Itoa(os.Getpid())+".tmp")
	if err := os.WriteFile(temp, content, 0o600); err != nil || w.fenced() {
		_ = os.Remove(temp)
		return err
	}
	// Renaming over a file would make ext4 write the new one out at once.
	if exists && dirfd.ExchangePaths(temp, path) == nil {
		return os.RemoveAll(temp)
	}
	err := os.Rename(temp, path)
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.Rename(temp, path))
	}
	return err
}

func (w *Writer) fix(r *core.Record, distrust bool) error {
	name := fixedFile(r)
	if name == "" {
		return nil
	}
	path := filepath.Join(w.run.Agent(r.Agent), name)
	if _, err := os.Lstat(path); err == nil && !distrust {
		return nil
	}
	content, err := fixedContent(w.read, r)
	if err != nil {
		return err
	}
	return w.update(path, content, false)
}

// Restore makes the write-once files that a recovered state lacks, as a review.
// With distrust, as after a reboot, it also compares those that are there.
func (w *Writer) Restore(fsys disk.FS, state *core.State, distrust bool) {
	want := expectedFiles(state)
	w.later(func() {
		if distrust || !w.intact(want) {
			_, err := journal.Scan(fsys, w.run.Dir(), func(e journal.Entry) error { return w.fix(&e.Record, distrust) })
			w.report(err)
		}
	})
}

// expectedFiles counts what should be at each path of the volume, from the state alone.
func expectedFiles(state *core.State) map[string]int {
	want := map[string]int{}
	for id := range state.Receipts {
		mail, isMail := strings.CutPrefix(string(id), InboxDir+"/")
		agent, _, _ := strings.Cut(mail, "/")
		if a := state.Agent(core.AgentID(agent)); isMail && a != nil && state.Receipts[id].Body != a.Request {
			want[filepath.Join(string(a.ID), InboxDir)]++
		}
	}
	for _, a := range state.Tree() {
		want[filepath.Join(string(a.ID), ResultsDir)] = a.Turns
		want[filepath.Join(string(a.ID), WaitsDir)] = a.Waits
		if a.Request != (core.Ref{}) {
			want[filepath.Join(string(a.ID), RequestFile)] = 1
		}
	}
	return want
}

func (w *Writer) intact(want map[string]int) bool {
	for name, count := range want {
		path := filepath.Join(w.run.Agents(), name)
		if filepath.Base(name) == RequestFile {
			if _, err := os.Lstat(path); err != nil {
				return false
			}
		} else if count > 0 && len(names(path)) < count {
			return false
		}
	}
	return true
}
