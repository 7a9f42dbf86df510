package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/harness/harness/budgets"
	"github.com/harness/harness/internal/sandbox/confine"
	"github.com/harness/harness/internal/sandbox/wire"
	"github.com/harness/harness/internal/tool/filetool"
)

// File carries out a file tool's request inside the sandbox; what it wrote is
// durable on return. It fills in the request's Project. If ctx has already
// ended nothing is done, and otherwise a healthy helper finishes the request.
// Any other error means that the outcome is unknown.
func (h *Helper) File(ctx context.Context, req filetool.Request) (filetool.Response, error) {
	if err := ctx.Err(); err != nil {
		return filetool.Response{}, err
	}
	if h.config.ReadOnly && req.Op.Changes() {
		return filetool.Response{Failed: true, Text: readOnlyHint}, nil
	}
	req.Project = h.config.Project
	late, cancel := outlast(ctx)
	defer cancel()
	reply, err := h.link.ask(late, wire.Request{File: &req})
	if err != nil {
		return filetool.Response{}, fmt.Errorf("%s %q in the sandbox: %w", req.Op, req.Path, err)
	}
	resp := *reply.File
	if resp.Failed {
		target := cmp.Or(replacePrefix(under(req.Path), h.config.Project, h.WorkDir()), filepath.Join(h.WorkDir(), req.Path))
		hint := h.hiddenHint(target)
		if req.Op.Changes() {
			hint = h.denialHint(target, confine.Write)
		}
		if hint != "" {
			resp.Text += "\n" + hint
		}
	}
	if len(reply.Notices) > 0 {
		resp.Text += "\n" + strings.Join(reply.Notices, "\n")
	}
	if o := h.config.Overlay; o != nil && len(resp.Written) > 0 {
		if err := syncUpper(o.Upper, resp.Written[len(resp.Written)-1], &resp.Work); err != nil {
			return resp, fmt.Errorf("%s %q: the file was written, but may not survive a power loss: %w", req.Op, req.Path, err)
		}
	}
	return resp, nil
}

// syncUpper does what a volatile overlay skips. Every folder on the way is
// synced, since the write may have copied any of them up.
func syncUpper(upper, name string, work *budgets.Ledger) error {
	if strings.ContainsRune(name, utf8.RuneError) { // it stands for bytes that we are not told
		work.Charge(budgets.Syncs, 1)
		syscall.Sync()
		return nil
	}
	root, err := os.OpenRoot(upper)
	if err != nil {
		return err
	}
	defer root.Close()
	for ; ; name = path.Dir(name) {
		work.Charge(budgets.Syncs, 1)
		if err := syncIn(root, name); err != nil || name == "." {
			return err
		}
	}
}

func syncIn(root *os.Root, name string) error {
	f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENXIO) {
		return nil // a background job has deleted it already
	}
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}
