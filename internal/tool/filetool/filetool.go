// Package filetool carries out read, write and edit, and the ls and cat of fs.
//
// It keeps no state. Each [Response] says what the agent has now seen; the
// caller gathers that in a [Known] and hands it back with later requests. One
// agent's requests must run one at a time, in order.
//
// Reads may leave the workspace, as far as the calling process may. Writes
// never do. A write is atomic, and is durable when [Do] returns. Whatever goes
// wrong comes back as a failed Response whose text says what to do instead.
package filetool

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/harness/harness/budgets"
	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/redact"
)

// Op names an operation.
type Op string

// The operations.
const (
	Read  Op = "read"
	Write Op = "write"
	Edit  Op = "edit"
	List  Op = "ls"
	Cat   Op = "cat"
)

// Changes reports whether the operation changes a file.
func (op Op) Changes() bool { return op == Write || op == Edit }

// Request is one operation on one path.
type Request struct {
	Op   Op     `json:"op"`
	Path string `json:"path"` // as the model wrote it

	Offset int `json:"offset,omitzero"` // Read: the first line, counted from 1
	Limit  int `json:"limit,omitzero"`  // Read: the most lines

	Content string `json:"content,omitzero"` // Write

	OldString  string `json:"old_string,omitzero"`  // Edit
	NewString  string `json:"new_string,omitzero"`  // Edit
	ReplaceAll bool   `json:"replace_all,omitzero"` // Edit

	// Project is the project's own absolute path. In a fork that lies
	// elsewhere, paths and links that lead into it lead into the fork.
	Project string `json:"project,omitzero"`
	Known   Known  `json:"known,omitzero"`
	// Secrets are shown as placeholders, and restored from them by Write and Edit.
	Secrets *redact.Set `json:"secrets,omitzero"`
}

// Response is how a request ended. Its strings are valid UTF-8.
type Response struct {
	Text   string          `json:"text"` // the whole result for the model, never empty
	Images []history.Image `json:"images,omitzero"`
	Failed bool            `json:"failed,omitzero"`

	// Path is relative to the workspace, with every link resolved, so a file
	// has one Path however it was named. It is empty outside the workspace.
	Path string `json:"path,omitzero"`
	// Version is set when the agent now knows the file as it stands.
	Version Version `json:"version,omitzero"`
	// Unread lists the lines of that Version that Text does not show in full.
	Unread []LineRange `json:"unread,omitzero"`
	// Written lists the folders created and then the file, spelled as Path is.
	Written []string `json:"written,omitzero"`
	// Instructions lists the nested instruction files that Text delivers.
	Instructions []string `json:"instructions,omitzero"`

	Work budgets.Ledger `json:"work"`
}

// Version is the SHA-256 digest of a file's content, in hexadecimal.
type Version string

// Known is what one agent has seen in its present context. Losing it is safe:
// the agent is asked to read again, and is shown instructions again.
type Known struct {
	Versions     map[string]Version     `json:"versions,omitzero"`     // by Response.Path
	Unread       map[string]UnreadLines `json:"unread,omitzero"`       // by Response.Path; absent for a file that was read in full
	Instructions []string               `json:"instructions,omitzero"` // from Response.Instructions
}

// Learn adds what a response showed the agent.
func (k *Known) Learn(resp Response) {
	if resp.Version != "" {
		if k.Versions == nil {
			k.Versions = map[string]Version{}
		}
		k.updateUnread(resp)
		k.Versions[resp.Path] = resp.Version
	}
	k.Instructions = append(k.Instructions, resp.Instructions...)
}

// For returns a copy of the part that a request for op needs.
func (k *Known) For(op Op) Known {
	part := Known{Instructions: slices.Clone(k.Instructions)}
	if op.Changes() {
		part.Versions, part.Unread = maps.Clone(k.Versions), maps.Clone(k.Unread)
	}
	return part
}

// A job is a request being carried out.
type job struct {
	req  Request
	resp Response
}

// Do carries out a request in a workspace, which is an absolute path.
// Requests to read a virtual path are not for Do: see [VolumePath] and [View].
func Do(workspaceDir string, req Request) Response {
	j := &job{req: req}
	return j.finish(j.do(workspaceDir))
}

// View carries out a request to read, list or cat on the file called name in
// fsys. The request's own Path is used only in the text. Where agents can
// write to the files, fsys should come from [Confined].
func View(fsys fs.FS, name string, req Request) Response {
	j := &job{req: req}
	if req.Op.Changes() {
		return j.finish(errVolumeWrite)
	}
	return j.finish(j.view(fsys, name))
}

func (j *job) do(workspaceDir string) error {
	ws, err := openWorkspace(workspaceDir, j.req.Project)
	if err != nil {
		return err
	}
	defer ws.root.Close()
	at, err := ws.locate(j.req.Path)
	if err != nil {
		return err
	}
	j.resp.Path = valid(at.rel)
	switch {
	case j.req.Op.Changes():
		err = j.change(ws.root, at)
	case at.volume:
		err = errors.New("it leads into .volumes/agents or .volumes/output; give a path that starts with .volumes/")
	default:
		err = j.view(host(), at.abs)
	}
	if err == nil && at.rel != "" {
		j.instruct(Confined(ws.root), at.rel)
	}
	return err
}

func (j *job) view(fsys fs.FS, name string) error {
	switch j.req.Op {
	case Read:
		return j.read(fsys, name)
	case Cat:
		return j.cat(fsys, name)
	case List:
		return j.list(fsys, name)
	}
	return errors.New("there is no such operation")
}

func (j *job) finish(err error) Response {
	if err != nil {
		j.resp.Failed = true
		j.resp.Text = fmt.Sprintf("%s %s: %s", j.req.Op, display(j.req.Path), explain(err))
	}
	if j.resp.Path == "" || err != nil {
		j.resp.Version, j.resp.Unread = "", nil
	}
	j.resp.Text = valid(j.resp.Text)
	return j.resp
}

// explain words an error for the model. An error straight from the system
// loses its path, which the model may not know by that spelling.
func explain(err error) string {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && pathErr.Error() == err.Error() {
		err = pathErr.Err
	} else if renameErr, ok := errors.AsType[*os.LinkError](err); ok {
		err = renameErr.Err
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "there is no such file or folder; list its parent with `fs ls` to see what is there"
	case errors.Is(err, syscall.ENOTDIR):
		return "part of the path is a file, not a folder"
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS), errors.Is(err, syscall.EBUSY): // a protected file is a mount point
		return err.Error() + "; the file's mode or the sandbox forbids this, so do not retry it"
	}
	return err.Error()
}

// valid makes text fit for a history row and for every model API.
func valid(s string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\x00", "\uFFFD")
}
