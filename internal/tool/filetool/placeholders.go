package filetool

import (
	"fmt"
	"path"
	"strings"

	"github.com/harness/harness/internal/redact"
)

// placeholders restores the secrets of one file in text that a model wrote. It
// never moves a secret into a file that does not already hold it.
type placeholders struct {
	content string
	// values maps each placeholder to its secret in content.
	values map[string]string
	// holdsSecrets says that a stored placeholder would be taken for a value.
	holdsSecrets bool
	// addedBytes bounds the size that expand has added, and storedLiteral is a
	// placeholder that it left as text.
	addedBytes    int
	storedLiteral string
}

// newPlaceholders takes a file's name, its content, and the secrets in content.
func newPlaceholders(name, content string, matches []redact.Match) *placeholders {
	p := &placeholders{content: content, values: map[string]string{}, holdsSecrets: len(matches) > 0 || redact.IsDotenvName(path.Base(name))}
	for _, match := range matches {
		p.values[match.Placeholder] = content[match.Start:match.End]
	}
	return p
}

// expand replaces the placeholders in text by their values. One that has no
// value in the file is an error if the file holds secrets, and otherwise stays.
func (p *placeholders) expand(text string) (expanded string, err error) {
	expanded = redact.ReplacePlaceholders(text, func(placeholder string) string {
		if value, isKnown := p.values[placeholder]; isKnown {
			p.addedBytes += len(value)
			return value
		}
		switch {
		case strings.Contains(p.content, placeholder):
		case p.holdsSecrets:
			err = fmt.Errorf("%s is a placeholder for a secret that this file does not hold, so its value cannot be restored here; "+
				"copy the line from its source with bash, for example `grep '^NAME=' .env >> FILE`", placeholder)
		default:
			p.storedLiteral = placeholder
		}
		return placeholder
	})
	return expanded, err
}

// describe returns a sentence for the model if expand left a placeholder as text.
func (p *placeholders) describe() string {
	if p.storedLiteral == "" {
		return ""
	}
	return fmt.Sprintf(" %s was stored as that literal text, not as the secret's value.", p.storedLiteral)
}
