package fuzzing

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/harness/harness/internal/check"
)

// listed is what "go list" says of a package.
type listed struct {
	ImportPath, Name, Dir       string
	GoFiles, SFiles, EmbedFiles []string
}

// stageSource copies a package, and those of ours that it imports, into a module
// at dir. go-fuzz-build fails on a go:embed that names a folder or a pattern, so
// in the copy each embedded file system is a literal.
func stageSource(ctx context.Context, pkg, dir string) error {
	source, err := check.Source(ctx)
	if err != nil {
		return err
	}
	list, err := check.Go(ctx, "list", "-deps", "-json=ImportPath,Name,Dir,GoFiles,SFiles,EmbedFiles", pkg)
	if err != nil {
		return err
	}
	for packages := jsontext.NewDecoder(strings.NewReader(list)); ; {
		var p listed
		if err := json.UnmarshalDecode(packages, &p); errors.Is(err, io.EOF) {
			return listed{Dir: source, GoFiles: []string{"go.mod", "go.sum"}}.copyTo(dir)
		} else if err != nil {
			return err
		}
		if folder, ours := strings.CutPrefix(p.ImportPath, check.Module+"/"); ours {
			if err := p.copyTo(filepath.Join(dir, folder)); err != nil {
				return err
			}
		}
	}
}

var embedding = regexp.MustCompile(`//go:embed .*\n(var \w+) embed\.FS`)

func (p listed) copyTo(dir string) error {
	err := os.MkdirAll(dir, 0o700)
	for _, name := range slices.Concat(p.GoFiles, p.SFiles) {
		text, readErr := os.ReadFile(filepath.Join(p.Dir, name))
		text = embedding.ReplaceAll(text, []byte("var _ embed.FS\n$1 = embeddedFiles"))
		err = errors.Join(err, readErr, os.WriteFile(filepath.Join(dir, name), text, 0o600))
	}
	if len(p.EmbedFiles) == 0 {
		return err
	}
	literal := fmt.Appendf(nil, "package %s\n\nimport \"testing/fstest\"\n\nvar embeddedFiles = fstest.MapFS{\n", p.Name)
	for _, name := range p.EmbedFiles {
		data, readErr := os.ReadFile(filepath.Join(p.Dir, name))
		literal, err = fmt.Appendf(literal, "%q: {Data: []byte(%q)},\n", name, data), errors.Join(err, readErr)
	}
	return errors.Join(err, os.WriteFile(filepath.Join(dir, "embedded_files.go"), append(literal, "}\n"...), 0o600))
}
