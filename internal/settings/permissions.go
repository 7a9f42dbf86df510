package settings

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gofrs/flock"

	"github.com/harness/harness/internal/disk"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/permission"
)

// permissionsForm is the "permissions" member of a settings file.
type permissionsForm struct {
	Deny  jsontext.Value `json:"deny"`
	Ask   jsontext.Value `json:"ask"`
	Allow jsontext.Value `json:"allow"`
}

func (s *source) addPermissions(f permissionsForm) error {
	return errors.Join(s.addRules(permission.Deny, f.Deny), s.addRules(permission.Ask, f.Ask), s.addRules(permission.Allow, f.Allow))
}

// addRules adds the rules in value, the list for decision. In one of Claude
// Code's files an allow rule that cannot be used is skipped without a remark,
// since that only leaves an approval in place.
func (s *source) addRules(decision permission.Decision, value jsontext.Value) error {
	var texts []jsontext.Value
	if ok, err := s.decodeMember(value, &texts, "permissions", string(decision)); !ok {
		return err
	}
	var causes []string
	unsupported := map[string][]string{} // rule texts by cause
	for index, value := range texts {
		path, rule := []string{"permissions", string(decision), strconv.Itoa(index)}, s.newRule(decision, "")
		if ok, err := s.decodeMember(value, &rule.Text, path...); err != nil {
			return err
		} else if !ok {
			continue
		}
		switch err := rule.Check(); {
		case s.foreign && decision == permission.Allow && strings.HasPrefix(strings.TrimSpace(rule.Text), "Outside"):
			// The first release trusted such a file without showing its rules.
		case err == nil:
			s.settings.Permissions = append(s.settings.Permissions, rule)
		case !s.foreign:
			return s.wrong(fmt.Errorf("the %s rule %.200q: %w", decision, rule.Text, err), path...)
		case decision != permission.Allow:
			if unsupported[err.Error()] == nil {
				causes = append(causes, err.Error())
			}
			unsupported[err.Error()] = append(unsupported[err.Error()], fmt.Sprintf("%.100q", rule.Text))
		}
	}
	for _, cause := range causes {
		s.skipped = append(s.skipped, fmt.Sprintf("%s: %s rules not enforced: %s; %s", s.path, decision, strings.Join(unsupported[cause], ", "), cause))
	}
	return nil
}

func (s *source) newRule(decision permission.Decision, text string) permission.Rule {
	return permission.Rule{Decision: decision, Text: text, File: s.path, Anchor: s.ruleAnchor}
}

// appendAllowRules returns rules followed by the allow rules of added that it lacks.
func appendAllowRules(rules, added []permission.Rule) []permission.Rule {
	rules = slices.Clip(rules)
	for _, rule := range added {
		if rule.Decision == permission.Allow && !slices.Contains(rules, rule) {
			rules = append(rules, rule)
		}
	}
	return rules
}

// SavedRulesFile returns the file that holds, one a line, the allow rules that
// a person's "always" answers have added for project. Agents cannot reach it.
func SavedRulesFile(project home.Project) string { return filepath.Join(project.Dir(), "allow-rules") }

// ParseSavedRules returns the allow rules of project in text, which has one a line.
func ParseSavedRules(project home.Project, text string) []permission.Rule {
	var rules []permission.Rule
	for line := range strings.SplitSeq(text, "\n") {
		if rule := (permission.Rule{Decision: permission.Allow, Text: line, File: SavedRulesFile(project)}); rule.Check() == nil {
			rules = append(rules, rule)
		}
	}
	return rules
}

func readSavedRules(project home.Project) ([]byte, error) {
	data, err := os.ReadFile(SavedRulesFile(project))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

// SaveRules durably adds the lines of text to the saved allow rules of project.
func SaveRules(project home.Project, text string) error {
	lock := flock.New(SavedRulesFile(project) + ".lock") // other runs save rules too
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	data, err := readSavedRules(project)
	if err != nil {
		return err
	}
	lines := strings.FieldsFunc(string(data)+"\n"+text, func(r rune) bool { return r == '\n' })
	slices.Sort(lines)
	return disk.Replace(disk.OS{}, SavedRulesFile(project), []byte(strings.Join(slices.Compact(lines), "\n")+"\n"))
}

// DeleteSavedRules deletes the saved allow rules of project, and returns their count.
func DeleteSavedRules(project home.Project) (int, error) {
	data, err := readSavedRules(project)
	if data == nil || err != nil {
		return 0, err
	}
	if err := os.Remove(SavedRulesFile(project)); err != nil {
		return 0, err
	}
	return bytes.Count(data, []byte("\n")), disk.OS{}.SyncDir(project.Dir())
}
