package attribution

import (
	"maps"
	"sync"
	"time"

	"github.com/harness/harness/internal/workspace/dirfd"
	"github.com/harness/harness/internal/workspace/merge"
	"github.com/harness/harness/internal/workspace/snapshot"
	"github.com/harness/harness/internal/workspace/watch"
)

// Config describes a [Recorder].
type Config struct {
	Disk    *dirfd.Disk
	Project string
	LogPath string                      // where the evidence is kept across a crash
	Skip    func(dir, name string) bool // selects the names that no snapshot holds
	Watch   bool                        // watch the directories, if the system can
}

// Recorder gathers evidence during one turn. It is safe for concurrent use.
type Recorder struct {
	config Config

	mu       sync.Mutex
	log      *activityLog
	watcher  *watch.Watcher // nil if there is none
	evidence *Evidence
	tool     *runningTool // nil between tools
	// isSavingUserChanges says that a snapshot is under way whose evidence has changes by the user.
	isSavingUserChanges bool
}

type runningTool struct {
	interval
	touched   []string
	isPresent map[string]bool // for each of touched, after its latest event
	content   map[string]snapshot.Entry
	heartbeat *time.Timer
}

// touch records an event that left path present or not, and reports whether that is new.
func (t *runningTool) touch(path string, isPresent bool) bool {
	wasPresent, isKnown := t.isPresent[path]
	if t.isPresent[path] = isPresent; !isKnown {
		t.touched = append(t.touched, path)
	}
	return !isKnown || wasPresent != isPresent
}

// Start returns the recorder of a turn whose first snapshot is yet to be scanned.
func Start(config Config) *Recorder {
	return newRecorder(config, createLog(config.LogPath), newEvidence(getFileClock(), true))
}

// Resume returns the recorder of a turn that an earlier process began. Its
// latest snapshot was scanned at the time since.
func Resume(config Config, since int64) *Recorder {
	evidence := readLog(config.LogPath, since)
	return newRecorder(config, openLog(config.LogPath), evidence)
}

func newRecorder(config Config, log *activityLog, evidence *Evidence) *Recorder {
	r := &Recorder{config: config, log: log, evidence: evidence}
	r.mu.Lock() // the watcher's goroutine starts before r.watcher is set
	defer r.mu.Unlock()
	if config.Watch {
		r.watcher = watch.Start(func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.readEvents()
		})
	}
	evidence.isComplete = evidence.isComplete && r.watcher != nil
	return r
}

// Close releases the watches and the log.
func (r *Recorder) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.readEvents()
	r.log.close()
	r.stopWatching()
	if r.tool != nil && r.tool.heartbeat != nil {
		r.tool.heartbeat.Stop()
	}
}

func (r *Recorder) stopWatching() {
	if r.watcher != nil {
		r.watcher.Close()
		r.watcher = nil
	}
	r.loseEvents()
}

func (r *Recorder) loseEvents() {
	r.evidence.isComplete = false
	if r.tool != nil && r.tool.isWatched {
		r.tool.isWatched = false
		r.log.append(logLine{Time: time.Now().UnixNano(), IsUnwatched: true})
	}
}

// IsWatching reports whether changes are seen as they are made.
func (r *Recorder) IsWatching() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.watcher != nil
}

// Watch watches the project's directory path. Call it before listing that.
func (r *Recorder) Watch(path string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.addWatch(watch.Directory{Path: path, Absolute: dirfd.Join(r.config.Project, path)})
}

// WatchRefs watches the refs in gitDirectory, which lies outside the project, as
// if it were the project's .git.
func (r *Recorder) WatchRefs(gitDirectory string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	git := watch.Directory{Path: ".git", Absolute: gitDirectory}
	r.addWatch(git)
	r.watchTrees([]watch.Directory{git.Join("refs"), git.Join("reftable")})
}

// addWatch gives up all watches if the system refuses one, as past its limit.
func (r *Recorder) addWatch(d watch.Directory) {
	if r.watcher != nil && !r.watcher.Add(d) {
		r.stopWatching()
	}
}

// watchTrees watches directories and, up to a limit, those below them. The next
// scan watches the rest.
func (r *Recorder) watchTrees(directories []watch.Directory) {
	const maxDirectories = 256
	for i := 0; i < min(len(directories), maxDirectories); i++ {
		r.addWatch(directories[i])
		directories = append(directories, directories[i].ListSubdirectories()...)
	}
}

// readEvents files the watch.Events that have arrived under the running tool, or as the user's.
func (r *Recorder) readEvents() {
	if r.watcher == nil {
		return
	}
	var created []watch.Directory
	var changed []string // the paths that are new to the tool, or have come or gone
	eventCount := 0
	isComplete := r.watcher.Read(func(e watch.Event) {
		if r.config.Skip(e.In.Path, e.Name) || e.IsDirectory && e.IsMetadata {
			return
		}
		sub := e.In.Join(e.Name)
		if e.IsDirectory && !e.IsRemoved && !snapshot.IsGenerated(e.Name) {
			created = append(created, sub)
		}
		if eventCount++; r.tool == nil {
			r.evidence.idle.Add(sub.Path)
		} else if r.tool.touch(sub.Path, !e.IsRemoved) {
			changed = append(changed, sub.Path)
		}
	})
	if !isComplete {
		r.loseEvents()
	}
	if r.tool != nil && eventCount > 0 {
		line := logLine{Time: time.Now().UnixNano()}
		for _, path := range changed {
			if r.tool.isPresent[path] {
				line.Paths = append(line.Paths, merge.Path(path))
			} else {
				line.Removed = append(line.Removed, merge.Path(path))
			}
		}
		r.log.append(line)
	}
	r.watchTrees(created)
}

// HasUserChanges reports whether a path has been touched outside any tool, and no finished snapshot has that.
func (r *Recorder) HasUserChanges() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.readEvents()
	return r.isSavingUserChanges || !r.evidence.idle.IsEmpty()
}

// HasToolChanges reports whether a tool may have changed a path since
// [Recorder.Take], and none is running.
func (r *Recorder) HasToolChanges() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := r.evidence
	return r.tool == nil && (!e.exact.IsEmpty() || !e.command.IsEmpty() || !e.isComplete && len(e.intervals) > 0)
}

// heartbeatPeriod is how often an unwatched tool's owner logs that it is alive.
const heartbeatPeriod = 200 * time.Millisecond

// BeginTool records that a tool starts. Tools do not overlap.
func (r *Recorder) BeginTool() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.readEvents()
	tool := &runningTool{start: getFileClock(), end: stillRunning, isCommand: true, isWatched: r.watcher != nil, isPresent: map[string]bool{}}
	r.tool = tool
	r.log.append(logLine{Time: tool.start, IsStart: true, IsUnwatched: !tool.isWatched})
	if tool.isWatched {
		return
	}
	tool.heartbeat = time.AfterFunc(heartbeatPeriod, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.tool == tool {
			r.log.append(logLine{Time: getFileClock()})
			tool.heartbeat.Reset(heartbeatPeriod)
		}
	})
}

// ToolResult is what a tool did to the project.
type ToolResult struct {
	// IsCommand says that it ran a program, which may have changed any path.
	// Otherwise it changed exactly the paths in Written.
	IsCommand bool
	Written   []string
	// Digest, if set, is the SHA-256 in hexadecimal of the one file that it wrote.
	Digest string
}

// SetContent says what the running tool, if there is one, puts at each path. The zero entry is a deletion.
func (r *Recorder) SetContent(content map[string]snapshot.Entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.tool != nil {
		r.tool.content = content
	}
}

// EndTool records that the running tool has ended.
func (r *Recorder) EndTool(result ToolResult) {
	isCommand, written := result.IsCommand, result.Written
	r.mu.Lock()
	defer r.mu.Unlock()
	r.readEvents()
	tool := r.tool
	if r.tool = nil; tool.heartbeat != nil {
		tool.heartbeat.Stop()
	}
	tool.end, tool.isCommand = time.Now().UnixNano(), isCommand
	r.log.append(logLine{Time: tool.end, IsEnd: true, IsExact: !isCommand, Paths: toPaths(written)})
	r.evidence.addTool(tool, written)
	if isCommand {
		written = tool.touched
	}
	r.pin(written, tool.content, result.Digest)
}

// addTool adds a tool that has said that it wrote the paths in written.
func (e *Evidence) addTool(tool *runningTool, written []string) {
	e.intervals = append(e.intervals, tool.interval)
	maps.Copy(e.isPresent, tool.isPresent)
	e.unpin(tool, written)
	var own snapshot.PathSet
	for _, path := range written {
		own.Add(path)
		e.exact.Add(path)
	}
	for _, path := range tool.touched {
		switch {
		case tool.isCommand:
			e.command.Add(path)
		case own.Has(path) || own.HasMemberBelow(path):
			e.exact.Add(path)
		default:
			e.idle.Add(path)
		}
	}
}

// Take returns the evidence so far, for a snapshot that is about to be scanned,
// and starts afresh. Call [Recorder.Finish] when the snapshot has ended.
func (r *Recorder) Take() (taken *Evidence, now int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.readEvents()
	taken, now = r.withRunningTool(r.evidence), getFileClock()
	r.evidence, r.isSavingUserChanges = newEvidence(now, r.watcher != nil), !taken.idle.IsEmpty()
	return taken, now
}

// Finish ends the snapshot that took taken. Unless isSaved, that evidence is put back.
func (r *Recorder) Finish(taken *Evidence, isSaved bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.isSavingUserChanges = false; !isSaved {
		taken.add(r.evidence)
		r.evidence = taken
	}
}

// Extend returns taken with the evidence since, which the snapshot may reflect too.
func (r *Recorder) Extend(taken *Evidence) *Evidence {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.readEvents()
	all := newEvidence(taken.Since, true)
	all.add(taken)
	all.add(r.evidence)
	return r.withRunningTool(all)
}

// withRunningTool adds to e what the running tool has done so far.
func (r *Recorder) withRunningTool(e *Evidence) *Evidence {
	if r.tool != nil {
		e.addTool(r.tool, nil)
	}
	return e
}
