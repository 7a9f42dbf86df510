package sim

import (
	"fmt"
	"strings"

	"github.com/harness/harness/core"
)

// Describe says what an action is, in words that no other action of this world shares.
func (w *World) Describe(a Action) string {
	keeping := fmt.Sprintf("; the disk keeps %d of %d unsynced records", a.index, len(w.unsynced))
	switch a.verb {
	case actSync:
		return "the sync ends"
	case actSend:
		return fmt.Sprintf("client %d sends: %s", a.index+1, describeRequest(w.request(a.index)))
	case actStartProcess:
		return w.flights[a.index].describe() + " starts its process"
	case actHappen, actFailEffect:
		return w.flights[a.index].describe() + " " + a.how.describe()
	case actReport:
		return "the owner hears that " + w.flights[a.index].describe() + " is over"
	case actWake:
		return fmt.Sprintf("a background job of %s wakes it", w.places[a.index].agent)
	case actRestart:
		return "the halted owner exits, and a new one opens the run"
	case actFencedFails:
		return "the fenced owner's sync fails"
	case actStart:
		return "the owner is told to work"
	case actLeave:
		return fmt.Sprintf("client %d gives up its wait", a.index+1)
	case actFailSync:
		return "the sync fails" + keeping
	case actCrash:
		return "the owner crashes and a new one opens the run" + keeping
	case actTakeOver:
		return "a second owner opens the run beside the first" + keeping
	case actSendFenced:
		return fmt.Sprintf("client %d sends the fenced owner: %s", a.index+1, describeRequest(w.request(a.index)))
	default:
		return "stale, duplicate and illegal events arrive"
	}
}

func (f flight) describe() string {
	if f.effect.Op.Agent == "" {
		return "the run's time limit"
	}
	return fmt.Sprintf("the %s of %s", f.name(), f.effect.Op.Agent)
}

func (e ending) describe() string {
	switch e {
	case well, broke, withdrawn, blocks, doubts, cancelled:
		return string(e)
	default:
		return "fails: " + string(e)
	}
}

func describeRequest(ev core.Event) string {
	switch ev := ev.(type) {
	case core.Send:
		return fmt.Sprintf("%s message %s to %s", ev.Origin, ev.Name, ev.Agent)
	case core.Spawn:
		return fmt.Sprintf("spawn %s", ev.Parent.Child(ev.Brief.Name))
	case core.Control:
		return strings.TrimSpace(fmt.Sprintf("%s %s %s", ev.Verb, ev.Agent, ev.Scope))
	case core.Await:
		return fmt.Sprintf("wait for %v (any: %t)", ev.Agents, ev.Any)
	case core.Move:
		return fmt.Sprintf("%s %s", ev.Order.Op, ev.Agent)
	case core.Tidy:
		return fmt.Sprintf("%s %s", ev.Chore.Kind, ev.Agent)
	case core.Verdict:
		return fmt.Sprintf("allow approval %d: %t", ev.Approval, ev.Allow)
	case core.Adopt:
		return fmt.Sprintf("replace the history of %s", ev.Agent)
	default:
		return "new limits"
	}
}

// Narrator returns an observer that tells, a line at a time, what follows from each action.
func Narrator(say func(line string)) Observer {
	return Observer{
		Durable: func(r core.Record) { say("durable: " + describeRecord(r)) },
		Returned: func(client int, r core.Reply) {
			say(strings.TrimSpace(fmt.Sprintf("client %d is told: %s %s", client+1, r.Code, r.Text)))
		},
		Released: func(e core.Effect) {
			if e.Kind == core.DoKill || e.Op.N != 0 {
				say("released: " + flight{effect: &e}.describe())
			}
		},
	}
}

func describeRecord(r core.Record) string {
	words := []string{
		string(r.Kind), string(r.Agent), string(r.Verb), string(r.Input.Origin), string(r.Input.Source), string(r.Hook.Point),
		string(r.Outcome.Kind), string(r.Result.Outcome), string(r.Pause.Cause), string(r.Transfer.Order.Op), string(r.Transfer.Child),
	}
	if r.Batch.Opens {
		words = append(words, "(opens a turn)")
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}
