package cli

import (
	"strings"
	"time"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/client"
	"github.com/harness/harness/internal/tool"
)

// aim adds this command's --run to the commands that a message suggests. They
// would otherwise go to the newest run, and answer its approval or lift its Stop.
func (p *program) aim(message string) string {
	if p.runName == "" || strings.Contains(message, "--run "+p.runName) {
		return message
	}
	for _, name := range []string{"resume", "approve", "deny", "send", "sync", "ls", "history verify", "history repair"} {
		message = strings.ReplaceAll(message, ": harness "+name, ": harness "+name+" --run "+p.runName)
	}
	return message
}

// longPause is how long a command may be silent before it says why.
const longPause = time.Second

// explainWait says so if a change to an agent's files is queued behind its
// command, which may take minutes. Call the result once the change is answered.
func explainWait(c *client.Client, agent core.AgentID) (answered func() bool) {
	return time.AfterFunc(longPause, func() {
		if v, err := viewOf(c, agent); err == nil && v.Doing == tool.Bash {
			note("this waits for the command that %s is running", v.Agent)
		}
	}).Stop
}

// explainEnv warns that an owner passes on its own values, not a client's.
func explainEnv(c *client.Client, names []string) {
	if len(names) > 0 && c.Listening() {
		note("run %s is already going, so --env gives commands its owner's value of %s, if it has one, and not this shell's", c.Run.ID, strings.Join(names, ", "))
	}
}
