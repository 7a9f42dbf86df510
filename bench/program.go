package main

import (
	"fmt"
	"os/exec"
	"path/filepath"

	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/peers"
)

// The programs' places in every list of them. Without peers there is only the first.
const (
	ours = iota
	claude
	codex
	pi
)

// program is an agent program, set up in a scene.
type program struct {
	peers.Launch
	place               int
	name, project, home string
	tool, field         string // its shell tool, and the argument that holds the command
}

func (p program) command(prompt string, flags ...string) *exec.Cmd {
	return p.Command(p.project, prompt, flags...)
}

func (p program) shell(command string) modeltest.Call {
	return modeltest.NewCall(p.tool, map[string]string{p.field: command})
}

func (s *scene) harness() program {
	return program{peers.Launch{Path: s.Bin, Args: []string{"run"}, Env: s.Env}, ours, "harness", s.Project, s.State, "bash", "command"}
}

// programs returns harness and the peers, each peer with a home of its own.
func (b bench) programs(s *scene) []program {
	all := []program{s.harness()}
	if b.peers == "" {
		return all
	}
	add := func(name, tool, field string, launch func(*modeltest.Server, string) (peers.Launch, error)) {
		home := filepath.Join(s.Dir, fmt.Sprint("peer", len(all)))
		all = append(all, program{must(launch(s.Server, home)), len(all), name, s.Project, home, tool, field})
	}
	add("Claude Code", "Bash", "command", b.peers.Claude)
	add("Codex", "exec_command", "cmd", b.peers.Codex)
	add("pi", "bash", "command", b.peers.Pi)
	return all
}

// alternate measures each program in turn, round after round.
func alternate[Q quantity](rounds int, programs []program, measure func(program) Q) (all sheet[Q]) {
	for range rounds {
		for _, p := range programs {
			check(named(p.name, func() { all.add(p.name, measure(p)) }))
		}
	}
	return all
}
