package owner

import (
	"errors"

	"github.com/harness/harness/internal/log"
)

// isFenced reports whether another owner has written the journal. It costs one stat.
func (o *Owner) isFenced() bool { return errors.Is(o.journal.Check(), log.ErrFenced) }
