package userdata

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/rig"
)

// linesPerFile leaves an unchanged line between the three that steps edit, so
// that edits to different lines merge.
const linesPerFile = 5

// createTemplate builds the project that every history copies. The caller must close it.
func createTemplate() (*rig.Rig, error) {
	template, err := rig.New("", modeltest.Config{Respond: rig.Steps(nil)})
	if err != nil {
		return nil, err
	}
	tokenCount := 0
	newToken := func() string {
		tokenCount++
		return fmt.Sprintf("%s%d-initial", tokenPrefix, tokenCount)
	}
	var rules []string
	for _, rule := range ignoreRules {
		if rule == "notes/" {
			rule = disabledRulePrefix + rule
		}
		rules = append(rules, newToken(), rule, newToken())
	}
	err = template.Write(ignoreFile, joinLines(rules))
	for _, filePath := range []string{"src/a", "src/b", "notes/a", ".env", "results/a", "dist/app"} {
		var lines []string
		for range linesPerFile {
			lines = append(lines, newToken())
		}
		err = errors.Join(err, template.Write(filePath, joinLines(lines)))
	}
	err = errors.Join(err, template.Shell(`set -e
		git init -q -b main --template=
		git config gc.auto 0
		git config maintenance.auto false
		git add .gitignore && git commit -q -m first
		git branch topic "$(git commit-tree -p HEAD -m topic 'HEAD^{tree}')"
		git add src && git commit -q -m second
		git repack -q -a -d -n`).Err())
	if err != nil {
		template.Close()
		return nil, fmt.Errorf("create the template project: %w", err)
	}
	return template, nil
}

// writeFile replaces the content of filePath, and creates its directory. If
// temporaryPath is not empty, it writes there and renames; otherwise it writes in place.
func writeFile(filePath, content, temporaryPath string) error {
	if err := os.MkdirAll(filepath.Dir(filePath), 0o755); err != nil {
		return err
	}
	if temporaryPath == "" {
		return os.WriteFile(filePath, []byte(content), 0o644)
	}
	if err := os.WriteFile(temporaryPath, []byte(content), 0o644); err != nil {
		return err
	}
	return os.Rename(temporaryPath, filePath)
}
