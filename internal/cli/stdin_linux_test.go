package cli

import "testing"

func TestReadCommandsAreToldFromTheWordRead(t *testing.T) {
	for source, expected := range map[string]bool{
		`while read line; do harness run "$line"; done`: true,
		`cat list | while IFS= read -r line; do`:        true,
		`while IFS=$'\t' LC_ALL=C read -r a b`:          true,
		`while IFS=' ,' read a b`:                       true,
		"while true; do\n\tread -r line || break":       true,
		`until ! read; do`:                              true,
		`harness run "read the diff"`:                   false,
		`harness spawn --grants read,fs "review"`:       false,
		"# we read stdin\nreadonly name=1":              false,
	} {
		if got := hasReadCommand(source); got != expected {
			t.Errorf("hasReadCommand(%q) = %t, expected %t", source, got, expected)
		}
	}
}
