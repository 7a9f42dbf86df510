package owner

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/volume"
	"github.com/harness/harness/internal/wire"
)

// The first three functions are called by the watcher and the volume's writer.
// The others run on the loop, and only queue events.

func (o *Owner) watchAgent(agent core.AgentID) {
	if o.watcher != nil {
		o.watcher.Add(agent)
	}
}

func (o *Owner) sweepLater(agent core.AgentID) { o.do(func() { o.sweep(agent) }) }

func (o *Owner) found(d volume.Drop) {
	o.do(func() {
		switch d.Kind {
		case volume.IsControl:
			o.takeControls(d.Agent)
		case volume.IsRequest:
			o.takeRequest(d, true)
		case volume.IsMessage:
			o.takeMessage(d, true)
		}
	})
}

// sweep takes the new files of one agent, or of all: controls first. It reports
// whether there were any.
func (o *Owner) sweep(agent core.AgentID) bool {
	if agent == "" {
		return o.sweepFolders(o.intake.Survey())
	}
	return o.sweepFolders([]volume.Folder{{Agent: agent}})
}

func (o *Owner) sweepFolders(folders []volume.Folder) bool {
	before := len(o.batch)
	var agents []core.AgentID
	for _, f := range folders {
		if a := o.driver.State.Agent(f.Agent); !f.Bare || a == nil || a.ID != f.Agent {
			agents = append(agents, f.Agent)
		}
	}
	o.takeControls(agents...)
	o.takeInput(agents)
	return len(o.batch) > before
}

func (o *Owner) takeInput(agents []core.AgentID) {
	for _, id := range agents {
		o.takeRequest(o.intake.Request(id), false)
		known := func(file string) bool {
			name, err := volume.ParseMessageName(file)
			_, seen := o.driver.State.Receipts[core.MailID(id, name)]
			return err == nil && seen
		}
		for _, d := range o.intake.Messages(id, known) {
			o.takeMessage(d, false)
		}
	}
}

// beforeControl accepts the unread files that a Stop is about to cover. They
// came before it, and read after it they would count as fresh.
func (o *Owner) beforeControl(top core.AgentID, verb core.Verb) {
	if verb == core.VerbPause || verb == core.VerbResume {
		o.takeRequest(o.intake.Request(top), false) // a child may be born paused
		return
	}
	var covered []core.AgentID
	for _, id := range o.intake.Folders() {
		if id.Under(top) {
			covered = append(covered, id)
		}
	}
	o.takeInput(covered)
}

func (o *Owner) takeControls(agents ...core.AgentID) {
	for _, d := range o.intake.Controls(agents...) {
		id := volume.ControlID(d.Agent, filepath.Base(d.Path))
		if o.pending[id] != nil {
			continue
		}
		word, ok := parse(o, d, volume.ParseControl)
		if !ok || !o.validName(d) {
			continue
		}
		o.beforeControl(d.Agent, core.Verb(word))
		o.expect(id, o.settleDrop(id, d))
		o.batch = append(o.batch, core.Control{ID: id, Agent: d.Agent, Verb: core.Verb(word)})
	}
}

// takeRequest spawns the child whose folder holds a request. For an agent that
// exists, a file that has just changed must still say what the journal says.
func (o *Owner) takeRequest(d volume.Drop, changed bool) {
	if a := o.driver.State.Agent(d.Agent); a != nil && a.ID == d.Agent {
		if changed {
			o.guard(d, a.Request)
		}
		return
	}
	parent, name := d.Agent.Split()
	id := "request-" + string(d.Agent)
	if o.pending[core.RequestID(id)] != nil || d.Agent == core.Root {
		return
	}
	r, ok := parse(o, d, volume.ParseRequest)
	if !ok || !o.validName(d) {
		return
	}
	if name == "" || parent.Child(name) != d.Agent {
		o.reject(d, fmt.Sprintf("%q cannot name an agent", d.Agent))
		return
	}
	o.submit(wire.Request{Op: wire.Spawn, ID: id, Agent: parent, Name: name, Text: r.Task, Grants: r.Grants, Model: r.Model, Auto: true}, nil, o.settleDrop(core.RequestID(id), d))
}

func (o *Owner) takeMessage(d volume.Drop, changed bool) {
	name, err := volume.ParseMessageName(d.Name)
	if err != nil {
		o.refuse(d, err)
		return
	}
	id := core.MailID(d.Agent, name)
	if receipt, seen := o.driver.State.Receipts[id]; seen {
		if changed {
			o.guard(d, receipt.Body)
		}
		return
	}
	if o.pending[id] != nil {
		return
	}
	if a := o.driver.State.Agent(d.Agent); a == nil && o.pending[core.RequestID("request-"+d.Agent)] == nil || a != nil && a.ID != d.Agent {
		return // it waits for the folder's request.md
	}
	if text, ok := parse(o, d, volume.ParseMessage); ok {
		o.submit(wire.Request{Op: wire.Send, ID: name, Agent: d.Agent, Text: text, Auto: true}, nil, o.settleDrop(id, d))
	}
}

// guardSince guards the write-once files that have changed since the journal
// last did, which is to say while the run had no owner.
func (o *Owner) guardSince(last time.Time) {
	for _, a := range o.driver.State.Tree() {
		if d := o.intake.Request(a.ID); d.ChangedSince(last) {
			o.guard(d, a.Request)
		}
	}
	for id, receipt := range o.driver.State.Receipts {
		if d, isMail := o.intake.Mail(id); isMail && d.ChangedSince(last) {
			o.guard(d, receipt.Body)
		}
	}
}

// guard rejects a write-once file that someone has replaced, and restores it.
func (o *Owner) guard(d volume.Drop, original core.Ref) {
	body, err := o.journal.Read(original)
	if err != nil || d.Says(body.Text) {
		return
	}
	o.reject(d, "this file is written once, and that has been done; send a new message under a new name")
	o.views.Restore(o.config.FS, o.driver.State, false)
}

func parse[T string | volume.Request | volume.Control](o *Owner, d volume.Drop, parser func([]byte) (T, error)) (T, bool) {
	var content T
	data, err := d.Read()
	if err == nil {
		content, err = parser(data)
	}
	if err != nil {
		o.refuse(d, err)
	}
	return content, err == nil
}

func (o *Owner) validName(d volume.Drop) bool {
	valid := storable(string(d.Agent)+d.Name) == string(d.Agent)+d.Name
	if !valid {
		o.reject(d, "its path is not valid UTF-8")
	}
	return valid
}

// refuse rejects a file for an error, unless it is only not finished, or could
// not be read this time.
func (o *Owner) refuse(d volume.Drop, err error) {
	switch {
	case volume.NotYet(err):
	case volume.Unreadable(err):
		o.note(d.Agent, "%s is left for later: %v", d.Name, err)
	default:
		o.reject(d, err.Error())
	}
}

func (o *Owner) reject(d volume.Drop, reason string) {
	if o.isFenced() {
		return // its state is stale, and the new owner may accept the file
	}
	o.note(d.Agent, "%s was rejected: %s", d.Name, reason)
	if err := o.intake.Reject(d, reason); err != nil {
		o.note(d.Agent, "%s could not be moved aside: %v", d.Name, err)
	}
}

// settleDrop notes that a request comes from a file, and returns what to do once
// it is answered and its effect is shown.
func (o *Owner) settleDrop(id core.RequestID, d volume.Drop) func(core.Reply) {
	o.drops[id] = d
	return func(r core.Reply) {
		if d.Kind == volume.IsControl && !refused(r) {
			_ = os.Remove(d.Path)
		}
	}
}

// rejectRefused moves a refused file aside at once. Left any longer, a sweep
// could take it again, and it would be both carried out and rejected.
func (o *Owner) rejectRefused(r core.Reply) {
	if d, dropped := o.drops[r.ID]; dropped && refused(r) {
		o.reject(d, r.Text)
	}
	delete(o.drops, r.ID)
}

func refused(r core.Reply) bool {
	return r.Code == core.Refused || r.Code == core.NotFound || r.Code == wire.Invalid
}
