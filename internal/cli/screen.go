package cli

import (
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/harness/harness/internal/transcript"
)

// screen is stderr while a run is followed: lasting lines, and on a terminal a
// tree below them that is drawn again as it changes.
type screen struct {
	live, colour bool
	pending      strings.Builder // lasting lines that are not yet written
	drawn        []int           // the width of each line of the tree
}

// maxPending bounds the lines that pile up while a question is on the screen.
const maxPending = 1 << 20

// say adds a lasting line, which must be safe to print.
func (s *screen) say(line string) {
	if s.pending.Len() < maxPending {
		s.pending.WriteString(line + "\n")
	}
}

// draw writes the lasting lines, and then the tree in place of the last one.
func (s *screen) draw(tree *transcript.Tree) {
	if !s.live {
		s.write("")
		return
	}
	columns, rows := size(os.Stderr)
	var text strings.Builder
	var widths []int
	// Half the window, since what scrolls out of it can never be erased.
	for _, line := range tree.Lines(columns-1, rows/2) {
		text.WriteString(paint(line, s.colour) + "\n")
		widths = append(widths, utf8.RuneCountInString(line.Text))
	}
	s.write(text.String())
	s.drawn = widths
}

// write takes the tree away, and writes the lasting lines and then text.
func (s *screen) write(text string) {
	text = s.erasure() + s.pending.String() + text
	s.pending.Reset()
	s.drawn = nil
	if text != "" {
		fmt.Fprint(os.Stderr, text)
	}
}

// erasure allows for a window that has narrowed, and so has wrapped the tree.
func (s *screen) erasure() string {
	if len(s.drawn) == 0 {
		return ""
	}
	columns, _ := size(os.Stderr)
	up := 0
	for _, width := range s.drawn {
		up += max(1, (width+columns-1)/columns)
	}
	// Erasing downwards from the top corner makes some terminals save the screen
	// to their scrollback, so the first line is erased by itself.
	return fmt.Sprintf("\r\x1b[%dA\x1b[K\n\x1b[J\x1b[A", up)
}
