// Package tui is the terminal UI: one agent's conversation beside the tree.
//
// It is a client like any other and has no rule of its own. Keys become
// requests, and the screen shows only what the run's owner and its histories
// say. Whatever an agent wrote passes through package plain.
//
// Nothing runs on a timer, and a frame costs by the size of the screen, not by
// the length of a conversation.
package tui

import (
	"context"
	"fmt"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/client"
	"github.com/harness/harness/internal/settings"
	"github.com/harness/harness/internal/wire"
)

// Config says what to show.
type Config struct {
	// Client reaches the run. If that does not exist, the first message makes it.
	Client *client.Client
	// Settings go with the first request that starts work.
	Settings settings.Settings
	Colour   bool
	// Describe shows an approval with the whole of its call, as safe text.
	Describe func(core.Approval) (string, error)
}

// Run takes over the terminal until the person leaves or ctx ends. It returns
// what to tell them: whether work goes on, and how to come back.
func Run(ctx context.Context, config Config) (farewell string, err error) {
	m := newModel(config)
	profile := colorprofile.ASCII
	if config.Colour {
		profile = colorprofile.ANSI
	}
	program := tea.NewProgram(m, tea.WithColorProfile(profile), tea.WithoutSignalHandler())
	config.Client.Waiting = func() {
		program.Send(notice{text: "Waiting for the run's owner, which does not answer yet.", ink: warning})
	}
	defer context.AfterFunc(ctx, program.Quit)()
	defer m.link.close()
	if _, err = program.Run(); err != nil {
		err = fmt.Errorf("the terminal UI failed: %w", err)
	}
	return m.farewell(), err
}

// farewell lets requests finish, and then asks how the run stands.
func (m *model) farewell() string {
	text, quiet := "", m.quiet && m.pending == 0
	for _, req := range m.link.drain() {
		text += fmt.Sprintf("A %s was not acknowledged, and may not have happened.\n", req.Op)
		if req.Text != "" {
			text += indent(req.Text)
		}
	}
	if draft := m.editor.text; draft != "" {
		text += "Not sent:\n" + indent(draft)
	}
	c := m.config.Client
	if !c.Run.Exists() {
		return text
	}
	resp, err := c.Do(context.Background(), wire.Request{Op: wire.List}, nil)
	switch {
	case err != nil || len(resp.Views) == 0:
	case resp.Views[0].Settled || resp.Views[0].Doing == "stopping":
		text += "Nothing is running.\n"
	case quiet || !c.Listening():
		text += "Nothing is running. Unfinished work waits for you.\n"
	default:
		text += fmt.Sprintf("Work goes on in the background. To stop it: harness stop --run %s\n", c.Run.ID)
	}
	return text + fmt.Sprintf("To come back: harness --run %s\n", c.Run.ID)
}
