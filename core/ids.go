package core

import (
	"fmt"
	"strings"
)

// AgentID is "root", a child's name, or names joined by dots.
type AgentID string

// Root is the agent that works in the project folder itself.
const Root AgentID = "root"

// MaxName is the length of the longest name that a child may have.
const MaxName = 48

// Child returns the id of the child with the given name.
func (id AgentID) Child(name string) AgentID {
	if id == Root {
		return AgentID(name)
	}
	return id + "." + AgentID(name)
}

// Split returns an agent's parent and its own name. The root has no parent.
func (id AgentID) Split() (parent AgentID, name string) {
	if id == Root {
		return "", string(Root)
	}
	if before, after, ok := strings.CutLast(string(id), "."); ok {
		return AgentID(before), after
	}
	return Root, string(id)
}

// Depth is 0 for the root, 1 for its children, and so on.
func (id AgentID) Depth() int {
	if id == Root {
		return 0
	}
	return 1 + strings.Count(string(id), ".")
}

// Under reports whether id is top or one of its descendants.
func (id AgentID) Under(top AgentID) bool {
	return top == Root || id == top || strings.HasPrefix(string(id), string(top)+".")
}

// key ignores letter case, as some filesystems do with an agent's folder.
func (id AgentID) key() AgentID { return AgentID(strings.ToLower(string(id))) }

// CheckName says what is wrong with a name for a child, if anything.
func CheckName(name string) error {
	if strings.EqualFold(name, string(Root)) {
		return fmt.Errorf("the name %q is reserved; choose another", name)
	}
	ok := name != "" && len(name) <= MaxName && name[0] != '-'
	for _, c := range []byte(name) {
		ok = ok && (c == '-' || c == '_' || '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z')
	}
	if !ok {
		return fmt.Errorf("%.64q is not a valid name: use up to %d letters, digits, _ and -, not starting with -", name, MaxName)
	}
	return nil
}

// RequestID names a client's request. A retry under the same id is the same
// request, across crashes and owners.
type RequestID string

// MailID is the request that delivers the file inbox/NAME.md to an agent.
func MailID(agent AgentID, name string) RequestID {
	return RequestID("inbox/" + string(agent) + "/" + name)
}

// OpID names one effect in flight. An event that names any other is stale.
type OpID struct {
	Agent AgentID
	Epoch int
	N     int
}

// Ref points to a body in the journal. The zero Ref is no body.
type Ref struct {
	Offset int64  `json:"offset"`
	Length int64  `json:"length"`
	Digest uint32 `json:"digest"`
}

// Millis is a length of time in milliseconds.
type Millis int64

// Usage counts tokens. Input leaves out what was read from or written to a cache.
type Usage struct {
	Input      int64 `json:"input"`
	CacheRead  int64 `json:"cache_read"`
	CacheWrite int64 `json:"cache_write"`
	Output     int64 `json:"output"`
}

// Total is what counts against the token budget.
func (u Usage) Total() int64 { return u.Input + u.CacheRead + u.CacheWrite + u.Output }

// Plus returns the sum of two counts.
func (u Usage) Plus(v Usage) Usage {
	return Usage{u.Input + v.Input, u.CacheRead + v.CacheRead, u.CacheWrite + v.CacheWrite, u.Output + v.Output}
}
