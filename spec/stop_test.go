package spec

import "testing"

// Each case is a journal of the root alone, after which a turn begins with all pending input.
func TestTheStopTable(t *testing.T) {
	var (
		manual    = Arrival{Input{Kind: Message, Manual: true}}
		auto      = Arrival{Input{Kind: Message}}
		autoReset = Arrival{Input{Kind: Message, Reset: true}}
		stop      = Halt{Verb: "stop", Nonce: "first", Generation: 1}
		interrupt = Halt{Verb: "interrupt", Nonce: "first", Generation: 1}
		again     = Halt{Verb: "stop", Nonce: "second", Generation: 2}
		drained   = Rest{}
	)
	for name, c := range map[string]struct {
		journal []Fact
		witness string
		want    Invariant
	}{
		"no Stop":                   {[]Fact{auto}, "", ""},
		"input before the Stop":     {[]Fact{manual, stop, drained}, "first", StopTable},
		"manual while stopping":     {[]Fact{stop, manual, drained}, "first", ""},
		"before the drain":          {[]Fact{stop, manual}, "first", StopTable},
		"auto after settlement":     {[]Fact{stop, drained, auto}, "first", ""},
		"deferred auto":             {[]Fact{stop, auto, drained}, "first", ""},
		"deferred, then a Stop":     {[]Fact{stop, auto, again, drained}, "second", StopTable},
		"auto reset":                {[]Fact{stop, drained, autoReset}, "first", StopTable},
		"auto, retained":            {[]Fact{interrupt, drained, auto}, "first", StopTable},
		"retained through a second": {[]Fact{interrupt, again, drained, auto}, "second", StopTable},
		"manual, retained":          {[]Fact{interrupt, drained, manual}, "first", ""},
		"no witness":                {[]Fact{stop, drained, manual}, "", OneWitness},
		"an older Stop's witness":   {[]Fact{stop, again, drained, manual}, "first", OneWitness},
	} {
		var run Run
		var found Findings
		run.Judge(Entry{Epoch: 1, Fact: Takeover{}}, &found)
		for _, fact := range append(c.journal, Publication{First: 2, Last: 3, Through: 9, Opens: true, Witness: c.witness}) {
			run.Judge(Entry{Epoch: 1, Agent: Root, Fact: fact}, &found)
		}
		var got Invariant
		if len(found.Breaches) > 0 {
			got = found.Breaches[0].Invariant
		}
		if got != c.want {
			t.Errorf("%s: broke %v, want %q", name, found.Breaches, c.want)
		}
	}
}
