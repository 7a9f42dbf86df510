package filetool

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/harness/harness/internal/redact"
)

// MaxInstructionBytes is how much of one instruction file is loaded.
const MaxInstructionBytes = 64 << 10

// Instructions is a folder's AGENTS.md or CLAUDE.md. The zero value is none.
type Instructions struct {
	Path string
	Text string
	// content is the start of the file. It extends past the truncation of Text,
	// so that a secret which spans that point is recognized.
	content string
}

// Redact returns the instructions with secrets replaced in Text.
func (in Instructions) Redact(secrets *redact.Set) Instructions {
	text := in.content
	if len(text) > MaxInstructionBytes {
		end := len(clip(text, MaxInstructionBytes))
		for _, match := range secrets.Find(text) {
			if match.Start < end && end < match.End {
				end = match.Start
			}
		}
		text = text[:end] + "\n[Cut here. Read the file for the rest.]"
	}
	in.Text = strings.TrimSpace(valid(strings.ReplaceAll(strings.TrimPrefix(secrets.Redact(text), bom), "\r\n", "\n")))
	return in
}

// LoadInstructions loads the AGENTS.md of the folder dir, else its CLAUDE.md.
// It follows only relative links that stay inside fsys. If the file is there
// and cannot be used, the result has its Path, and the error says why.
func LoadInstructions(fsys fs.FS, dir string) (Instructions, error) {
	name := instructionFile(fsys, dir)
	if name == "" {
		return Instructions{}, nil
	}
	content, err := readInstructionFile(fsys, name)
	if err != nil {
		err = fmt.Errorf("%s: %s", display(name), explain(err))
	}
	return Instructions{Path: valid(name), content: content}.Redact(nil), err
}

func instructionFile(fsys fs.FS, dir string) string {
	for _, base := range []string{"AGENTS.md", "CLAUDE.md"} {
		if _, err := fs.Lstat(fsys, path.Join(dir, base)); err == nil {
			return path.Join(dir, base)
		}
	}
	return ""
}

func readInstructionFile(fsys fs.FS, name string) (string, error) {
	target, err := followInside(fsys, name)
	if err != nil {
		return "", err
	}
	f, _, err := openRegular(fsys, target)
	if err != nil {
		return "", err
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(f, 2*MaxInstructionBytes))
	if err == nil {
		err = checkText(content)
	}
	if err != nil {
		return "", err
	}
	return string(content), nil
}

// followInside resolves a name in fsys, which may itself follow links anywhere.
func followInside(fsys fs.FS, name string) (string, error) {
	const top = "/\x00" // no link can spell this, so none that leaves comes back
	abs, err := follow(top, name, func(step string) (string, error) {
		if rel, ok := below(top, step); ok {
			return fs.ReadLink(fsys, rel)
		}
		return "", fs.ErrInvalid
	}, func(step string) string { return step })
	rel, ok := below(top, abs)
	if err == nil && !ok {
		err = errors.New("it is a link that is absolute or leaves the project")
	}
	return rel, err
}

// instruct adds to the text the instructions of each folder between the top
// and rel that the agent has not seen, outermost first. Those that would make
// the result too long wait for the next call that touches their folder.
func (j *job) instruct(fsys fs.FS, rel string) {
	dir, room := "", MaxInstructionBytes
	for part := range strings.SplitSeq(rel, "/") {
		dir = path.Join(dir, part)
		if dir == "." || room <= 0 || (dir == rel && j.req.Op != List) {
			return
		}
		name := instructionFile(fsys, dir)
		if name == "" || slices.Contains(j.req.Known.Instructions, valid(name)) {
			continue
		}
		j.resp.Instructions = append(j.resp.Instructions, valid(name))
		found, err := LoadInstructions(fsys, dir)
		if err != nil {
			j.resp.Text += fmt.Sprintf("\n\n[These instructions were not loaded: %v]", err)
			continue
		}
		found = found.Redact(j.req.Secrets)
		room -= len(found.Text)
		j.resp.Text += fmt.Sprintf("\n\n[The project's instructions for work under %s/, from %s:]\n%s", display(dir), path.Base(name), found.Text)
	}
}
