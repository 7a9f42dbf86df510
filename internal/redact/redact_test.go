package redact_test

import (
	"encoding/base64"
	"encoding/json/v2"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/harness/harness/internal/redact"
)

const token = "Zq8vT3kLm9Xw2Rb7Yc4n"

func parseSet(dotenv string) *redact.Set {
	return (*redact.Set)(nil).With(redact.ParseDotenv(dotenv)...)
}

func TestDotenvFilesAreRedactedAsPeopleWriteThem(t *testing.T) {
	// In each file, <...> marks the text that is expected to be replaced.
	for _, marked := range []string{
		"API_KEY=<" + token + ">",
		"\uFEFFexport API_KEY = \"<" + token + ">\" # comment\r\nPORT=3000\r\n",
		"  DB_PASSWORD='<it is a $ecret>'\rDB_USER=postgres\r",
		"db.password: <hunter2>",
		"jwtSecret=`<a\"b'c>`",
		`PASSWORD="<a\"b\\c>"`,
		"PASSWORD=<a#b> # comment",
		"# OLD_TOKEN=<" + token + ">\n# Token: ask the platform team for one",
		"SECRET=\"<unclosed>\nOTHER_SECRET=<" + token + ">",
		"SECRET=\"<unbalanced>\nPORT=3000\nOTHER_SECRET=\"<" + token + ">\"",
		"PASSWORD=${FROM_CI:-<" + token + ">}\nTOKEN=${OTHER}\nKEY=$OTHER\nSECRET=$(pass show x)",
		"STRIPE=<sk_live_0123456789abcdefghij>\nMAPS=<" + token + ">\nCOMMIT=9d78507e1c0aa38063e5f8eb015157ea96da21c6",
		"DATABASE_URL=postgres://app:<p@ss/w#rd>@db:5432/app\nCACHE=redis://:<hunter2>@cache\nDOCS=http://localhost:3000/@me",
		"BROKERS=amqp://a:<first>@one,amqp://b:<second>@two\nDB=postgres://app:${PASSWORD}@db",
		"SENTRY_DSN=https://<0123456789abcdef0123456789abcdef>@sentry.example.com/42",
		"SLACK_WEBHOOK_URL=https://hooks.example.com/services/T01/B02/<" + token + ">",
		"FEED=https://example.com/v1?page=2&access_token=<" + token + ">",
		"CONNECTION=\"Server=db;User Id=sa;Password=<hunter2>;\"",
		"PRIVATE_KEY=\"-----BEGIN PRIVATE KEY-----\n<MIIEvQIBADANBgkqhkiG9w0BAQEFAASC>\n<BKcwggSjAgEAAoIBAQC7VJ==>\n-----END PRIVATE KEY-----\"",
		`SIGNING="<-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC\n-----END PRIVATE KEY-----\n>"`,
		"CREDENTIALS='{\n  \"type\": \"service_account\",\n  \"client_secret\": \"<" + token + ">\"\n}'",
		"TOKEN_TTL=3600\nKEY_FILE=a\nCREDENTIALS=./key.json\nUSE_TOKEN=true\nEMPTY_KEY=\nAUTH_URL=https://example.com/login\nKEYCLOAK_REALM=master",
	} {
		content := strings.NewReplacer("<", "", ">", "").Replace(marked)
		actual, copied := "", 0
		for _, match := range parseSet(content).Find(content) {
			actual, copied = actual+content[copied:match.Start]+"<"+content[match.Start:match.End]+">", match.End
		}
		if actual += content[copied:]; actual != marked {
			t.Errorf("matched\n%q, expected\n%q", actual, marked)
		}
	}
}

func TestShortAndCommonValuesAreReplacedOnlyAfterTheirKey(t *testing.T) {
	for _, value := range []string{"postgres", "hunter2", "123456", "password123", "development", "your-api-key-here", "super_secret_jwt_key", "xxxxxxxxxxxxxxxxxxxx"} {
		set := parseSet("DB_PASSWORD=" + value)
		if source := fmt.Sprintf("import %[1]s\npassword = %[1]s\nDB_PASSWORD = %[1]s_default\nf(DB_PASSWORD, %[1]q)", value); set.Redact(source) != source {
			t.Errorf("source code was changed to %q", set.Redact(source))
		}
		for _, format := range []string{"DB_PASSWORD=%s", "./.env:3:DB_PASSWORD='%s'", `{"DB_PASSWORD": "%s"}`, "  DB_PASSWORD: %s\n", "[DB_PASSWORD] => %s"} {
			if actual, expected := set.Redact(fmt.Sprintf(format, value)), fmt.Sprintf(format, "[redacted:DB_PASSWORD]"); actual != expected {
				t.Errorf("the result is %q, expected %q", actual, expected)
			}
		}
	}
}

func TestPlaceholdersNameTheirVariable(t *testing.T) {
	utf16File, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("WINDOWS_KEY=Hn5Jp0Qs6Vd1\r\n")
	if err != nil {
		t.Fatal(err)
	}
	set := parseSet("A_KEY=" + token + "\nB_KEY=" + token + "\nA_KEY=rotated-7431\nPASSWORD='p@ss\"w0rd!'\nURL=pg://u:s3cr%40t-42@h\nSELF_KEY=SELF_KEY#1").
		With(redact.ParseDotenv(utf16File)...)
	for text, expected := range map[string]string{
		"x" + token + "y":       "x[redacted:A_KEY]y",
		"B_KEY=" + token:        "B_KEY=[redacted:B_KEY]",
		"rotated-7431":          "[redacted:A_KEY#2]",
		"p%40ss%22w0rd%21":      "[redacted:PASSWORD#2]",
		`"p@ss\"w0rd!"`:         `"[redacted:PASSWORD#3]"`,
		"s3cr@t-42":             "[redacted:URL#3]",
		"Hn5Jp0Qs6Vd1":          "[redacted:WINDOWS_KEY]",
		utf16File[26:]:          "[redacted:WINDOWS_KEY#2]\x00\r\x00\n\x00",
		"[redacted:SELF_KEY#2]": "[redacted:SELF_KEY#2]",
	} {
		if actual := set.Redact(text); actual != expected {
			t.Errorf("Redact(%q) = %q, expected %q", text, actual, expected)
		}
	}
}

func TestParseEnviron(t *testing.T) {
	set := (*redact.Set)(nil).With(redact.ParseEnviron([]string{
		"GH_TOKEN=ghp_0123456789", "LICENSE=lic-0123456789", "BUILD=bld-0123456789", "PWD=/srv/application1", "SSH_AUTH_SOCK=/tmp/ssh-1/agent.1",
		"X_HEADERS=X-Team: core\nAuthorization: Bearer hdr-0123456789", "OPENAI_API_KEY=ollama", "https_proxy=http://me:prx-0123456789@proxy",
	}, []string{"LICENSE", "SSH_AUTH_SOCK", "X_HEADERS"})...)
	actual := set.Redact("ghp_0123456789 lic-0123456789 hdr-0123456789 prx-0123456789 bld-0123456789 /srv/application1 /tmp/ssh-1/agent.1 core ollama")
	expected := "[redacted:GH_TOKEN] [redacted:LICENSE] [redacted:X_HEADERS#2] [redacted:https_proxy] bld-0123456789 /srv/application1 /tmp/ssh-1/agent.1 core ollama"
	if actual != expected {
		t.Errorf("the result is %q, expected %q", actual, expected)
	}
}

func TestIsDotenvName(t *testing.T) {
	for expected, names := range map[bool]string{
		true:  ".env .ENV .env.local .env.production.local .env-prod .env~ .env.bak prod.env .envrc .dev.vars",
		false: ".env.example .env.local.sample example.env .env.template .env.dist .env.d.ts env.go .environment",
	} {
		for name := range strings.FieldsSeq(names) {
			if redact.IsDotenvName(name) != expected {
				t.Errorf("IsDotenvName(%q) = %v", name, !expected)
			}
		}
	}
}

func TestMentionsDotenv(t *testing.T) {
	for text, expected := range map[string]bool{"cat a/.env.local": true, "process.env.X in prod.env": true, "process.env.X os.environ": false} {
		if redact.MentionsDotenv([]byte(text)) != expected {
			t.Errorf("MentionsDotenv(%q) = %v", text, !expected)
		}
	}
}

func TestAStreamWithholdsOnlyThePossibleStartOfASecret(t *testing.T) {
	set := parseSet("API_KEY=" + token)
	var stream redact.Stream
	for _, step := range []struct{ chunk, released, pending string }{
		{"ready", "ready", ""}, {" Zq", " ", "Zq"}, {"x ", "Zqx ", ""}, {token[:10], "", "[redacted:API_KEY]"}, {token[10:], "[redacted:API_KEY]", ""},
	} {
		if released, pending := string(stream.Redact(set, []byte(step.chunk))), stream.RedactPending(set); released != step.released || pending != step.pending {
			t.Errorf("after %q the stream released %q with %q pending, expected %q and %q", step.chunk, released, pending, step.released, step.pending)
		}
	}
}

func TestTheEncodedSetHoldsNoValue(t *testing.T) {
	encoded, err := json.Marshal(parseSet("API_KEY=" + token))
	if text := string(encoded); err != nil || strings.Contains(text, token[:6]) || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(token[:6]))) {
		t.Errorf("the set is encoded as %s (%v)", encoded, err)
	}
}

func TestTextWithoutSecretsIsNotCopied(t *testing.T) {
	set, text := parseSet("API_KEY="+token+"\nDB_PASSWORD=postgres"), strings.Repeat("Zq8 postgres [red\n", 1000)
	stream, chunk := new(redact.Stream), []byte(text)
	stream.Redact(set, chunk)
	if allocationCount := testing.AllocsPerRun(10, func() {
		set.Redact(text)
		stream.Redact(set, chunk)
	}); allocationCount != 0 {
		t.Errorf("Redact made %v allocations", allocationCount)
	}
}

func BenchmarkRedact(b *testing.B) {
	dotenv := "DB_PASSWORD=postgres\n"
	for i := range 50 {
		dotenv += fmt.Sprintf("KEY_%d=%c%c%s\n", i, 'a'+i%26, 'e'+i/26, token)
	}
	set, text := parseSet(dotenv), strings.Repeat("--- PASS: TestWriteKeepsTheBytesThatReadHides/mixed_line_ends (0.00s) postgres\n", 10_000)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		set.Redact(text)
	}
}
