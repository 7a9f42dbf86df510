package relocate

import (
	"path"
	"strings"
	"testing"
)

var mapping = Mapping{Project: "/home/u/p", Fork: "/state/forks/a"}

func TestOnlyWholePathsInTheProjectAreRewritten(t *testing.T) {
	for text, expected := range map[string]string{
		"/home/u/p":                             "/state/forks/a",
		"#!/home/u/p/.venv/bin/python\n":        "#!/state/forks/a/.venv/bin/python\n",
		"MAPPING = {'m': '/home/u/p/src/m'}":    "MAPPING = {'m': '/state/forks/a/src/m'}",
		"/home/u/p/bin:/usr/bin:/home/u/p":      "/state/forks/a/bin:/usr/bin:/state/forks/a",
		`"file:///home/u/p" -I/home/u/p/inc`:    `"file:///state/forks/a" -I/state/forks/a/inc`,
		"/home/u/p2 /home/u/p.old /home/u/p-é":  "",
		"/backup/home/u/p ${ROOT}/home/u/p":     "",
		"./home/u/p /very/long/prefix/home/u/p": "",
		"\x7fELF\x00/home/u/p/lib":              "",
	} {
		if expected == "" {
			expected = text
		}
		if actual := mapping.ToFork(text); actual != expected || (Mapping{}).ToFork(text) != text {
			t.Errorf("ToFork(%q) = %q, expected %q", text, actual, expected)
		}
	}
}

func TestLinksResolveInTheForkAsInTheProject(t *testing.T) {
	for target, expected := range map[string]string{
		"/home/u/p/data": "/state/forks/a/data", "../data": "/state/forks/a/data", "../../shared": "/home/u/shared",
		"/home/u/p/../q": "/home/u/q", "/home/u/p2": "/home/u/p2",
	} {
		actual := mapping.LinkToFork("sub/link", target)
		if !path.IsAbs(actual) {
			actual = path.Join(mapping.Fork, "sub", actual)
		}
		if path.Clean(actual) != expected {
			t.Errorf("a link to %q leads to %q, expected %q", target, actual, expected)
		}
	}
}

// FuzzRoundTrip checks that each rewrite is reversible, also if the project
// contains the fork.
func FuzzRoundTrip(f *testing.F) {
	for _, seed := range []string{"/home/u/p/home/u/p", "-I/home/u/p /home/u/p2 x/home/u/p", "../../x", "..", "/home/u/p/../p/x", "../.././././x"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, m := range []Mapping{mapping, {Project: "/home/u", Fork: "/home/u/.state/a"}} {
			if strings.Contains(text, m.Fork) || path.IsAbs(text) && strings.Contains(text, escapeMarker) {
				continue
			}
			if actual := m.ToProject(m.ToFork(text)); actual != text {
				t.Errorf("%+v turns the text %q into %q", m, text, actual)
			}
			if actual := m.LinkToProject(m.LinkToFork("sub/link", text)); actual != text {
				t.Errorf("%+v turns the link %q into %q", m, text, actual)
			}
		}
	})
}

func TestSourceFilesAreNeverRewrittenUnlessGenerated(t *testing.T) {
	for name, expected := range map[string]Class{
		"v/pyvenv.cfg": Always, "v/lib/site-packages/a.pth": Always, "v/lib/site-packages/__editable___m_finder.py": Always,
		".git/hooks/pre-commit": Always, "v/bin/activate": IfGenerated, "b/CMakeFiles/t.dir/flags.make": IfGenerated, "x/Makefile": IfGenerated,
		"models/weights.pth": Never, "src/main.py": Never, "v/lib/site-packages/m.py": Never, ".git/objects/info/alternates": Never,
	} {
		if actual := Classify(path.Dir(name), path.Base(name), 100); actual != expected {
			t.Errorf("Classify(%q) = %d, expected %d", name, actual, expected)
		}
	}
}
