package settings

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
)

// normalizeForkPattern returns a pattern of fork_exclude or fork_share relative
// to the project, without a leading "./" or "/" and without a trailing slash.
func normalizeForkPattern(pattern string) (string, error) {
	normalized := strings.TrimPrefix(path.Clean("/"+pattern), "/")
	// An alternative of {a,b} is a path component too.
	components := strings.FieldsFunc(pattern, func(r rune) bool { return strings.ContainsRune("/{,}", r) })
	switch {
	case slices.Contains(components, ".."):
		return "", fmt.Errorf(`%.200q must not contain ".."`, pattern)
	case slices.ContainsFunc(components, func(name string) bool { return strings.EqualFold(name, ".git") }):
		return "", fmt.Errorf(`%.200q must not contain ".git"`, pattern)
	case normalized == "" || strings.HasPrefix(pattern+"/", "~/"):
		return "", fmt.Errorf("%.200q must name a path inside the project", pattern)
	case !utf8.ValidString(pattern) || strings.ContainsRune(pattern, 0) || !doublestar.ValidatePattern(normalized):
		return "", fmt.Errorf("%.200q is not a valid glob pattern", pattern)
	}
	return normalized, nil
}

// readForkPatterns returns the normalized patterns of the setting named key.
func (s *source) readForkPatterns(key string, patterns []string) ([]string, error) {
	var normalized []string
	for index, pattern := range patterns {
		pattern, err := normalizeForkPattern(pattern)
		if err != nil {
			return nil, s.wrong(fmt.Errorf("%s: %w", key, err), key, strconv.Itoa(index))
		}
		normalized = append(normalized, pattern)
	}
	return normalized, nil
}

// checkForkPatterns validates the patterns in settings that a client sent.
func (s Settings) checkForkPatterns() error {
	for _, pattern := range slices.Concat(s.ForkExclude, s.ForkShare) {
		if normalized, err := normalizeForkPattern(pattern); err != nil {
			return Invalid("fork_exclude or fork_share: %v", err)
		} else if normalized != pattern {
			return Invalid("fork_exclude or fork_share: write %.200q as %.200q", pattern, normalized)
		}
	}
	return nil
}
