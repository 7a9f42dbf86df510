package core_test

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/harness/harness/core"
)

// phrase joins the words that are not empty.
func phrase(words ...string) string {
	return strings.Join(slices.DeleteFunc(words, func(w string) bool { return w == "" }), " ")
}

func when(holds bool, word string) string {
	if holds {
		return word
	}
	return ""
}

// describe words an effect as scripts do, or returns "" if they leave it out.
func describe(e core.Effect) string {
	kind, agent := string(e.Kind), string(e.Op.Agent)
	switch e.Kind {
	case core.DoShow, core.DoRelease, core.DoUnmark:
		return ""
	case core.DoReply:
		id, _, _ := strings.Cut(path.Base(string(e.Reply.ID)), "#")
		return phrase(id, string(e.Reply.Code), sightings(e.Reply.Seen, false)) + when(e.Reply.Text != "", ": "+e.Reply.Text)
	case core.DoPublish:
		return phrase(agent, "gets", rows(e.Publication))
	case core.DoAsk:
		if q := e.Question; q.Summary {
			return phrase("summarise", agent, when(len(q.Children) > 0, fmt.Sprint("children=", len(q.Children))),
				when(len(q.Unread) > 0, fmt.Sprint("unread=", len(q.Unread))))
		}
	case core.DoRun:
		return phrase(kind, agent, e.Errand.Call.Tool)
	case core.DoHook:
		return phrase(kind, agent, string(e.Hook.Point))
	case core.DoFork:
		return fmt.Sprint("fork ", e.Forking.Children, " of cut ", e.Forking.Cut)
	case core.DoTransfer:
		return phrase(kind, agent, string(e.Moving.Transfer.Order.Op), string(e.Moving.Transfer.Child))
	case core.DoTimer:
		return when(e.After > 0, phrase(kind, agent, fmt.Sprint(e.After)))
	default:
	}
	return phrase(kind, agent)
}

func rows(p *core.Publication) string {
	var words []string
	for _, c := range p.Calls {
		o := c.Outcome
		if o.Wait.Seen != nil {
			words = append(words, "wait("+phrase(sightings(o.Wait.Seen, true), when(o.Text != "", "early"))+")")
		} else {
			words = append(words, c.Tool+":"+string(o.Kind)+when(o.Text != "" && o.Kind != core.NotRun, "("+o.Text+")"))
		}
	}
	words = append(words, when(p.Batch.Omit != "", "omit:"+p.Batch.Omit), when(p.Batch.Rebooted, "rebooted"))
	for _, in := range p.Inputs {
		words = append(words, when(in.Reset, "boundary"), input(in)+when(p.Batch.Nonce != "" && in.N == p.Witness, "+witness"))
	}
	return phrase(append(words, when(p.Batch.Reset, "boundary"))...)
}

func input(in core.Input) string {
	switch {
	case in.Source == core.Report:
		return fmt.Sprint(in.From, ":", in.Result.Outcome)
	case in.Source == core.Wake && in.Body == core.Ref{}:
		return "lost:" + in.Name
	case in.Source == core.Wake || in.Source == core.Notice:
		return fmt.Sprint(in.Source, ":", in.Name)
	case in.From != "":
		return string(in.Source)
	default:
		return cmp.Or(in.Name, string(in.Source))
	}
}

func sightings(seen []core.Sighting, byAgent bool) string {
	var words []string
	for _, one := range seen {
		for _, c := range one.Results {
			words = append(words, fmt.Sprint(one.Agent, ":", c.Result.Outcome, when(byAgent && !c.Inline, "@path")))
		}
		words = append(words, when(len(one.Results) == 0, fmt.Sprint(one.Agent, ":", one.State)))
	}
	return phrase(words...)
}

func status(s *core.State, id core.AgentID) string {
	a := s.Agent(id)
	if a == nil {
		return "absent"
	}
	v := s.View(a)
	return phrase(string(v.State), string(v.Cause), when(v.Settled, "settled"), when(v.Stop.Phase == core.Stopping, "stopping"),
		when(v.Stop.Retained && a.Fate == "", "retained"), when(v.Inputs > v.Delivered, fmt.Sprint("undelivered=", v.Inputs-v.Delivered)),
		when(v.Last.Outcome == core.TurnFailed, "failed: "+v.Last.Error))
}
