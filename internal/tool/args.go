package tool

import (
	"encoding/json/jsontext"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/harness/harness/internal/tool/filetool"
)

// The limits on arguments.
const (
	DefaultTimeout  = 2 * time.Minute // of a command in the foreground
	MaxTimeout      = 24 * time.Hour
	MaxPatternBytes = 1000 // of wake_on
)

// Args is a call's arguments: a [BashArgs], [FSCommand], [ReadArgs],
// [WriteArgs], [EditArgs], [SpawnArgs], [SendArgs], [WaitArgs] or [ArchiveArgs].
type Args interface{ args() }

// BashArgs asks for a command to be run.
type BashArgs struct {
	Command    string
	Timeout    time.Duration // 0, for no limit, only in the background
	Background bool
	WakeOn     string // a valid regular expression; set only with Background
	Outside    bool   // it asks to run without the sandbox; never with Background
}

// ReadArgs asks for a window of a file. Offset and Limit are 0 if not given.
type ReadArgs struct {
	Path          string
	Offset, Limit int
}

// WriteArgs asks for a whole file to be written.
type WriteArgs struct{ Path, Content string }

// EditArgs asks for text in a file to be replaced.
type EditArgs struct {
	Path, OldString, NewString string
	ReplaceAll                 bool
}

// SpawnArgs asks for a child. Its name, grants and model are judged at admission.
type SpawnArgs struct {
	Task, Name, Model string
	Grants            []string // nil inherits the parent's; empty grants no tool
}

// SendArgs asks for a message to be sent to a child.
type SendArgs struct{ Agent, Message string }

// WaitArgs asks for children's results.
type WaitArgs struct {
	Agents  []string // at least one, each once, in the order given
	Any     bool
	Timeout time.Duration // 0 is no limit
}

// ArchiveArgs asks for a child to be archived.
type ArchiveArgs struct{ Agent string }

func (BashArgs) args()    {}
func (FSCommand) args()   {}
func (ReadArgs) args()    {}
func (WriteArgs) args()   {}
func (EditArgs) args()    {}
func (SpawnArgs) args()   {}
func (SendArgs) args()    {}
func (WaitArgs) args()    {}
func (ArchiveArgs) args() {}

// Parse reads the arguments of a call to the tool with this name. It takes
// what can have only one meaning, such as null for an optional argument or a
// number in quotes, and refuses the rest. It does not look at grants.
func Parse(name string, raw jsontext.Value) (Args, error) {
	i := slices.IndexFunc(definitions[:], func(d definition) bool { return d.name == name })
	if i < 0 {
		return nil, fmt.Errorf("there is no tool %.80q; call one of the tools that you were given", name)
	}
	in := readArguments(definitions[i], raw)
	parsed := definitions[i].parse(in)
	if in.err != nil {
		return nil, fmt.Errorf("%s: %w", name, in.err)
	}
	return parsed, nil
}

// FileRequest returns the request that carries out a call, if it is one for
// package filetool. The caller adds Project and Known.
func FileRequest(call Args) (filetool.Request, bool) {
	switch a := call.(type) {
	case ReadArgs:
		return filetool.Request{Op: filetool.Read, Path: a.Path, Offset: a.Offset, Limit: a.Limit}, true
	case WriteArgs:
		return filetool.Request{Op: filetool.Write, Path: a.Path, Content: a.Content}, true
	case EditArgs:
		return filetool.Request{Op: filetool.Edit, Path: a.Path, OldString: a.OldString, NewString: a.NewString, ReplaceAll: a.ReplaceAll}, true
	case FSCommand:
		if a.Verb == List || a.Verb == Cat {
			return filetool.Request{Op: filetool.Op(a.Verb), Path: a.Paths[0]}, true
		}
	}
	return filetool.Request{}, false
}

func parseBash(in *arguments) Args {
	a := BashArgs{Command: in.words("command"), Timeout: in.seconds("timeout"), Background: in.flag("background"), WakeOn: in.text("wake_on")}
	switch a.Outside = in.flag("outside"); {
	case a.Outside && a.Background:
		in.fail("outside runs one command to its end; leave background out")
	case strings.Contains(a.Command, "\x00"):
		in.fail(`command holds a NUL byte; write it as an escape, such as printf '\0'`)
	case a.WakeOn != "" && !a.Background:
		in.fail("wake_on watches a background job; set background to true, or leave wake_on out")
	case len(a.WakeOn) > MaxPatternBytes:
		in.fail("wake_on has at most %d bytes; use a shorter pattern", MaxPatternBytes)
	case a.WakeOn != "":
		if _, err := regexp.Compile(a.WakeOn); err != nil {
			in.fail("wake_on is not a regular expression in RE2 syntax: %w", err)
		}
	}
	if a.Timeout == 0 && !a.Background {
		a.Timeout = DefaultTimeout
	}
	return a
}

func parseFSArgs(in *arguments) Args {
	command, err := ParseFS(in.words("command"))
	if err != nil {
		in.fail("%w", err)
	}
	return command
}

func parseRead(in *arguments) Args {
	return ReadArgs{Path: in.words("path"), Offset: in.whole("offset"), Limit: in.whole("limit")}
}

func parseWrite(in *arguments) Args {
	return WriteArgs{Path: in.words("path"), Content: in.text("content")}
}

func parseEdit(in *arguments) Args {
	return EditArgs{Path: in.words("path"), OldString: in.text("old_string"), NewString: in.text("new_string"), ReplaceAll: in.flag("replace_all")}
}

func parseSpawn(in *arguments) Args {
	return SpawnArgs{
		Task:   in.words("task"),
		Name:   strings.TrimSpace(in.text("name")),
		Model:  strings.TrimSpace(in.text("model")),
		Grants: in.names("grants", strings.TrimSpace),
	}
}

func parseSend(in *arguments) Args {
	return SendArgs{Agent: childName(in.words("agent")), Message: in.words("message")}
}

func parseWait(in *arguments) Args {
	mode := strings.ToLower(in.text("mode"))
	a := WaitArgs{Agents: in.names("agents", childName), Any: mode == "any", Timeout: in.seconds("timeout")}
	if len(a.Agents) == 0 {
		in.fail("agents is empty; name at least one of your children")
	}
	if mode != "" && mode != "all" && !a.Any {
		in.fail(`mode is %.40q; use "all" or "any"`, mode)
	}
	return a
}

func parseArchive(in *arguments) Args { return ArchiveArgs{Agent: childName(in.words("agent"))} }

// childName takes a child's name out of the paths that also stand for it.
func childName(s string) string {
	s = strings.TrimSpace(s)
	for _, prefix := range []string{"agents/", filetool.Volumes + "/agents/", "./" + filetool.Volumes + "/agents/"} {
		if name, ok := strings.CutPrefix(s, prefix); ok && strings.Trim(name, "/") != "" {
			return strings.TrimSuffix(name, "/")
		}
	}
	return s
}
