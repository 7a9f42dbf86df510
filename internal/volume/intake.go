package volume

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/wire"
)

// Kind says what a dropped file is for.
type Kind int

// The kinds of file that a client may drop.
const (
	IsRequest Kind = iota
	IsMessage
	IsControl
)

// Drop is a file in one of the places that clients may write.
type Drop struct {
	Kind  Kind
	Agent core.AgentID // as its folder is named
	Name  string       // of the file
	Path  string
}

// Intake lists the files that clients may have dropped. It reads names, not content.
type Intake struct{ Run home.Run }

// Folders lists the agents' folders, and those made for agents to come.
func (in Intake) Folders() []core.AgentID {
	var ids []core.AgentID
	for _, name := range names(in.Run.Agents()) {
		if name[0] != '.' {
			ids = append(ids, core.AgentID(name))
		}
	}
	slices.Sort(ids)
	return ids
}

// Request names an agent's request.md, which need not exist.
func (in Intake) Request(agent core.AgentID) Drop {
	return Drop{Kind: IsRequest, Agent: agent, Name: RequestFile, Path: filepath.Join(in.Run.Agent(agent), RequestFile)}
}

// Mail names the inbox file of a request, if that is a message.
func (in Intake) Mail(id core.RequestID) (d Drop, isMail bool) {
	mail, isMail := strings.CutPrefix(string(id), InboxDir+"/")
	agent, name, _ := strings.Cut(mail, "/")
	d = Drop{Kind: IsMessage, Agent: core.AgentID(agent), Name: FormatMessageName(name)}
	d.Path = filepath.Join(in.Run.Agent(d.Agent), InboxDir, d.Name)
	return d, isMail
}

// Messages lists the files in an agent's inbox, but for those to skip, oldest first.
func (in Intake) Messages(agent core.AgentID, skip func(name string) bool) []Drop {
	return oldestFirst(in.list(IsMessage, agent, InboxDir, skip))
}

func (in Intake) list(kind Kind, agent core.AgentID, folder string, skip func(string) bool) []Drop {
	var drops []Drop
	dir := filepath.Join(in.Run.Agent(agent), folder)
	for _, name := range names(dir) {
		if !skip(name) {
			drops = append(drops, Drop{Kind: kind, Agent: agent, Name: name, Path: filepath.Join(dir, name)})
		}
	}
	return drops
}

func oldestFirst(drops []Drop) []Drop {
	written := map[string]time.Time{}
	for _, d := range drops {
		if info, err := os.Lstat(d.Path); err == nil {
			written[d.Path] = info.ModTime()
		}
	}
	slices.SortFunc(drops, func(a, b Drop) int {
		return cmp.Or(written[a.Path].Compare(written[b.Path]), strings.Compare(a.Name, b.Name), strings.Compare(a.Path, b.Path))
	})
	return drops
}

// Read returns a dropped file's content, or one byte more than any may have.
func (d Drop) Read() ([]byte, error) { return readSmall(d.Path, MaxFileBytes) }

// ChangedSince reports whether the file was written, or renamed into place, at or after a time.
func (d Drop) ChangedSince(t time.Time) bool {
	var st unix.Stat_t
	return unix.Lstat(d.Path, &st) == nil && !time.Unix(st.Ctim.Unix()).Before(t)
}

// NotYet reports whether an error only means that a file is not finished.
func NotYet(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, ErrEmpty) || errors.Is(err, ErrScratch)
}

// Reject moves a file aside, with the reason beside it.
func (in Intake) Reject(d Drop, reason string) error {
	dir := filepath.Join(in.Run.Agent(d.Agent), RejectedDir)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	kept := filepath.Join(dir, fmt.Sprintf("%.200s", d.Name))
	if _, err := os.Lstat(kept); err == nil {
		kept += "." + wire.NewID()
	}
	return errors.Join(os.WriteFile(kept+".error", []byte(reason+"\n"), 0o600), os.Rename(d.Path, kept))
}

func names(dir string) []string {
	f, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer f.Close()
	list, _ := f.Readdirnames(-1)
	return list
}

// ErrNotRegular refuses a link, a folder or a FIFO in place of a file.
var ErrNotRegular = errors.New("it is not a regular file")

func readSmall(path string, limit int) ([]byte, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, ErrNotRegular
	}
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, int64(limit)+1))
}

// Unreadable reports whether an error came from the system, and so says
// nothing about a file's content.
func Unreadable(err error) bool {
	_, is := errors.AsType[*fs.PathError](err)
	return is
}

// Says reports whether a request or message file holds this text, or is not
// there to be compared.
func (d Drop) Says(text string) bool {
	data, err := d.Read()
	if err != nil {
		return !errors.Is(err, ErrNotRegular)
	}
	if d.Kind == IsMessage {
		got, _ := ParseMessage(data)
		want, _ := ParseMessage(FormatMessage(text))
		return got == want
	}
	got, _ := ParseRequest(data)
	want, _ := ParseRequest(FormatRequest(Request{Task: text}))
	return got.Task == want.Task
}
