package filetool

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/harness/harness/budgets"
)

// MaxChangeBytes is the size of the largest file that write and edit take or make.
const MaxChangeBytes = 32 << 20

const changeAdvice = "use bash for a file this large"

func changeAllowance(op Op) budgets.Allowance {
	return budgets.Allowance{Job: string(op), Counter: budgets.PeakBytes, Limit: MaxChangeBytes}
}

func checkChangeSize(op Op, size int) error {
	if err := changeAllowance(op).Check(int64(size)); err != nil {
		return fmt.Errorf("%w; %s", err, changeAdvice)
	}
	return nil
}

// A target is a file about to be changed.
type target struct {
	root    *os.Root
	name    string
	content []byte
	info    fs.FileInfo // nil if the file does not exist
}

func (j *job) change(root *os.Root, at place) error {
	switch {
	case at.volume:
		return errVolumeWrite
	case at.rel == "":
		return fmt.Errorf("it leads to %s, outside the workspace; write and edit change only files inside it", display(at.abs))
	case strings.HasSuffix(j.req.Path, "/"):
		return errors.New("a path that ends in / names a directory; name a file")
	}
	t := target{root: root, name: at.rel}
	var err error
	t.content, t.info, err = j.load(Confined(root), t.name, changeAllowance(j.req.Op), changeAdvice)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && j.req.Op == Edit:
		return errors.New("there is no such file; check the path, or create the file with write")
	case err != nil && !missing:
		return err
	case !missing && t.info.Mode()&0o222 == 0: // a rename would replace it all the same
		return errors.New("the file is marked read-only, perhaps because it is generated; if it is meant to change, `chmod u+w` it first")
	case j.req.Op == Edit:
		return j.edit(t)
	}
	return j.write(t)
}

func (j *job) write(t target) error {
	if err := checkChangeSize(Write, len(j.req.Content)); err != nil {
		return err
	}
	content, note, err := j.buildContent(t)
	if err == nil {
		err = checkChangeSize(Write, len(content))
	}
	if err == nil {
		err = j.replace(t, content)
	}
	if err != nil {
		return err
	}
	verb := "Replaced"
	if t.info == nil {
		verb = "Created"
	}
	j.resp.Version = j.version(content)
	j.resp.Text = fmt.Sprintf("%s %s (%s).%s", verb, display(t.name), count(len(content), "byte"), note)
	return nil
}

// buildContent returns the bytes that a write stores in t, and sentences that
// say how they differ from the request's Content.
//
// It refuses to replace a version that the agent has not read. A file with no
// recorded version is refused too, so that naming it in a way that links do not
// explain (a hard link, another letter case) gains nothing.
func (j *job) buildContent(t target) (content []byte, note string, err error) {
	if string(t.content) == j.req.Content {
		return t.content, "", nil
	}
	switch seen := j.req.Known.Versions[j.resp.Path]; {
	case len(t.content) == 0:
	case seen == "":
		return nil, "", errors.New("the file exists and you have not read it; read it first, or change part of it with edit")
	case seen != j.version(t.content):
		return nil, "", errors.New("the file has changed since you read it; read it again first, or change part of it with edit")
	}
	old := newOverwrite(t, j.req.Secrets, j.req.Known.getUnread(j.resp.Path))
	result, err := old.apply(j.req.Content)
	j.resp.Unread = result.unread
	return result.content, result.note, err
}

// encoding describes the bytes of a file that read shows as U+FFFD.
type encoding struct{ isUTF8, hasNUL bool }

func detectEncoding(content string) encoding {
	return encoding{isUTF8: utf8.ValidString(content), hasNUL: strings.Contains(content, "\x00")}
}

// checkText refuses added text that would give the file two encodings, or that
// would store U+FFFD instead of the bytes that read shows that way.
func (e encoding) checkText(added string) error {
	switch {
	case isASCII(added):
	case strings.Contains(added, "\uFFFD") && e.hasNUL:
		return errors.New("the file holds NUL bytes, which read shows as \uFFFD, and the new text would store that mark instead; " +
			"use edit with text that leaves the marks out")
	case !e.isUTF8:
		return errors.New("the file is not UTF-8, so non-ASCII text would corrupt it; " +
			"edit it with ASCII text only, or convert it first with `iconv`")
	}
	return nil
}

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf })
}
