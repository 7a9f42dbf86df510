package command

import (
	"github.com/spf13/cobra"

	"github.com/harness/harness/internal/check/userdata"
)

func newUserdataKind() kind {
	config := &userdata.Config{}
	return kind{
		name: "userdata", short: "Execute random histories of a user and two runs, and account for every line that they wrote",
		run: config.Run, invariants: userdata.Invariants(), takesBin: true,
		addFlags: func(cmd *cobra.Command) {
			flags := cmd.Flags()
			flags.Lookup("only").Usage = "replay these `histories`, as a failure prints them"
			flags.IntVar(&config.HistoryCount, "histories", 0, "execute this `number` of histories (default 300, or 5000 with --deep); with --only, repeat each so often")
			flags.Uint64Var(&config.FirstSeed, "seed", 0, "the `seed` of the first history; the others count up from it")
			flags.IntVar(&config.Parallelism, "parallel", 0, "execute this `number` of histories at once (default two for each core)")
			flags.DurationVar(&config.Timeout, "timeout", 0, "a command that takes this `duration` has hung (default 90s)")
			flags.StringVar(&config.ForkKind, "fork", "", "use only this `kind` of fork, overlay or copy (default both)")
			flags.BoolVar(&config.KeepGoing, "keep-going", false, "continue after a violation, and report one history for each kind")
			flags.BoolVar(&config.NoShrink, "no-shrink", false, "report a failing history without shrinking it")
			flags.StringSliceVar(&config.ExpectedKinds, "expect", nil, "for a faulty binary: pass only if violations of all these `kinds`, or kinds that start so, are found")
		},
	}
}
