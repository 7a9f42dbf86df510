package owner

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/volume"
	"github.com/harness/harness/internal/wire"
)

// maxAttached is the size in bytes of all the pictures in one request.
const maxAttached = 24 << 20

// Check says what is wrong with a request, whatever the state of the run. A
// client asks first, so that a mistake makes no run and starts no owner.
func Check(req wire.Request) error {
	if _, err := volume.ParseMessageName(volume.FormatMessageName(req.ID)); err != nil || strings.Contains(req.ID, "/") {
		return fmt.Errorf("%.64q cannot be a request's id", req.ID)
	}
	texts := slices.Concat([]string{string(req.Agent), req.Name, req.Model, req.Order.Branch, req.Settings.Model},
		req.Grants, req.Order.Paths, req.Argv, req.Settings.Access.Writable, req.Settings.Access.Readable)
	for _, id := range req.Agents {
		texts = append(texts, string(id))
	}
	if i := slices.IndexFunc(texts, func(s string) bool { return !utf8.ValidString(s) }); i >= 0 {
		return fmt.Errorf("%.64q is not valid UTF-8", texts[i])
	}
	if req.Name != "" {
		if err := core.CheckName(req.Name); err != nil {
			return err
		}
	}
	if err := checkAutoModel(req.Model); req.Auto && err != nil {
		return err
	}
	if err := errors.Join(req.Settings.Check(), req.Access.Check()); err != nil {
		return err
	}
	switch {
	case req.Op == wire.Send || req.Op == wire.Spawn:
		return checkText(req)
	case req.Order.Op == core.Lend && len(req.Argv) == 0:
		return errors.New("there is no command to run")
	default:
		return nil
	}
}

func checkText(req wire.Request) error {
	attached := 0
	for _, image := range req.Images {
		attached += len(image.Data)
	}
	switch {
	case strings.TrimSpace(req.Text) == "":
		return errors.New("the text is empty: say what the agent is to do")
	case len(req.Text) > volume.MaxTextBytes:
		return fmt.Errorf("the text has %d bytes, and the limit is %d; put it in a file and name that", len(req.Text), volume.MaxTextBytes)
	case !utf8.ValidString(req.Text):
		return errors.New("the text is not valid UTF-8")
	case attached > maxAttached:
		return fmt.Errorf("the pictures have %d bytes together, and the limit is %d", attached, maxAttached)
	default:
		return nil
	}
}

// storable makes an error's text fit for a record.
func storable(text string) string {
	return strings.ToValidUTF8(fmt.Sprintf("%.2000s", text), "\uFFFD")
}
