package fuzz

import (
	"encoding/json/v2"
	"regexp"
	"slices"
	"strings"

	"github.com/harness/harness/internal/redact"
)

// FuzzRedact reads data as a dotenv file, and redacts the same data with its
// secrets. The matches must equal those of a brute-force search, whether the
// set holds values or digests, and a stream of any chunk size must agree.
func FuzzRedact(data []byte) int {
	text := string(data[:min(len(data), 2000)])
	secrets := slices.DeleteFunc(redact.ParseDotenv(text), func(s redact.Secret) bool { return len(s.Key) > redact.MaxKeyBytes })
	set := (*redact.Set)(nil).With(secrets...)
	if set == nil {
		return 0
	}
	matches := set.Find(text)
	if !strings.Contains(text, "[redacted:") {
		var actual [][2]int
		for _, match := range matches {
			actual = append(actual, [2]int{match.Start, match.End})
		}
		expected := findByBruteForce(secrets, text)
		require(slices.Equal(actual, expected), "the matches in %q are %v, expected %v", text, actual, expected)
	}

	encoded, err := json.Marshal(set)
	var decoded redact.Set
	require(err == nil && json.Unmarshal(encoded, &decoded) == nil, "the secrets of %q do not survive JSON: %v", text, err)
	require(slices.Equal(decoded.Find(text), matches), "digests match %v in %q, and values %v", decoded.Find(text), text, matches)

	text += "\n"
	expected := set.Redact(text)
	for _, chunkSize := range []int{1, 7} {
		var stream redact.Stream
		var actual []byte
		for chunk := range slices.Chunk([]byte(text), chunkSize) {
			actual = append(actual, stream.Redact(set, chunk)...)
		}
		require(string(actual) == expected, "%q in chunks of %d gives %q, expected %q", text, chunkSize, actual, expected)
	}
	return 1
}

// findByBruteForce tries every secret at every offset, and returns the leftmost-longest ranges.
func findByBruteForce(secrets []redact.Secret, text string) (ranges [][2]int) {
	wordByte := regexp.MustCompile(`^\w`)
	for offset := 0; offset < len(text); {
		length := 0
		for _, secret := range secrets {
			rest, found := strings.CutPrefix(text[offset:], secret.Value)
			if found && (!secret.NeedsKey || endsWithKey(text[:offset], secret.Key) && !wordByte.MatchString(rest)) {
				length = max(length, len(secret.Value))
			}
		}
		if length > 0 {
			ranges = append(ranges, [2]int{offset, offset + length})
		}
		offset += max(length, 1)
	}
	return ranges
}

func endsWithKey(text, key string) bool {
	for length := 1; key != "" && length <= min(len(text), redact.MaxSeparatorBytes); length++ {
		before, separator := text[:len(text)-length], text[len(text)-length:]
		if strings.HasSuffix(before, key) && strings.Trim(separator, redact.SeparatorBytes) == "" && strings.ContainsAny(separator, "=:") {
			return true
		}
	}
	return false
}

// FuzzDotenv checks that no preceding content hides an assignment from the
// parser, that line ends do not affect it, and that no secret spans lines.
func FuzzDotenv(data []byte) int {
	text := string(data)
	secrets := redact.ParseDotenv(text)
	for _, secret := range secrets {
		require(len(secret.Value) >= redact.MinValueBytes && !strings.ContainsAny(secret.Value, "\r\n"), "%q yields the value %q", text, secret.Value)
	}
	if isUTF16 := strings.HasPrefix(text, "\xFF\xFE") || strings.HasPrefix(text, "\xFE\xFF"); !isUTF16 {
		expected := redact.Secret{Name: "LAST_TOKEN", Value: "Zq8vT3kLm9Xw2Rb7", Key: "LAST_TOKEN"}
		require(slices.Contains(redact.ParseDotenv(text+"\nexport LAST_TOKEN='"+expected.Value+"' # comment"), expected), "%q hides the next assignment", text)
		if !strings.Contains(text, "\r") {
			converted := redact.ParseDotenv("\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"))
			require(slices.Equal(converted, secrets), "%q yields %v, and with CRLF %v", text, secrets, converted)
		}
	}
	return min(len(secrets), 1)
}
