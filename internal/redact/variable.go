package redact

import (
	"encoding/json/jsontext"
	"net/url"
	"slices"
	"strings"
)

// ParseEnviron returns the credentials in environ, a list of NAME=VALUE entries.
// A variable in credentialNames is a credential whatever its name suggests.
func ParseEnviron(environ, credentialNames []string) []Secret {
	var secrets []Secret
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		if strings.HasSuffix(name, "_HEADERS") && slices.Contains(credentialNames, name) {
			for header := range strings.Lines(value) {
				_, headerValue, _ := strings.Cut(header, ":")
				secrets = append(secrets, ParseVariable(name, headerValue, true)...)
			}
			continue
		}
		secrets = append(secrets, ParseVariable(name, value, slices.Contains(credentialNames, name))...)
	}
	return secrets
}

// ParseVariable returns the secrets in the value of one variable or HTTP header.
// They are the whole value, if isCredential is set or name suggests a credential,
// and otherwise the passwords and tokens that a URL or a connection string embeds.
func ParseVariable(name, value string, isCredential bool) []Secret {
	if name == "" || strings.ContainsFunc(name, func(c rune) bool { return !isNameRune(c) }) {
		return nil
	}
	list := secretList{name: name}
	value = strings.TrimSpace(value)
	isCredential = isCredential || isCredentialName(name)
	switch {
	case strings.ContainsAny(value, "\r\n"):
		if isCredential || strings.Contains(value, "PRIVATE KEY") {
			list.addLines(value)
		}
	case strings.Contains(value, "PRIVATE KEY"):
		list.add(name, value)
	case isURL(value):
		list.addURL(value, isCredential)
	case isCredential && !isPath(value):
		for _, scheme := range []string{"Bearer ", "Basic ", "Token ", "Bot "} {
			value = strings.TrimPrefix(value, scheme)
		}
		list.add(name, value)
		list.addParameters(value)
	default:
		list.addParameters(value)
	}
	return list.secrets
}

// A secretList collects the secrets of the variable called name.
type secretList struct {
	name    string
	secrets []Secret
}

// add appends value, which follows key, and its spellings in JSON and in a URL.
func (l *secretList) add(key, value string) {
	isFlag := slices.Contains([]string{"true", "false", "yes", "no", "on", "off", "null", "none"}, strings.ToLower(value))
	if len(value) < MinValueBytes || isFlag || strings.Contains(value, PlaceholderPrefix) || strings.ContainsAny(value, "\r\n") {
		return
	}
	spellings := []string{value, url.QueryEscape(value)}
	if quoted, err := jsontext.AppendQuote(nil, value); err == nil {
		spellings = append(spellings, string(quoted[1:len(quoted)-1]))
	}
	needsKey := !isDistinctive(value)
	for i, spelling := range spellings {
		if !slices.Contains(spellings[:i], spelling) {
			l.secrets = append(l.secrets, Secret{Name: l.name, Value: spelling, Key: key, NeedsKey: needsKey})
		}
	}
}

// addLines appends each line of a multi-line value on its own, since grep, diff
// and numbered listings print lines separately. It leaves out the lines that
// every such value has: PEM delimiters and the structure of JSON.
func (l *secretList) addLines(value string) {
	for i, line := range strings.FieldsFunc(strings.ReplaceAll(value, `\n`, "\n"), func(c rune) bool { return c == '\n' || c == '\r' }) {
		switch line = strings.TrimSpace(line); {
		case strings.Contains(line, "-----"):
		case strings.HasSuffix(line, "=") && line == strings.ToUpper(line): // an unbalanced quote ran on to the next assignment
		case strings.ContainsAny(line, `"{}`):
			l.addParameters(strings.NewReplacer(`": "`, "=", `":"`, "=", `"`, " ", `\`, " ", ",", " ").Replace(line))
		case strings.Contains(strings.TrimRight(line, "="), "="):
			l.addParameters(line)
		case i == 0 || isDistinctive(line):
			l.add(l.name, line)
		}
	}
}

// addURL appends the credentials in a URL. If isCredential is set and the URL
// has no password or token, as with a webhook, its path is the credential.
func (l *secretList) addURL(value string, isCredential bool) {
	oldCount := len(l.secrets)
	_, rest, _ := strings.Cut(value, "://")
	if next := strings.Index(rest, "://"); next >= 0 && strings.Contains(rest[:next], ",") { // a list of URLs
		separator := strings.LastIndexByte(rest[:next], ',')
		defer l.addURL(rest[separator+1:], isCredential)
		rest = rest[:separator]
	}
	// url.Parse rejects the unescaped "#", "/" and "@" that people put in passwords.
	userinfo, _, hasUserinfo := strings.CutLast(rest, "@")
	user, password, hasPassword := strings.Cut(userinfo, ":")
	port, _, hasPath := strings.Cut(password, "/")
	if hasUserinfo && !strings.ContainsAny(user, "/?") && (!hasPath || strings.Trim(port, "0123456789") != "") {
		if isRandomToken(user) || len(user) >= minTokenBytes && !hasPassword {
			l.add("", user)
		}
		if hasPassword && !isReference(password) {
			l.addEscaped("://"+user, password)
		}
	}
	l.addParameters(rest)
	if _, urlPath, _ := strings.Cut(rest, "/"); len(l.secrets) == oldCount && (isCredential || strings.Contains(strings.ToLower(l.name+rest), "hook")) {
		for segment := range strings.SplitSeq(urlPath, "/") {
			if len(segment) >= minTokenBytes {
				l.add("", segment)
			}
		}
	}
}

// addParameters appends the credentials among the KEY=VALUE pairs of a query
// string, a connection string or a list of options.
func (l *secretList) addParameters(text string) {
	for _, parameter := range strings.FieldsFunc(text, func(c rune) bool { return strings.ContainsRune("?&; ", c) }) {
		if key, value, _ := strings.Cut(parameter, "="); (isCredentialName(key) || key == "sig") && !isReference(value) && !isPath(value) {
			l.addEscaped(key, value)
		}
	}
}

// addEscaped appends a percent-encoded value, and the value that it encodes.
func (l *secretList) addEscaped(key, value string) {
	l.add(key, value)
	if decoded, err := url.PathUnescape(value); err == nil && decoded != value {
		l.add(key, decoded)
	}
}

func isURL(value string) bool {
	scheme, _, found := strings.Cut(value, "://")
	return found && !strings.ContainsFunc(scheme, func(c rune) bool { return !isNameRune(c) && c != '+' && c != ':' })
}
