package volume

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestParseControlTakesAWordAsTyped(t *testing.T) {
	for _, want := range []Control{ControlPause, ControlResume, ControlStop, ControlInterrupt, ControlCancel, ControlArchive} {
		word := string(want)
		for _, file := range []string{word, string(FormatControl(want)), "\uFEFF\r\n \t" + strings.ToUpper(word) + " \r\n\r\n"} {
			if got, err := ParseControl([]byte(file)); got != want || err != nil {
				t.Errorf("%q gave %q, %v", file, got, err)
			}
		}
	}
	for file, want := range map[string]string{
		"pause\nstop": `"pause\nstop" is not a control`, "halt\x1b": `"halt\x1b" is not a control; write one of pause,`,
		"stop" + strings.Repeat(" ", MaxControlBytes): "larger than 256 bytes",
	} {
		if _, err := ParseControl([]byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q gave %v, want %q", file, err, want)
		}
	}
}

func TestEveryParserNamesWhatIsNotText(t *testing.T) {
	for file, want := range map[string]string{
		"":                                  ErrEmpty.Error(),
		"\uFEFF \r\n":                       ErrEmpty.Error(),
		"\xFF\xFEs\x00":                     "the file is UTF-16",
		"\xFE\xFF\x00s":                     "the file is UTF-16",
		"s\x00t\x00":                        "NUL bytes",
		"ok\r\ncaf\xE9":                     "line 2 is not valid UTF-8",
		strings.Repeat("x", MaxFileBytes+1): "larger than",
	} {
		_, control := ParseControl([]byte(file))
		_, message := ParseMessage([]byte(file))
		_, request := ParseRequest([]byte(file))
		for _, err := range []error{control, message, request} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%.20q gave %v, want %q", file, err, want)
			}
		}
	}
}

func TestParseMessageIsTheSameHoweverItWasSaved(t *testing.T) {
	const want = "  indented\n\n---\nmodel: not a setting"
	for _, file := range []string{want, string(FormatMessage(want)), "\uFEFF\r\n" + strings.ReplaceAll(want, "\n", "\r\n") + "\r\n\r\n"} {
		if got, err := ParseMessage([]byte(file)); got != want || err != nil {
			t.Errorf("%q gave %q, %v", file, got, err)
		}
	}
}

func TestTheLongestTextRoundTripsAndNoLonger(t *testing.T) {
	for _, size := range []int{MaxTextBytes, MaxTextBytes + 1} {
		text := strings.Repeat("x", size)
		_, message := ParseMessage(FormatMessage(text))
		_, request := ParseRequest(FormatRequest(Request{Task: text, Model: "a/b"}))
		if fits := size == MaxTextBytes; (message == nil) != fits || (request == nil) != fits {
			t.Errorf("%d bytes gave %v and %v", size, message, request)
		}
	}
}

func TestParseMessageName(t *testing.T) {
	for _, id := range []string{"1", "a.md", "my note, é", "2027-01-05T10:00:00+01:00"} {
		if got, err := ParseMessageName(FormatMessageName(id)); got != id || err != nil {
			t.Errorf("%q gave %q, %v", id, got, err)
		}
	}
	for name, scratch := range map[string]bool{
		".a.md.swp": true, ".md": true, "a.md~": true, "a.md.tmp": true,
		"": false, "a.txt": false, "a\n.md": false, "\xE9.md": false, "a/b.md": false, strings.Repeat("x", 129) + ".md": false,
	} {
		if _, err := ParseMessageName(name); err == nil || errors.Is(err, ErrScratch) != scratch {
			t.Errorf("%q gave %v", name, err)
		}
	}
}

func TestParseRequestTakesFrontMatterAsPeopleTypeIt(t *testing.T) {
	want := Request{Task: "Fix it.\n\n---\nThen test.", Grants: []string{"read", "bash"}, Model: "chat/q:7b"}
	for _, head := range []string{
		"grants: [read, bash]\nmodel: chat/q:7b",
		"model: \"chat/q:7b\" # cheap\n\ngrants: [\"read\",'bash',]",
		"# settings\nGrants: read, bash, read\nMODEL:chat/q:7b",
		"grants:\n  - read # to look\n  - bash\nmodel: 'chat/q:7b'",
		"grants:\n- read\n\n- bash\nmodel:\n  chat/q:7b",
		"grants: [\n\tread,\n\tbash\n]\nmodel : chat/q:7b  ",
		"grants = read bash\nmodel = chat/q:7b",
	} {
		file := "---\n" + head + "\n---\n" + want.Task
		for _, saved := range []string{file, "\uFEFF\r\n" + strings.ReplaceAll(file+"\n\n", "\n", "\r\n")} {
			got, err := ParseRequest([]byte(saved))
			if diff := cmp.Diff(want, got); diff != "" || err != nil {
				t.Errorf("%q: %v\n%s", saved, err, diff)
			}
		}
	}
}

func TestParseRequestTellsARuleFromFrontMatter(t *testing.T) {
	for _, task := range []string{"grants: [read]", "---", "---\nFix it.", "---\n# Title\n---\nFix it.", "---\nFix it.\n---\nNow.", "---\nGoal: fix it"} {
		if got, err := ParseRequest([]byte(task)); !cmp.Equal(got, Request{Task: task}) || err != nil {
			t.Errorf("%q gave %+v, %v", task, got, err)
		}
	}
	if got, err := ParseRequest([]byte("--- \ngrants: null\nmodel:\n...\n\nx")); !cmp.Equal(got, Request{Task: "x"}) || err != nil {
		t.Errorf("empty settings gave %+v, %v", got, err)
	}
}

func TestParseRequestRefusesWhatItWouldHaveToGuess(t *testing.T) {
	for file, want := range map[string]string{
		"---\ngrant: [read]\n---\nx":         `"grant" is not a setting`,
		"---\ngrants: [read]\nx":             "never closed",
		"---\ngrants: [read]\n---\n":         "there is no task",
		"---\ngrants:\n---\nx":               "write [] for none",
		"---\ngrants: [read\n---\nx":         "must end with ]",
		"---\ngrants: read; bash\n---\nx":    `"read;" is not the name of a tool`,
		"---\nmodel: a\nmodel: b\n---\nx":    "model is given twice",
		"---\nmodel: [a]\n---\nx":            "one name on one line",
		"---\nmodel: \"a\n---\nx":            "one name on one line",
		"---\nmodel: a\ngrants read\n---\nx": "one name on one line",
		"---\nmodel: \"a\\n\"\n---\nx":       "printable",
		"---\nsome words\ngrants: a\n---\nx": "not of the form key: value",
	} {
		if _, err := ParseRequest([]byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", file, err, want)
		}
	}
}

func TestRequestsRoundTrip(t *testing.T) {
	for _, task := range []string{"x", "  x", "---", " ---\nmodel: a\n---\nx", "---\ngrants: []\n---\nx", "---\n---\nx"} {
		for _, grants := range [][]string{nil, {}, {"null"}, {"-a", "mcp__b.c"}} {
			for _, model := range []string{"", "a/b", "null", "-", `script/my "it's" #1: é.json`} {
				want := Request{Task: task, Grants: grants, Model: model}
				got, err := ParseRequest(FormatRequest(want))
				if diff := cmp.Diff(want, got); diff != "" || err != nil {
					t.Errorf("%q: %v\n%s", FormatRequest(want), err, diff)
				}
			}
		}
	}
}

func FuzzParsedTextSurvivesFormatting(f *testing.F) {
	for _, seed := range []string{"x", "\n\uFEFF x\r", "---\n---\n---\n", "---\ngrants:\n- a\nmodel: 'b''c'\n---\n\uFEFF---\nx"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if want, err := ParseMessage(data); err == nil {
			if got, err := ParseMessage(FormatMessage(want)); got != want {
				t.Errorf("message %q became %q, %v", want, got, err)
			}
		}
		if want, err := ParseRequest(data); err == nil {
			if got, err := ParseRequest(FormatRequest(want)); !cmp.Equal(want, got) {
				t.Errorf("request %#v became %#v, %v", want, got, err)
			}
		}
	})
}
