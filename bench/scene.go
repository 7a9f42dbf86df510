package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/rig"
)

// scene is a scratch project and a server whose model can be changed.
type scene struct {
	*rig.Rig
	job     atomic.Pointer[job]
	clients []func() // each closes one
}

// usualFiles is the size of a project where its size is not the point.
const usualFiles = 100

// newScene makes a repository of so many small files.
func (b bench) newScene(files int) *scene {
	s := &scene{}
	s.play(answering)
	s.Rig = must(rig.New(b.bin, modeltest.Config{
		Lenient: true,
		Respond: func(req *modeltest.Request) modeltest.Reply { return s.job.Load().respond(req) },
	}))
	s.fill("src", files)
	check(s.Commit())
	syscall.Sync() // or write-back would run during the measures
	return s
}

// close leaves the files for the end of the benchmark.
func (s *scene) close() {
	defer s.Server.Close()
	s.endRuns()
}

// forget gives harness an empty state folder: no run and no snapshot.
func (s *scene) forget() {
	s.endRuns()
	s.State = must(os.MkdirTemp(s.Dir, "state"))
	s.Env = append(slices.Clip(s.Env), "HARNESS_HOME="+s.State)
	syscall.Sync()
}

func (s *scene) runs() []home.Run {
	return must(home.Project{Path: s.Project, Home: s.State}.Runs())
}

func (s *scene) closeLater(closeClient func()) { s.clients = append(s.clients, closeClient) }

// endRuns closes the clients first, since some keep an owner.
func (s *scene) endRuns() {
	for _, closeClient := range s.clients {
		closeClient()
	}
	s.clients = nil
	for _, run := range s.runs() {
		if run.Owned() {
			s.Run("stop", "--run", run.ID)
		}
	}
	s.awaitNoOwner()
}

func (s *scene) awaitNoOwner() {
	await("the owner's exit", func() bool { return !slices.ContainsFunc(s.runs(), home.Run.Owned) })
}

// fill writes files of about 2 KB under a folder, 50 to a subfolder.
func (s *scene) fill(folder string, files int) {
	for i := range files {
		check(s.Write(fileName(folder, i), strings.Repeat(fmt.Sprintf("This is a line of file number %d.\n", i), 60)))
	}
}

func fileName(folder string, i int) string { return fmt.Sprintf("%s/%04d/%05d.txt", folder, i/50, i) }

// cli times a command of harness, which must print a text.
func (s *scene) cli(prints string, args ...string) time.Duration {
	return timed(s.Command(s.Bin, args...), prints)
}
