package filetool_test

import (
	"strings"
	"testing"

	"github.com/harness/harness/internal/redact"
	"github.com/harness/harness/internal/tool/filetool"
)

const (
	apiKey = "Zq8vT3kLm9Xw2Rb7Yc4n"
	dotenv = "\uFEFFAPI_KEY=" + apiKey + "\r\nDB_PASSWORD='postgres'\r\nPORT=3000\r\n"
)

func newAgentWithSecrets(t *testing.T, files map[string]string) *agent {
	a := newAgent(t, files)
	a.put(".env", dotenv)
	a.secrets = a.secrets.With(redact.ParseDotenv(dotenv)...)
	return a
}

func TestADotenvFileIsEditedThroughItsPlaceholders(t *testing.T) {
	a := newAgentWithSecrets(t, nil)
	a.says(read(".env"), "     1\tAPI_KEY=[redacted:API_KEY]\n     2\tDB_PASSWORD='[redacted:DB_PASSWORD]'\n     3\tPORT=3000\n")
	a.ok(write(".env", "PORT=4000\nexport DB_PASSWORD=[redacted:DB_PASSWORD]\nAPI_KEY=[redacted:API_KEY]\n"))
	a.holds(".env", "\uFEFFPORT=4000\r\nexport DB_PASSWORD=postgres\r\nAPI_KEY="+apiKey+"\r\n")
	a.ok(edit(".env", "API_KEY=[redacted:API_KEY]\n", "API_KEY=\"[redacted:API_KEY]\"\nDEBUG=1\n"))
	a.ok(edit(".env", "API_KEY", "SERVICE_KEY")) // the name inside the placeholder is not a second match
	a.ok(edit(".env", "[redacted:DB_PASSWORD]", "rotated"))
	a.holds(".env", "\uFEFFPORT=4000\r\nexport DB_PASSWORD=rotated\r\nSERVICE_KEY=\""+apiKey+"\"\r\nDEBUG=1\r\n")
}

func TestAPlaceholderIsNeverStoredAsAValue(t *testing.T) {
	a := newAgentWithSecrets(t, nil)
	a.ok(read(".env"))
	a.refused(write(".env", "API_KEY=[redacted:API_KEY#2]\n"), "cannot be restored")
	a.refused(edit(".env", "[redacted:API_KEY]", "[redacted:OTHER]"), "cannot be restored")
	a.refused(edit(".env", "=[redacted:API", "=x"), "inside a placeholder")
	a.refused(write(".env.test", "API_KEY=[redacted:API_KEY]\n"), "cannot be restored")
	a.holds(".env", dotenv)

	a.says(write("notes.md", "[redacted:API_KEY]"), "Created notes.md (18 bytes). [redacted:API_KEY] was stored as that literal text, not as the secret's value.")
	a.holds("notes.md", "[redacted:API_KEY]")
}

func TestNoResultShowsPartOfASecret(t *testing.T) {
	a := newAgentWithSecrets(t, map[string]string{
		"truncated":     strings.Repeat("x", filetool.MaxLineBytes-10) + apiKey + "\n",
		"repeated":      strings.Repeat("x", 290) + apiKey + " twice twice\n",
		"dense":         strings.Repeat(apiKey, 4000) + "\n",
		"sub/AGENTS.md": strings.Repeat("x", filetool.MaxInstructionBytes-10) + apiKey,
	})
	for _, request := range []filetool.Request{
		read("truncated"), read("dense"), cat(".env"), ls("sub"), edit("repeated", "twice", "y"), edit(".env", "PORT=3001", "y"), edit(".env", "API_KEY=Zq", "y"),
	} {
		if text := a.do(request).Text; strings.Contains(text, apiKey[:4]) || strings.Contains(text, "postgres") {
			t.Errorf("%s %s showed a secret: %q", request.Op, request.Path, text[max(0, len(text)-400):])
		}
	}
	a.refused(edit(".env", "API_KEY=Z", "y"), "not in the file") // a match would confirm a guess
}
