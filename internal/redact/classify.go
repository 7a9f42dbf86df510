package redact

import (
	"path"
	"slices"
	"strings"
)

const (
	// minDistinctiveBytes is the shortest value that is replaced without its key.
	minDistinctiveBytes = 8
	// minNumberBytes and minWordBytes replace that minimum for a value of digits
	// alone, and for one that could be an identifier or a word.
	minNumberBytes = 12
	minWordBytes   = 16
	// minTokenBytes is the shortest value that is a credential by its form alone.
	minTokenBytes = 20
)

// splitWords returns the runs of letters in text in lower case, and also splits camelCase.
func splitWords(text string) []string {
	var spaced strings.Builder
	previous := ' '
	for _, c := range text {
		if isLower(previous) && isUpper(c) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(c)
		previous = c
	}
	return strings.FieldsFunc(strings.ToLower(spaced.String()), func(c rune) bool { return !isLower(c) })
}

// isCredentialName reports whether a variable with this name holds a credential,
// as opposed to a fact about one, such as TOKEN_TTL or KEY_FILE.
func isCredentialName(name string) bool {
	words := splitWords(name)
	if len(words) == 0 || name == "PWD" {
		return false
	}
	switch words[len(words)-1] {
	case "file", "path", "dir", "sock", "name", "user", "username", "id", "type", "algorithm", "alg", "method", "provider", "header", "prefix",
		"ttl", "timeout", "expiry", "expires", "expiration", "in", "lifetime", "seconds", "minutes", "hours", "days", "length", "size", "limit",
		"count", "rounds", "enabled", "required", "host", "port", "domain", "region", "issuer", "audience", "endpoint", "url", "uri", "version", "mode":
		return false
	case "auth", "authorization", "cookie", "dsn", "pat", "pw", "pin":
		return true
	}
	return slices.ContainsFunc(words, func(word string) bool {
		return slices.Contains([]string{"key", "keys", "pass", "pwd", "salt", "pepper", "secrets", "creds"}, word) ||
			slices.ContainsFunc([]string{
				"token", "secret", "password", "passwd", "passphrase", "credential", "credentials", "apikey", "accesskey", "secretkey", "privatekey",
			}, func(suffix string) bool { return strings.HasSuffix(word, suffix) })
	})
}

// isRandomToken reports whether value has the form of a generated credential: a
// well-known prefix, or letters of both cases and digits in no pattern.
func isRandomToken(value string) bool {
	if len(value) < minTokenBytes || strings.ContainsFunc(value, func(c rune) bool { return !isNameRune(c) && !strings.ContainsRune("+/=", c) }) {
		return false
	}
	prefixes := []string{"sk-", "sk_", "rk_", "ghp_", "gho_", "ghs_", "github_pat_", "glpat-", "xoxb-", "xoxp-", "hf_", "npm_", "whsec_", "AKIA", "AIza"}
	if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(value, prefix) }) {
		return true
	}
	classChangeCount := 0 // between upper case, lower case and digits; about 60% of the positions of random base 62
	for i := 1; i < len(value); i++ {
		if previous, c := rune(value[i-1]), rune(value[i]); isUpper(previous) != isUpper(c) || isDigit(previous) != isDigit(c) {
			classChangeCount++
		}
	}
	return strings.ContainsFunc(value, isDigit) && strings.ContainsFunc(value, isUpper) && strings.ContainsFunc(value, isLower) &&
		5*classChangeCount >= 2*len(value)
}

// countCaseChanges counts the upper-case letters that follow a lower-case one.
func countCaseChanges(value string) (changeCount int) {
	for i := 1; i < len(value); i++ {
		if isLower(rune(value[i-1])) && isUpper(rune(value[i])) {
			changeCount++
		}
	}
	return changeCount
}

// isPath reports whether value names a file. A base64 value may start with "/" too.
func isPath(value string) bool {
	if slices.ContainsFunc([]string{"./", "../", "~/", "/home/", "/Users/", "/tmp/", "/run/", "/var/", "/etc/", "/usr/", "/opt/"},
		func(prefix string) bool { return strings.HasPrefix(value, prefix) }) {
		return true
	}
	return slices.Contains([]string{".json", ".pem", ".key", ".crt", ".p8", ".p12", ".pfx", ".jks", ".txt", ".sock"}, path.Ext(value))
}

// isDistinctive reports whether value is unlikely to occur in a text by chance,
// so that it can be replaced wherever it occurs.
func isDistinctive(value string) bool {
	isWordLike := !strings.ContainsFunc(value, func(c rune) bool { return !isLetter(c) && !strings.ContainsRune("_-. ", c) })
	switch {
	case len(value) < minDistinctiveBytes, strings.Trim(value, value[:1]) == "":
		return false
	case strings.Trim(value, "0123456789.") == "":
		return len(value) >= minNumberBytes && !strings.Contains(value, ".") && !strings.HasPrefix(value, "12345678")
	case isWordLike && len(value) < minWordBytes && countCaseChanges(value) < 3:
		return false
	}
	return !isCommonValue(value)
}

// isCommonValue reports whether value is a default or a stand-in, such as
// "password123" or "<your-api-key>": common words, and at most a few digits.
func isCommonValue(value string) bool {
	var letters, digits []rune
	for _, c := range strings.ToLower(value) {
		switch {
		case isLower(c):
			letters = append(letters, c)
		case isDigit(c):
			digits = append(digits, c)
		case !strings.ContainsRune("_-. !<>", c):
			return false
		}
	}
	return (len(digits) <= 1 || strings.HasPrefix("1234567890", string(digits))) && consistsOfCommonWords(string(letters))
}

const commonWords = "a access admin anthropic api app auth be change changeme changeit client database db default demo dev development do dummy example " +
	"fake for goes guest here in insecure is it jwt key local localhost me minio mongo my mysql not only openai pass password placeholder please " +
	"postgres postgresql prod production qwerty redis replace root sample secret secure should sk some super test testing the this to todo token " +
	"use user value very with x your"

// consistsOfCommonWords reports whether letters is a concatenation of commonWords.
func consistsOfCommonWords(letters string) bool {
	isWordEnd := make([]bool, len(letters)+1)
	isWordEnd[0] = true
	for start := range len(letters) {
		if !isWordEnd[start] {
			continue
		}
		for word := range strings.FieldsSeq(commonWords) {
			if strings.HasPrefix(letters[start:], word) {
				isWordEnd[start+len(word)] = true
			}
		}
	}
	return isWordEnd[len(letters)]
}
