package narrate

import (
	"fmt"
	"strings"

	"github.com/harness/harness/internal/sandbox"
)

// Command describes how a command ended.
func Command(job string, r sandbox.Result) string {
	return lines(Ending(r.Exit), Output(job, r.Output), r.Hint)
}

// Background describes a job that has just started.
func Background(job, wakeOn string) string {
	text := fmt.Sprintf("Started background job %s. Its output goes to %s.", job, OutputPath(job))
	if wakeOn != "" {
		text += " You will get one message when a line matches, or when it ends; to wait for that, end your turn."
	}
	return text
}

// Wake describes a background job's first match, or its end.
func Wake(job string, w sandbox.Wake) string {
	switch {
	case w.Err != nil:
		return lines("Its outcome is unknown: "+w.Err.Error(), "Its output so far is in "+OutputPath(job)+".")
	case w.Matched:
		return lines("This line matched, and the job may still be running: "+w.Line, "Its output so far:", Output(job, w.Result.Output))
	default:
		return lines("It ended without a match.", Command(job, w.Result))
	}
}

// Ending says in one line how a process ended.
func Ending(e sandbox.Exit) string {
	switch {
	case e.TimedOut:
		return "timed out, and was killed; give a longer timeout, or run it in the background"
	case e.Killed:
		return "stopped before it finished"
	case e.Signal != 0:
		return fmt.Sprintf("exit status %d (%v)", e.Status, e.Signal)
	default:
		return fmt.Sprintf("exit status %d", e.Status)
	}
}

// Output gives the head and tail of a command's output, and the path to more.
func Output(job string, o sandbox.Output) string {
	switch {
	case o.Omitted == 0:
		return o.Text()
	case o.File == "":
		return lines(o.Text(), "[The rest was not saved. "+o.SaveError+"]")
	default:
		return lines(o.Text(), fmt.Sprintf("[%d of its %d bytes are saved in %s.]", o.Saved, o.Total, OutputPath(job)))
	}
}

func lines(parts ...string) string {
	var b strings.Builder
	for _, part := range parts {
		if part != "" && b.Len() > 0 && !strings.HasSuffix(b.String(), "\n") {
			b.WriteByte('\n')
		}
		b.WriteString(part)
	}
	return b.String()
}

// Sandbox says what an agent's commands may do.
func Sandbox(c sandbox.Config) string {
	places := []string{"your working folder", "$TMPDIR", "the usual build caches"}
	if c.ReadOnly {
		places = places[1:]
	}
	text := "Commands may write only to: " + strings.Join(append(places, c.Writable...), ", ") + ". They cannot read credentials, and the user may not see what they write to /tmp."
	if c.NoNetwork {
		return text + " They have no network."
	}
	return text + " They have the network."
}
