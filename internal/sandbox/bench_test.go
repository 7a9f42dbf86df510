package sandbox

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// benchmarkEachKind runs measure for the root of a git repository and for a
// child, at each level, with the caches of Go and npm in the home directory.
func benchmarkEachKind(b *testing.B, measure func(*testing.B, Config)) {
	for _, k := range confined {
		if !available()[k.level][k.fork == "overlay"] || k == (kind{Namespaces, "copy"}) {
			continue
		}
		b.Run(string(k.level)+"-"+k.fork, func(b *testing.B) {
			top := b.TempDir()
			create := func(name string) string {
				must(b, os.MkdirAll(filepath.Join(top, name), 0o700))
				return filepath.Join(top, name)
			}
			c := Config{
				Level: k.level, Root: k.fork == "root", Project: create("project"), State: create("state"), Folder: create("state/helper"),
				Environ: []string{"HOME=" + create("home"), "PATH=/usr/bin:/bin"},
			}
			create("home/.cache/go-build")
			create("home/.npm/_cacache")
			must(b, exec.Command("git", "init", "-q", c.Project).Run())
			switch c.TmpDir = create("state/helper/tmp"); k.fork {
			case "overlay":
				c.Overlay = &Overlay{Lower: []string{create("state/lower")}, Upper: create("state/upper"), Work: create("state/work")}
			case "copy":
				c.Dir = create("state/fork")
			}
			measure(b, c)
		})
	}
}

func BenchmarkProbe(b *testing.B) {
	state := b.TempDir()
	for b.Loop() {
		_, err := Probe(b.Context(), state)
		must(b, err)
	}
}

// BenchmarkFirstCommand measures the start of a new agent's helper, up to the
// result of its first command.
func BenchmarkFirstCommand(b *testing.B) {
	benchmarkEachKind(b, func(b *testing.B, c Config) {
		for b.Loop() {
			h, err := Start(b.Context(), c)
			must(b, err)
			_, err = h.Run(b.Context(), Command{Script: "true"})
			must(b, err)
			b.StopTimer()
			must(b, h.Close(b.Context()))
			must(b, os.RemoveAll(c.Folder))
			b.StartTimer()
		}
	})
}

func BenchmarkStartAndClose(b *testing.B) {
	benchmarkEachKind(b, func(b *testing.B, c Config) {
		for b.Loop() {
			h, err := Start(b.Context(), c)
			must(b, err)
			must(b, h.Close(b.Context()))
		}
	})
}

func BenchmarkRunTrue(b *testing.B) {
	benchmarkEachKind(b, func(b *testing.B, c Config) {
		h, err := Start(b.Context(), c)
		must(b, err)
		for b.Loop() {
			_, err := h.Run(b.Context(), Command{Script: "true"})
			must(b, err)
		}
		must(b, h.Close(b.Context()))
	})
}

func BenchmarkBareBashTrue(b *testing.B) {
	for b.Loop() {
		cmd := exec.Command("bash", "-c", "true")
		cmd.Env = []string{"HOME=/", "PATH=/usr/bin:/bin"}
		_, err := cmd.CombinedOutput()
		must(b, err)
	}
}
