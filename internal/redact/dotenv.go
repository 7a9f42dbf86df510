package redact

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
)

// IsDotenvName reports whether a file with this base name is a dotenv file that
// may hold real values. Templates, such as .env.example, are not.
func IsDotenvName(name string) bool {
	name = strings.ToLower(name)
	isDotenv := slices.Contains([]string{".envrc", ".flaskenv", ".dev.vars"}, name) || strings.HasSuffix(name, ".env") ||
		slices.ContainsFunc([]string{".env.", ".env-", ".env_", ".env~", ".envrc.", ".dev.vars."}, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	if !isDotenv || slices.Contains([]string{".js", ".mjs", ".cjs", ".ts", ".py", ".md", ".swp"}, path.Ext(name)) {
		return false
	}
	return !slices.ContainsFunc(splitWords(name), func(word string) bool {
		return slices.Contains([]string{"example", "sample", "template", "tpl", "dist", "schema"}, word)
	})
}

// MentionsDotenv reports whether text contains ".env", as the names of most dotenv
// files do. It ignores the usual expressions for the environment in source code.
func MentionsDotenv(text []byte) bool {
	for {
		before, after, found := bytes.Cut(text, []byte(".env"))
		isExpression := bytes.HasSuffix(before, []byte("process")) || bytes.HasSuffix(before, []byte("meta")) || bytes.HasPrefix(after, []byte("iron"))
		if !found || !isExpression {
			return found
		}
		text = after
	}
}

// ParseDotenv returns the credentials in the content of a dotenv file, including
// those in assignments that are commented out. Dotenv dialects differ on quotes,
// escapes and comments, so it returns each spelling that one of them yields. It
// skips lines that are not assignments.
func ParseDotenv(content string) []Secret {
	isUTF16 := strings.HasPrefix(content, "\xFF\xFE") || strings.HasPrefix(content, "\xFE\xFF")
	if isUTF16 {
		content, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder().String(content) // invalid input is replaced, not rejected
	}
	content = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\uFEFF", "").Replace(content)
	var secrets []Secret
	for content != "" {
		line, rest, _ := strings.Cut(content, "\n")
		if name, valueStart, isComment := parseAssignment(line); name != "" {
			// The lines of a multi-line value are parsed as assignments too, so
			// that an unbalanced quote hides no later credential.
			valueText := content[valueStart:]
			if isComment {
				valueText = line[valueStart:]
			}
			for _, value := range parseValue(valueText) {
				secrets = append(secrets, ParseVariable(name, value, isRandomToken(value))...)
			}
		}
		content = rest
	}
	if isUTF16 {
		// A command that prints the file emits a NUL between its ASCII characters.
		for _, secret := range secrets {
			secret.Value = strings.Join(strings.Split(secret.Value, ""), "\x00")
			secrets = append(secrets, secret)
		}
	}
	return secrets
}

// parseAssignment parses the start of "NAME=", "export NAME = " or "NAME: ". It
// returns an empty name for any other line.
func parseAssignment(line string) (name string, valueStart int, isComment bool) {
	rest := strings.TrimLeft(line, " \t")
	isComment = strings.HasPrefix(rest, "#")
	rest = strings.TrimLeft(rest, "# \t")
	for _, keyword := range []string{"export ", "export\t", "declare -x ", "set "} {
		rest = strings.TrimLeft(strings.TrimPrefix(rest, keyword), " \t")
	}
	afterName := strings.TrimLeftFunc(rest, isNameRune)
	name, rest = rest[:len(rest)-len(afterName)], strings.TrimLeft(afterName, " \t")
	if !strings.HasPrefix(rest, "=") && (isComment || !strings.HasPrefix(rest, ": ")) {
		return "", 0, false
	}
	return name, len(line) - len(strings.TrimLeft(rest[1:], " \t")), isComment
}

func isNameRune(c rune) bool { return isLetter(c) || isDigit(c) || c == '_' || c == '.' || c == '-' }

// parseValue returns the spellings of the value at the start of text: first as
// written, then as an application may decode it.
func parseValue(text string) []string {
	line, _, _ := strings.Cut(text, "\n")
	if line == "" || line[0] == '#' && (len(line) == 1 || line[1] == ' ') {
		return nil
	}
	if quote := line[0]; quote == '"' || quote == '\'' || quote == '`' {
		return parseQuotedValue(text[1:], quote)
	}
	for _, commentStart := range []string{" #", "\t#"} {
		line, _, _ = strings.Cut(line, commentStart)
	}
	if line = strings.TrimRight(line, " \t"); isReference(line) {
		return parseDefaultValue(line)
	}
	values := []string{line, strings.NewReplacer(`\$`, "$", "$$", "$", `\ `, " ").Replace(line)}
	if beforeHash, _, hasHash := strings.Cut(line, "#"); hasHash { // Node's dotenv starts a comment at any "#"
		values = append(values, beforeHash)
	}
	return slices.Compact(values)
}

// parseQuotedValue is parseValue for the text that follows an opening quote.
func parseQuotedValue(text string, quote byte) []string {
	line, _, _ := strings.Cut(text, "\n")
	end, last := 0, strings.LastIndexByte(line, quote)
	for end < len(text) && text[end] != quote {
		if text[end] == '\\' && (quote == '"' || end+1 < last) {
			end++
		}
		end++
	}
	if end >= len(text) { // the quote is never closed
		return []string{strings.TrimSpace(line)}
	}
	if last > end && !strings.Contains(line[end:last], "#") {
		end = last // the value holds unescaped quotes, as JSON does
	}
	value := text[:end]
	if quote != '\'' && isReference(value) {
		return parseDefaultValue(value)
	}
	unescaper := strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\t`, "\t", `\\`, `\`, `\$`, "$", `\`+string(quote), string(quote))
	return slices.Compact([]string{value, unescaper.Replace(value)})
}

// isReference reports whether value is, in full, a variable reference or a command substitution.
func isReference(value string) bool {
	name, hasDollar := strings.CutPrefix(value, "$")
	return strings.HasPrefix(value, "${") && strings.HasSuffix(value, "}") || strings.HasPrefix(value, "$(") && strings.HasSuffix(value, ")") ||
		hasDollar && !strings.ContainsFunc(name, func(c rune) bool { return !isUpper(c) && !isDigit(c) && c != '_' })
}

// parseDefaultValue returns DEFAULT of a reference "${NAME:-DEFAULT}", if it has one.
func parseDefaultValue(reference string) []string {
	if _, value, found := strings.Cut(strings.TrimSuffix(reference, "}"), ":-"); found && reference[1] == '{' && !strings.Contains(value, "$") {
		return []string{value}
	}
	return nil
}
