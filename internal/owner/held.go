package owner

import (
	"cmp"
	"fmt"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/wire"
)

// withHoldReason returns respond, changed so that the reply to an accepted spawn or
// message says why its work will not start. It runs on the loop, before the core
// sees req, and c is the commission that goes with req, or nil.
func (o *Owner) withHoldReason(req wire.Request, c *core.Commission, respond func(core.Reply)) func(core.Reply) {
	state := o.driver.State
	root := state.Agent(core.Root)
	if root == nil || req.Op != wire.Spawn && req.Op != wire.Send {
		return respond
	}
	limits, reason := state.Limits, ""
	if c != nil && c.Configure != nil {
		limits = c.Configure.Limits
	}
	switch used := state.Usage.Total(); {
	case used >= limits.MaxTokens && !req.Exec:
		reason = fmt.Sprintf("the run has used %d of its %d tokens; resume with a higher --max-tokens, or name a new run with --run", used, limits.MaxTokens)
	case req.Op == wire.Spawn:
		reason = root.Pause.Reason
	}
	return func(r core.Reply) {
		if r.Code == core.OK {
			r.Text = cmp.Or(reason, r.Text)
		}
		respond(r)
	}
}
