package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/harness/harness/internal/disk"
)

// BackupDirectory is the directory of a run that holds the files that "history repair" replaced.
const BackupDirectory = "repair-backups"

// LegacyBackupDirectory is the name that releases of format version 1 use for [BackupDirectory].
const LegacyBackupDirectory = "repairs"

const legacyRepairNotice = `Do not delete this file. It prevents "history repair" of an older harness from
dropping this run's newer rows as damage. Use the latest harness.
`

// BlockLegacyRepair makes "history repair" of format version 1 fail on the run in
// runDirectory before it replaces a file; it would drop every newer row as damage.
// It puts a regular file at [LegacyBackupDirectory], after moving any backups
// from there to [BackupDirectory].
//
// Call it with the run's lock held, before [Open], whose directory sync makes
// the file durable before the first newer row is written.
func BlockLegacyRepair(runDirectory string) error {
	path := filepath.Join(runDirectory, LegacyBackupDirectory)
	info, err := os.Lstat(path)
	switch {
	case err == nil && !info.IsDir():
		return nil
	case err == nil:
		err = moveBackups(path, filepath.Join(runDirectory, BackupDirectory))
	case errors.Is(err, fs.ErrNotExist):
		err = nil
	}
	if err == nil {
		err = os.WriteFile(path, []byte(legacyRepairNotice), 0o600)
	}
	if err != nil {
		return fmt.Errorf("protect the run from older releases: %w", err)
	}
	return nil
}

// moveBackups durably moves each entry of source into destination, and removes source.
func moveBackups(source, destination string) error {
	entries, err := os.ReadDir(source)
	if err = errors.Join(err, disk.MkdirAll(disk.OS{}, destination)); err != nil {
		return err
	}
	for _, entry := range entries {
		if err := os.Rename(filepath.Join(source, entry.Name()), filepath.Join(destination, entry.Name())); err != nil {
			return err
		}
	}
	if err := (disk.OS{}).SyncDir(destination); err != nil {
		return err
	}
	return os.Remove(source)
}
