package repair

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/journal"
	"github.com/harness/harness/internal/jsonl"
	"github.com/harness/harness/internal/log"
)

// checkJournalVersion returns a [*log.VersionError] if the journal of run has an
// intact row of a newer format version, also after damage. A repair would drop that row.
func checkJournalVersion(run home.Run) error {
	path := filepath.Join(run.Dir(), journal.File)
	file, err := os.Open(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	for frame, err := range jsonl.Frames(file, 0, maxSalvagedLine) {
		if err != nil {
			return err
		}
		if version := log.ReadVersion(trimLine(frame.Bytes)); version > log.Version {
			return &log.VersionError{Path: path, Offset: frame.Start, Version: version}
		}
	}
	return nil
}
