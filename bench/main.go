// Command bench measures harness beside Claude Code, Codex, pi, git and
// stream-json, and prints a Markdown table. docs/benchmarks.md has the methods.
//
//	go run ./bench [-only NAME,...] [-rounds N] [-peers=false] [-bin PATH]
//
// It needs Linux. It exits 1 if a program did not do its work; a missed target
// only shows in the table.
package main

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/harness/harness/internal/modeltest/peers"
	"github.com/harness/harness/internal/modeltest/rig"
)

// group is a set of measures that can run alone.
type group struct {
	name   string
	rounds int // unless -rounds says otherwise
	run    func(bench)
}

var groups = []group{
	{"start", 9, measureStart},
	{"step", 5, measureStep},
	{"memory", 3, measureMemory},
	{"long", 3, measureLongRun},
	{"fanout", 3, measureFanOut},
	{"resume", 5, measureResume},
	{"crowd", 3, measureCrowd},
	{"stop", 5, measureStop},
	{"forks", 3, measureForks},
	{"scan", 5, measureScan},
	{"sizes/context", 3, trial{"200,000 tokens", 200_000, tryContext}.measure},
	{"sizes/messages", 1, trial{"10,000 messages", 10_000, tryMessages}.measure},
	{"sizes/controls", 1, trial{"100 children", 100, tryControls}.measure},
	{"sizes/file", 1, trial{"100 MB file", 100_000_000, tryLargeFile}.measure},
	{"sizes/edit", 1, trial{"30 MB file", 30_000_000, tryEditableFile}.measure},
	{"sizes/merge", 1, trial{"5,000 changed files", 5000, tryManyFiles}.measure},
	{"sizes/idle", 1, measureIdle},
}

const streamJSON = "stream-json"

var packages = []string{peers.ClaudePackage, peers.CodexPackage, peers.PiPackage, streamJSON}

// bench is what every group is given.
type bench struct {
	bin    string
	rounds int
	peers  peers.Folder // empty if they are left out
}

func main() {
	var names []string
	for _, g := range groups {
		names = append(names, g.name)
	}
	only := flag.String("only", strings.Join(names, ","), "the groups to run; sizes means every sizes/NAME")
	rounds := flag.Int("rounds", 0, "how many times each measure is taken (default: each group's own number)")
	withPeers := flag.Bool("peers", true, "measure the peers too")
	installed := flag.String("installed", "", "a folder whose node_modules holds the peers (default: install the latest from npm)")
	bin := flag.String("bin", "", "the harness to measure (default: one built from this checkout)")
	flag.Parse()
	if flag.NArg() > 0 || *rounds < 0 {
		flag.Usage()
		os.Exit(2)
	}
	var chosen []group
	for name := range strings.SplitSeq(*only, ",") {
		found := slices.DeleteFunc(slices.Clone(groups), func(g group) bool { return !strings.HasPrefix(g.name+"/", name+"/") })
		if len(found) == 0 {
			fmt.Fprintf(os.Stderr, "bench: no group is named %q; there are %s\n", name, strings.Join(names, ", "))
			os.Exit(2)
		}
		chosen = append(chosen, found...)
	}
	err := attempt(func() {
		require(runtime.GOOS == "linux", "the measures need Linux")
		b := bench{bin: *bin, rounds: *rounds}
		if *withPeers {
			b.peers = installAndIsolate(*installed)
		}
		b.run(chosen)
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// installAndIsolate fetches all that is needed, and then leaves the network.
// That starts this program again, which -installed keeps from fetching twice.
func installAndIsolate(installed string) peers.Folder {
	if installed == "" {
		installed = string(must(peers.InstallLatest(packages...)))
		timed(exec.Command("go", "list", "-deps", "github.com/harness/harness/cmd/harness"))
		os.Args = append(os.Args, "-installed", installed)
	}
	check(peers.Isolate())
	return peers.Folder(must(filepath.Abs(installed)))
}

// run removes no scratch file until the end, since some filesystems are slow to
// make files for a while after many were removed.
func (b bench) run(chosen []group) {
	dir := must(os.MkdirTemp("", "bench"))
	defer func() { check(rig.Remove(dir)) }()
	check(os.Setenv("TMPDIR", dir))
	rig.Hang = patience
	if b.bin == "" {
		check(os.Setenv("CGO_ENABLED", "0")) // as a release is built
		b.bin = must(rig.Build(dir))
	}
	b.bin = must(filepath.Abs(b.bin))
	fmt.Printf("%s.\n\n%s\n", b.describe(), tableHead)
	var failed []string
	for _, g := range chosen {
		if !b.runGroup(g) {
			failed = append(failed, g.name)
		}
	}
	require(failed == nil, "these groups failed: %s", strings.Join(failed, ", "))
}

// describe names the machine and the peers' versions.
func (b bench) describe() string {
	_, rest, _ := strings.Cut(readProc("/proc/cpuinfo"), "model name\t: ")
	cpu, _, _ := strings.Cut(rest, "\n")
	parts := []string{fmt.Sprint(runtime.NumCPU(), " cores, ", cpu), "Linux " + strings.TrimSpace(readProc("/proc/sys/kernel/osrelease"))}
	if b.peers != "" {
		for _, name := range packages {
			parts = append(parts, fmt.Sprintf("`%s` %s", name, must(b.peers.Version(name))))
		}
	}
	return strings.Join(parts, "; ")
}

// runGroup prints a group's rows. One that fails does not keep the others from running.
func (b bench) runGroup(g group) (ok bool) {
	if b.rounds == 0 {
		b.rounds = g.rounds
	}
	began := time.Now()
	if err := named(g.name, func() { g.run(b) }); err != nil {
		show(row{measure: g.name, verdict: "**failed**"})
		fmt.Fprintln(os.Stderr, err)
		return false
	}
	fmt.Fprintf(os.Stderr, "%s took %v, rounds: %d\n", g.name, time.Since(began).Round(time.Second), b.rounds)
	return true
}
