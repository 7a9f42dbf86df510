package confine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// denialMounts enforces [Plan.Denials] in a mount namespace.
type denialMounts struct {
	plan Plan
	// mounted holds the ids of the mounts that enforce a denial.
	mounted map[uint64]bool
}

// listUnmounted returns the denials, resolved, whose path exists and has no mount yet.
func (d *denialMounts) listUnmounted() []Rule {
	var rules []Rule
	for _, denial := range d.plan.Denials {
		var st unix.Statx_t
		if unix.Statx(unix.AT_FDCWD, denial.Path, 0, unix.STATX_MNT_ID, &st) != nil ||
			st.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 && d.mounted[st.Mnt_id] {
			continue
		}
		denial.Path = ResolvePath(denial.Path)
		if !Within(d.plan.WorkDir, denial.Path) && Governing(d.plan.Rules, denial.Path).Access != Hidden {
			rules = append(rules, denial)
		}
	}
	slices.SortStableFunc(rules, func(a, b Rule) int { return int(a.Access) - int(b.Access) })
	return Sorted(rules)
}

// mountNew covers each denied path that has appeared or been replaced.
func (d *denialMounts) mountNew() error {
	for _, denial := range d.listUnmounted() {
		if _, err := os.Lstat(denial.Path); err != nil {
			continue // inside a directory that is now hidden
		}
		trees := map[string]int{}
		err := takeSource(denial, trees)
		if err == nil {
			err = attachAll([]Rule{denial}, trees)
		}
		closeTrees(trees)
		if err != nil {
			return fmt.Errorf("enforce the deny rule for %q: %w", denial.Path, err)
		}
		d.mounted[mountOf(denial.Path)] = true
	}
	return nil
}

// pinAncestors keeps the directories above each denied path from being renamed.
// It then covers the pins with an earlier copy of the enclosing mount: they
// still hold, and renames between those directories stay within one mount.
func (d *denialMounts) pinAncestors() error {
	trees, pinned := map[string]int{}, map[string]bool{}
	defer closeTrees(trees)
	var outerRules []Rule
	for _, denial := range d.listUnmounted() {
		outer := Governing(d.plan.Rules, denial.Path)
		if outer.Access != Write || outer.Path == "/" || Within(outer.Path, filepath.Dir(denial.Path)) {
			continue
		}
		if _, cloned := trees[outer.Path]; !cloned {
			fd, err := cloneTree(outer.Path)
			if err != nil {
				return err
			}
			trees[outer.Path], outerRules = fd, append(outerRules, outer)
		}
		if err := pin(outer.Path, filepath.Dir(denial.Path), pinned); err != nil {
			return err
		}
	}
	var err error
	for _, outer := range outerRules {
		err = errors.Join(err, attach(trees[outer.Path], outer.Path))
	}
	return err
}

// selectSupervised returns the denials of p that only a supervisor can enforce
// well. Landlock cannot deny one path in a directory and allow new files beside
// it, and a mount cannot cover a path that does not exist.
func selectSupervised(p Plan) []Rule {
	return slices.DeleteFunc(slices.Clone(p.Denials), func(denial Rule) bool {
		if outer := Governing(p.Rules, denial.Path); outer.Access != Write || outer.Path == denial.Path {
			return true
		}
		_, err := os.Stat(denial.Path)
		return p.Level == Namespaces && (err == nil || denial.Access == Hidden)
	})
}
