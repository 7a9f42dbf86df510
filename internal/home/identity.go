package home

import (
	"crypto/sha256"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/harness/harness/internal/disk"
)

// ErrMoved reports that Project.Path no longer leads to the project's directory.
var ErrMoved = errors.New("the project's directory was moved, replaced or deleted")

// identity distinguishes a directory from every other one, and survives a
// rename within its filesystem. The birth time distinguishes two directories
// that had the same inode number in turn.
type identity struct {
	Filesystem string `json:"filesystem"`
	Inode      uint64 `json:"inode"`
	BirthTime  int64  `json:"birth_time"` // Unix nanoseconds; 0 if the filesystem has none
	// Stable is false where the filesystem may change one of Inode and
	// BirthTime by itself, as overlayfs does on a copy-up and FAT on a remount.
	Stable bool `json:"stable"`
}

// formatName returns the identity's name in the index.
func (id identity) formatName() string {
	return fmt.Sprintf("%s-%x-%x", id.Filesystem, id.Inode, id.BirthTime)
}

// differsFrom reports whether id and other are provably two directories. It
// is false across filesystems, since a remount can change a filesystem's ID.
func (id identity) differsFrom(other identity) bool {
	switch {
	case id.Filesystem != other.Filesystem || id.BirthTime == 0 || other.BirthTime == 0:
		return false
	case id.Stable:
		return id.Inode != other.Inode || id.BirthTime != other.BirthTime
	default:
		return id.Inode != other.Inode && id.BirthTime != other.BirthTime
	}
}

// registration is the content of a state directory's identityFile.
type registration struct {
	Directory identity `json:"directory"`
	// State is the state directory's own identity. If that has changed, the
	// state was copied or restored from a backup, and so the project may be too.
	State identity `json:"state"`
}

const (
	identityFile = "identity.json"
	pathFile     = "path"
)

// readRegistration returns false if p has none, as state from the first release has not.
func (p Project) readRegistration() (r registration, found bool) {
	data, err := os.ReadFile(filepath.Join(p.Dir(), identityFile))
	return r, err == nil && json.Unmarshal(data, &r) == nil
}

func (p Project) readRecordedPath() string {
	path, _ := os.ReadFile(filepath.Join(p.Dir(), pathFile))
	return string(path)
}

func (p Project) indexPath(name string) string { return filepath.Join(p.Home, "index", name) }

// lookUpIndex returns p with the key that the index has for name.
func (p Project) lookUpIndex(name string) (Project, bool) {
	target, err := os.Readlink(p.indexPath(name))
	p.Key = filepath.Base(target)
	return p, err == nil
}

// resolveKey returns p with the key of the state directory that belongs to the
// directory at p.Path. That state directory need not exist.
func (p Project) resolveKey() Project {
	id, err := readIdentity(p.Path)
	if err != nil {
		return Project{Path: p.Path, Home: p.Home, Key: p.derivePathKey()}
	}
	if indexed, ok := p.lookUpIndex(id.formatName()); ok {
		if r, _ := indexed.readRegistration(); r.Directory == id {
			return indexed
		}
	}
	if indexed, ok := p.lookUpIndex(p.derivePathKey()); ok && indexed.readRecordedPath() == p.Path && indexed.acceptsDirectory(id) {
		return indexed
	}
	if p.Key = p.derivePathKey(); !p.acceptsDirectory(id) {
		sum := sha256.Sum256([]byte(id.formatName()))
		p.Key += fmt.Sprintf("-%x", sum[:4])
	}
	return p
}

// acceptsDirectory reports whether p's state may belong to the directory id, which is at p.Path.
func (p Project) acceptsDirectory(id identity) bool {
	r, found := p.readRegistration()
	if !found {
		return true
	}
	if path := p.readRecordedPath(); path != "" && path != p.Path {
		return r.Directory == id
	}
	if !r.Directory.differsFrom(id) {
		return true
	}
	state, err := readIdentity(p.Dir())
	return err == nil && (state.differsFrom(r.State) || state.Filesystem != r.State.Filesystem)
}

// findState is resolveKey, and also updates the registration of existing state.
func (p Project) findState() Project {
	p = p.resolveKey()
	if _, err := os.Stat(p.Dir()); err == nil {
		_ = p.writeRegistration() // read-only commands must work on a read-only or full disk
	}
	return p
}

// IsPresent reports whether p.Path still leads to the directory that p's state belongs to.
func (p Project) IsPresent() bool {
	info, err := os.Stat(p.Path)
	return err == nil && info.IsDir() && p.resolveKey().Dir() == p.Dir()
}

func (p Project) checkRegistration() error {
	if _, found := p.readRegistration(); found && !p.IsPresent() {
		return fmt.Errorf("%w: %s", ErrMoved, p.Path)
	}
	return nil
}

// Register creates p's state directory and binds it to the directory at
// p.Path. It returns [ErrMoved] if the state is bound to another directory.
func (p Project) Register() error {
	if err := p.checkRegistration(); err != nil {
		return err
	}
	if err := disk.MkdirAll(disk.OS{}, p.Dir()); err != nil {
		return err
	}
	return p.writeRegistration()
}

// writeRegistration writes only what is outdated. It does not sync, to keep a
// first run's start-up short: the next command rewrites what a power loss drops.
func (p Project) writeRegistration() error {
	if p.readRecordedPath() != p.Path {
		if err := p.replaceFile(pathFile, []byte(p.Path)); err != nil {
			return err
		}
	}
	id, directoryErr := readIdentity(p.Path)
	state, stateErr := readIdentity(p.Dir())
	if directoryErr != nil || stateErr != nil || id.BirthTime == 0 {
		return nil // the path alone identifies the project
	}
	// The remaining records are not needed to open the project at this path,
	// so a full disk that refuses them must not fail the command.
	if recorded, _ := p.readRegistration(); recorded != (registration{id, state}) {
		data, err := json.Marshal(registration{id, state})
		if err != nil {
			return err
		}
		_ = p.replaceFile(identityFile, data)
	}
	_ = p.writeIndex(id.formatName())
	if filepath.Base(p.Dir()) != p.derivePathKey() {
		_ = p.writeIndex(p.derivePathKey())
	}
	return nil
}

func (p Project) replaceFile(name string, data []byte) error {
	file, err := os.CreateTemp(p.Dir(), name+".*.tmp")
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), filepath.Join(p.Dir(), name))
	}
	if err != nil {
		_ = os.Remove(file.Name())
	}
	return err
}

func (p Project) writeIndex(name string) error {
	link, target := p.indexPath(name), filepath.Join("..", "projects", filepath.Base(p.Dir()))
	current, err := os.Readlink(link)
	switch {
	case current == target:
		return nil
	case errors.Is(err, fs.ErrNotExist):
		err = os.MkdirAll(filepath.Dir(link), 0o700)
	default:
		err = os.Remove(link)
	}
	return errors.Join(err, os.Symlink(target, link))
}

// PruneIndex removes the index entries whose state directory no longer exists.
func PruneIndex(home string) {
	links, _ := os.ReadDir(filepath.Join(home, "index"))
	for _, link := range links {
		path := filepath.Join(home, "index", link.Name())
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			_ = os.Remove(path) // a dangling entry is harmless
		}
	}
}
