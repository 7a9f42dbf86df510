package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/harness/harness/internal/sandbox/confine"
)

func TestTmpDirIsShortStableAndRemovable(t *testing.T) {
	each(t, append(confined, kind{None, "root"}), func(s *scene) {
		s.Folder = filepath.Join(s.State, strings.Repeat("long", 30))
		s.TmpDir = filepath.Join(s.Folder, "tmp")
		h := s.start()
		tmpDir := s.ok(h, `mkdir "$TMPDIR/d"; echo kept >"$TMPDIR/d/f"; chmod 500 "$TMPDIR/d"; printf %s "$TMPDIR"`)
		if len(tmpDir) > maxTmpDirLength {
			s.Errorf("TMPDIR is %q, expected at most %d bytes", tmpDir, maxTmpDirLength)
		}
		must(s, h.Close(s.Context()))
		if link := tmpDirLinks(s.Folder)[0]; s.Level != Seatbelt && exists(link) {
			s.Errorf("%q remains after Close", link)
		}
		h = s.start()
		s.prints(h, `find "$TMPDIR" -type f; cat "$TMPDIR/d/f"`, tmpDir+"/d/f\nkept\n")
		must(s, h.Close(s.Context()))
		s.linkTmpDir() // as a killed helper leaves it
		must(s, RemoveTemporaryFiles(s.Folder))
		if entries, _ := os.ReadDir(s.Folder); slices.ContainsFunc(entries, os.DirEntry.IsDir) || exists(tmpDirLinks(s.Folder)[0]) {
			s.Errorf("RemoveTemporaryFiles left %v or the link, expected no directory", entries)
		}
	})
}

func TestDarwinTemporaryDirectoryIsGrantedUnderSeatbelt(t *testing.T) {
	for tmpDir, expected := range map[string]string{
		"/var/folders/ab/cd/T/": "/var/folders/ab/cd/T", "/private/var/folders/ab/cd/T": "/private/var/folders/ab/cd/T",
	} {
		if actual := (environ{"TMPDIR": tmpDir}).darwinUserDirectory("T"); actual != expected {
			t.Errorf("TMPDIR=%q gives %q, expected %q", tmpDir, actual, expected)
		}
	}
	for _, path := range []string{"", "/", "/Users/u/T", "/var/folders/ab/../T", "/var/folders/ab/cd/T/sub"} {
		if actual := parseDarwinTemporaryDirectory(path); actual != "" {
			t.Errorf("%q was accepted as %q", path, actual)
		}
	}
	if actual := topLevelEntries("/T", []string{"/T/a/b", "/T/a/c", "/Tx", "/T", "/T/z"}); !slices.Equal(actual, []string{"/T/a", "/T/z"}) {
		t.Errorf("topLevelEntries = %q", actual)
	}
}

func TestJavaUsesTmpDirWhereTmpIsReadOnly(t *testing.T) {
	c, env := Config{Level: Landlock, TmpDir: "/t"}, environ{"JAVA_TOOL_OPTIONS": "-Xmx1g"}
	if variables, _ := c.prepareTemporaryPaths(env, confine.Plan{}); variables["JAVA_TOOL_OPTIONS"] != `-Xmx1g -Djava.io.tmpdir="/t"` {
		t.Errorf("with a read-only /tmp, the variables are %q", variables)
	}
	if variables, _ := c.prepareTemporaryPaths(env, confine.Plan{Rules: rulesFor(confine.Write, "/tmp")}); len(variables) != 1 {
		t.Errorf("with a writable /tmp, the variables are %q", variables)
	}
}
