package cli

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/client"
	"github.com/harness/harness/internal/transcript"
	"github.com/harness/harness/internal/wire"
)

// questions puts approvals to the person at the terminal, one at a time.
type questions struct {
	client *client.Client
	screen *screen
	typed  chan typed

	open     []core.Approval // not yet asked, oldest first
	seen     map[int]bool
	asked    core.Approval // the one on the screen
	keyboard *bufio.Reader
	reading  bool
	closed   bool // stdin has ended
}

type typed struct {
	line string
	err  error
}

// notice queues new approvals, and drops those that are no longer open.
func (q *questions) notice(views []core.View) {
	if !q.client.Attended {
		return
	}
	for _, v := range views {
		gone := func(a core.Approval) bool { return a.Agent == v.Agent && a.N != v.Approval.N }
		q.open = slices.DeleteFunc(q.open, gone)
		if gone(q.asked) {
			q.leave()
		}
		if n := v.Approval.N; n != 0 && !q.seen[n] {
			if q.seen == nil {
				q.seen = map[int]bool{}
			}
			q.open, q.seen[n] = append(q.open, v.Approval), true
		}
	}
}

// leave takes the question back.
func (q *questions) leave() {
	if q.asked.N != 0 {
		fmt.Fprintln(os.Stderr)
		q.asked = core.Approval{}
	}
}

// next asks the oldest question, unless one is on the screen.
func (q *questions) next() {
	for q.asked.N == 0 && len(q.open) > 0 {
		a := q.open[0]
		q.open = q.open[1:]
		text, err := transcript.DescribeApproval(q.client.Run, a)
		switch {
		case err != nil:
			q.screen.say(noteLine("%v; %s", err, howToAnswer(a)))
		case q.closed:
			q.screen.say(text + noteLine("%s", howToAnswer(a)))
		default:
			q.asked = a
			q.prompt(text)
		}
	}
}

func (q *questions) prompt(preface string) {
	q.screen.write(preface + formatPrompt(q.asked))
	if q.keyboard == nil {
		q.keyboard = bufio.NewReader(os.Stdin)
	}
	if !q.reading {
		q.reading = true
		go func() {
			line, err := q.keyboard.ReadString('\n')
			q.typed <- typed{line, err}
		}()
	}
}

// answer sends the verdict that was typed. Trouble with that goes to post.
func (q *questions) answer(ctx context.Context, in typed, post func(wire.Update)) {
	a := q.asked
	req, isAnswer := parseAnswer(a, in.line)
	q.reading, q.closed = false, in.err != nil
	switch {
	case a.N == 0:
	case q.closed:
		q.leave()
		q.screen.say(noteLine("%s", howToAnswer(a)))
	case !isAnswer:
		fmt.Fprint(os.Stderr, "Type y or n. ")
		q.prompt("")
	default:
		q.asked = core.Approval{}
		go func() {
			if _, err := ask(ctx, q.client, req, nil); err != nil {
				post(wire.Update{Note: err.Error()})
			}
		}()
	}
}

// formatPrompt returns the question about a, with the answers that it takes.
func formatPrompt(a core.Approval) string {
	question, hint := "Allow it?", "n REASON denies it with a reason for the model."
	if a.Outside {
		question = "Run it OUTSIDE the sandbox?"
	}
	if a.Suggested != "" {
		hint = "a always allows it; " + hint
	}
	return fmt.Sprintf("(%s)\n%s [y/n] ", hint, question)
}

// parseAnswer returns the verdict on a that line gives, and reports whether it gives one.
func parseAnswer(a core.Approval, line string) (wire.Request, bool) {
	req := wire.Request{Op: wire.Verdict, Approval: a.N}
	word, reason, _ := strings.Cut(strings.TrimSpace(line), " ")
	switch strings.ToLower(strings.TrimRight(word, ",:")) {
	case "y", "yes":
		req.Allow = true
		return req, reason == ""
	case "a", "always":
		req.Allow, req.Always = true, true
		return req, reason == "" && a.Suggested != ""
	case "n", "no":
		req.Text = strings.ToValidUTF8(strings.TrimSpace(reason), "\uFFFD")
		return req, true
	default:
		return req, false
	}
}

func howToAnswer(a core.Approval) string {
	return fmt.Sprintf("answer with: harness approve %d, or: harness deny %[1]d", a.N)
}
