package merge

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Path is a slash-separated path in a workspace. It may hold any bytes, so it
// is shown, and encoded, in quotes unless it is plain printable text.
type Path string

func (p Path) String() string {
	if quoted := strconv.Quote(string(p)); len(quoted) != len(p)+2 {
		return quoted
	}
	return string(p)
}

// MarshalText implements [encoding.TextMarshaler].
func (p Path) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *Path) UnmarshalText(text []byte) (err error) {
	path := string(text)
	if strings.HasPrefix(path, `"`) {
		path, err = strconv.Unquote(path)
	}
	*p = Path(path)
	return err
}

// Reason says why two versions of a path cannot be merged.
type Reason string

// The kinds of conflict. "Here" is the workspace that is being changed.
const (
	SameLines    Reason = "both sides changed the same lines"
	NotText      Reason = "both sides changed it, and it is not text"
	TooBig       Reason = "both sides changed it, and it is too big to merge by lines"
	DeletedHere  Reason = "deleted here, but changed there"
	DeletedThere Reason = "changed here, but deleted there"
	InTheWay     Reason = "a file, link or folder here is in its way"
	Edited       Reason = "it changed while this was being applied; try again"
	Unresolved   Reason = "it still holds the conflict markers of a sync; edit them out in the fork"
	StillAside   Reason = "a sync put the parent's version of a file here; delete or rename it in the fork"
)

// The reasons to leave a path as it is, and go on with the rest.
const (
	NotCheckedOut    Reason = "a submodule or worktree that is not checked out here; to bring its changes, run git submodule update --init and repeat this"
	Unattributed     Reason = "it changed, and whether the agent or someone else did that cannot be told"
	EditedBetween    Reason = "someone else edited it between the agent's changes, so only the later ones are reversed"
	EditedSince      Reason = "it has changed again since"
	HoldsMovedFile   Reason = "it holds the content of a file that cannot be put back"
	NotSaved         Reason = "it is too large, so it was not saved for undo"
	TooLargeToRemove Reason = "the agent created it, and it is too large to keep for redo"
)

// Conflict is one path that could not be merged.
type Conflict struct {
	Path   Path   `json:"path"`
	Reason Reason `json:"reason"`
	Aside  Path   `json:"aside,omitzero"` // where the other side's version was put
}

// Report lists changed paths: those of a diff, or those that an operation
// changed in its target.
type Report struct {
	Added     []Path     `json:"added,omitempty"`
	Modified  []Path     `json:"modified,omitempty"`
	Deleted   []Path     `json:"deleted,omitempty"`
	Ignored   []Path     `json:"ignored,omitempty"` // changed, but left out
	Conflicts []Conflict `json:"conflicts,omitempty"`
	// Refused says that nothing was applied, because of the conflicts.
	// Otherwise any conflicts were written into the files.
	Refused bool `json:"refused,omitzero"`
	// Branch names the git branch that got the changes, in place of the files.
	Branch string `json:"branch,omitzero"`
	// Left lists the paths that stay as they are, each with the reason.
	Left []Conflict `json:"left,omitempty"`

	// The rest is for an undo or a redo.
	Turn     int    `json:"turn,omitzero"`
	Refs     []Path `json:"refs,omitempty"`      // the branches, tags and stashes that are restored
	ByTiming []Path `json:"by_timing,omitempty"` // those of Deleted that only timing attributes to the agent
}

// WithChanges returns r with the added, modified and deleted paths of changes.
func (r Report) WithChanges(changes Report) Report {
	r.Added, r.Modified, r.Deleted = changes.Added, changes.Modified, changes.Deleted
	return r
}

// ListChanged returns the paths that are added, modified or deleted.
func (r Report) ListChanged() []Path { return slices.Concat(r.Added, r.Modified, r.Deleted) }

// Note lists a path by whether it existed before and after.
func (r *Report) Note(path string, before, after bool) {
	switch {
	case !before:
		r.Added = append(r.Added, Path(path))
	case !after:
		r.Deleted = append(r.Deleted, Path(path))
	default:
		r.Modified = append(r.Modified, Path(path))
	}
}

// Changed returns the number of paths added, modified or deleted.
func (r Report) Changed() int { return len(r.Added) + len(r.Modified) + len(r.Deleted) }

// String describes the report in a bounded number of lines.
func (r Report) String() string {
	const maxPaths = 50
	var b strings.Builder
	switch {
	case r.Refused:
		fmt.Fprintf(&b, "Nothing was changed: %s.", count(len(r.Conflicts), "conflict"))
	case r.Branch != "":
		fmt.Fprintf(&b, "Made the branch %v, which changes %s. Your files are as they were.", Path(r.Branch), count(r.Changed(), "file"))
	case len(r.Conflicts) > 0:
		fmt.Fprintf(&b, "%s changed, with %s to resolve.", count(r.Changed(), "file"), count(len(r.Conflicts), "conflict"))
	case r.Changed() > 0:
		fmt.Fprintf(&b, "%s changed.", count(r.Changed(), "file"))
	case len(r.Refs) > 0:
		b.WriteString("No file changed.")
	default:
		b.WriteString("No changes.")
	}
	r.listPaths(&b, maxPaths)
	return b.String()
}

func (r Report) listPaths(b *strings.Builder, maxPaths int) {
	list(b, "conflict", r.Conflicts, maxPaths)
	list(b, "added", r.Added, maxPaths)
	list(b, "modified", r.Modified, maxPaths)
	list(b, "deleted", r.Deleted, maxPaths)
	list(b, "restored", r.Refs, maxPaths)
	list(b, "left", r.Left, maxPaths)
	if len(r.Ignored) > 0 {
		b.WriteString("\nLeft out, because git ignores them:")
		list(b, "ignored", r.Ignored, maxPaths)
	}
}

func (c Conflict) String() string {
	if c.Aside != "" {
		return fmt.Sprintf("%v: %s; the other version is at %v", c.Path, c.Reason, c.Aside)
	}
	return fmt.Sprintf("%v: %s", c.Path, c.Reason)
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func list[T fmt.Stringer](b *strings.Builder, kind string, items []T, shown int) {
	for _, item := range items[:min(len(items), shown)] {
		fmt.Fprintf(b, "\n  %-8s  %v", kind, item)
	}
	if len(items) > shown {
		fmt.Fprintf(b, "\n  %-8s  and %d more", kind, len(items)-shown)
	}
}

// DescribePreview describes what an undo would do, with at most maxPaths paths of each kind.
func (r Report) DescribePreview(maxPaths int) string {
	var b strings.Builder
	if r.Refused {
		fmt.Fprintf(&b, "An undo of turn %d would be refused: %s.", r.Turn, count(len(r.Conflicts), "conflict"))
	} else {
		fmt.Fprintf(&b, "An undo of turn %d would change %s.", r.Turn, count(r.Changed(), "file"))
	}
	r.listPaths(&b, maxPaths)
	if len(r.ByTiming) > 0 {
		fmt.Fprintf(&b, "\n%s", r.DescribeTimedRemovals(maxPaths))
	}
	return b.String()
}

// DescribeTimedRemovals lists at most maxPaths of ByTiming, under a sentence that explains them.
func (r Report) DescribeTimedRemovals(maxPaths int) string {
	var b strings.Builder
	fmt.Fprintf(&b, "These appeared while a command of turn %d was running, so undo takes them for the agent's:", r.Turn)
	list(&b, "deleted", r.ByTiming, maxPaths)
	return b.String()
}
