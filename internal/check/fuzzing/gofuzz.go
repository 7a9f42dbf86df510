package fuzzing

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"github.com/harness/harness/fuzz"
	"github.com/harness/harness/internal/check"
)

const (
	goFuzzRuns  = 10_000
	goFuzzLimit = 20 * time.Minute
)

func (s *session) goFuzzAll(ctx context.Context, targets []fuzz.Target) []tally {
	engine, err := check.Go(ctx, "tool", "-n", "go-fuzz")
	if err != nil {
		return []tally{{err: err}}
	}
	var tallies []tally
	for _, typed := range []bool{true, false} {
		var group []fuzz.Target
		for _, t := range targets {
			if t.Typed == typed && (typed || s.deep) {
				group = append(group, t)
			}
		}
		if len(group) == 0 {
			continue
		}
		archive, err := s.instrument(ctx, typed)
		if err != nil {
			return append(tallies, tally{err: err})
		}
		results := make([]tally, len(group))
		var running sync.WaitGroup
		for i, t := range group {
			running.Go(func() { results[i] = s.goFuzz(ctx, engine, archive, t) })
		}
		running.Wait()
		tallies = append(tallies, results...)
	}
	return tallies
}

// instrument builds a package for go-fuzz. That recompiles even the standard
// library, so the result is cached under the build ids of all that goes into it.
func (s *session) instrument(ctx context.Context, typed bool) (string, error) {
	pkg := check.Module + "/fuzz"
	if typed {
		pkg += "/typed"
	}
	ids, err := check.Go(ctx, "list", "-trimpath", "-export", "-deps", "-f", "{{.BuildID}}", pkg, "github.com/dvyukov/go-fuzz/go-fuzz-dep")
	cache, cacheErr := os.UserCacheDir()
	if err = errors.Join(err, cacheErr); err != nil {
		return "", err
	}
	archive := filepath.Join(cache, "harness-checker", fmt.Sprintf("go-fuzz-%.8x.zip", sha256.Sum256([]byte(ids))))
	if _, err := os.Stat(archive); err == nil {
		return archive, nil
	}
	if err := os.MkdirAll(filepath.Dir(archive), 0o700); err != nil {
		return "", err
	}
	staged := filepath.Join(s.scratch, filepath.Base(archive))
	if err := stageSource(ctx, pkg, staged); err != nil {
		return "", err
	}
	fresh := fmt.Sprintf("%s.%d", archive, os.Getpid())
	if _, err := check.Go(ctx, "-C", staged, "tool", "go-fuzz-build", "-preserve", "crypto/internal/fips140/bigmod", "-o", fresh, pkg); err != nil {
		return "", err
	}
	return archive, os.Rename(fresh, archive)
}

// goFuzz runs until it has done enough. It exits with 0 whatever it finds, so
// its folder of crashers is the verdict.
func (s *session) goFuzz(ctx context.Context, engine, archive string, t fuzz.Target) tally {
	work := filepath.Join(s.scratch, t.Name)
	seeds, err := t.Seeds()
	result := tally{target: t.Name, engine: "go-fuzz", seeds: len(seeds)}
	result.err = errors.Join(err, os.MkdirAll(filepath.Join(work, "corpus"), 0o700))
	for i, seed := range seeds {
		result.err = errors.Join(result.err, os.WriteFile(filepath.Join(work, "corpus", fmt.Sprint(i)), seed, 0o600))
	}
	if result.err == nil {
		result.runs, result.err = s.drive(ctx, engine, "-bin", archive, "-func", "Fuzz"+t.Name, "-workdir", work, "-procs", "1")
	}
	if crashers, _ := filepath.Glob(filepath.Join(work, "crashers", "*.output")); len(crashers) > 0 {
		output, _ := os.ReadFile(crashers[0])
		result.err = &check.Violation{Invariant: Agrees, Detail: fmt.Sprintf("%s, under go-fuzz: %.3000s", t.Name, output)}
	}
	return result
}

func (s *session) drive(ctx context.Context, engine string, args ...string) (runs int, err error) {
	enough := goFuzzRuns
	if s.deep {
		enough *= deepFactor
	}
	ctx, stop := context.WithTimeout(ctx, goFuzzLimit)
	defer stop()
	cmd := exec.CommandContext(ctx, engine, args...)
	cmd.Env = append(os.Environ(), "TMPDIR="+s.scratch)
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, 10*time.Second
	stderr, err := cmd.StderrPipe()
	if err = errors.Join(err, cmd.Start()); err != nil {
		return 0, err
	}
	last := ""
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		last = lines.Text()
		if runs = max(runs, executions(last)); runs >= enough {
			stop()
		}
	}
	if _ = cmd.Wait(); runs < enough {
		return runs, fmt.Errorf("go-fuzz ended after %d of %d executions: %s", runs, enough, last)
	}
	return runs, nil
}
