package acp

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/settings"
	"github.com/harness/harness/internal/tool/filetool"
	"github.com/harness/harness/internal/wire"
)

// resumeCommand, after a slash, is the prompt that lifts a pause or a Stop.
const resumeCommand = "resume"

// requestOf makes a prompt into a request. Links stay where they were typed,
// and the content of files comes after the words.
func requestOf(prompt []sdk.ContentBlock) (wire.Request, error) {
	req := wire.Request{Op: wire.Send, Agent: core.Root}
	var words, attached strings.Builder
	for i, block := range prompt {
		var err error
		switch {
		case block.Text != nil && i > 0 && prompt[i-1].Text != nil:
			words.WriteString("\n" + block.Text.Text)
		case block.Text != nil:
			words.WriteString(block.Text.Text)
		case block.ResourceLink != nil:
			words.WriteString(link(block.ResourceLink.Uri))
		case block.Image != nil:
			err = addImage(&req, "an image", block.Image.Data)
		case block.Resource != nil && block.Resource.Resource.TextResourceContents != nil:
			file := block.Resource.Resource.TextResourceContents
			words.WriteString(link(file.Uri))
			attached.WriteString(wire.Attachment(placeOf(file.Uri), file.Text))
		case block.Resource != nil && block.Resource.Resource.BlobResourceContents != nil:
			file := block.Resource.Resource.BlobResourceContents
			words.WriteString(link(file.Uri))
			if err = addImage(&req, placeOf(file.Uri), file.Blob); errors.Is(err, filetool.ErrNotImage) {
				err = nil // the link has to do
			}
		default:
			err = errors.New("a prompt can hold text, images, links and files, but no audio")
		}
		if err != nil {
			return req, err
		}
	}
	req.Text = strings.TrimSpace(words.String()) + attached.String()
	switch {
	case len(req.Images) > 0:
		req.Text = cmp.Or(req.Text, "[The user sent only an image.]")
	case req.Text == "/"+resumeCommand:
		return wire.Request{Op: wire.Control, Agent: core.Root, Verb: core.VerbResume, Scope: core.All}, nil
	}
	return req, nil
}

func link(uri string) string { return "<" + placeOf(uri) + ">" }

// placeOf gives a local file as the path that tools take, with any range of lines.
func placeOf(uri string) string {
	u, err := url.Parse(uri)
	switch {
	case err != nil || u.Scheme != "file" || u.Host != "" && u.Host != "localhost" || u.Path == "":
		return uri
	case u.Fragment != "":
		return u.Path + "#" + u.Fragment
	default:
		return u.Path
	}
}

func addImage(req *wire.Request, name, encoded string) error {
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return fmt.Errorf("cannot use %.200s: %w", name, err)
	}
	image, err := filetool.Image(data)
	if err != nil {
		return fmt.Errorf("cannot use %.200s: %w", name, err)
	}
	req.Images = append(req.Images, image)
	return nil
}

// serversOf returns the editor's MCP servers as settings.
func serversOf(offered []sdk.McpServer) ([]settings.Server, error) {
	var servers []settings.Server
	for _, o := range offered {
		var s settings.Server
		switch {
		case o.Stdio != nil:
			s = settings.Server{Name: o.Stdio.Name, Command: o.Stdio.Command, Args: append([]string(nil), o.Stdio.Args...)}
			for _, v := range o.Stdio.Env {
				put(&s.Env, v.Name, v.Value)
			}
		case o.Http != nil:
			s = settings.Server{Name: o.Http.Name, URL: o.Http.Url}
			for _, h := range o.Http.Headers {
				put(&s.Headers, h.Name, h.Value)
			}
		default:
			return nil, problem(codeInvalid, "an MCP server must use stdio or streamable HTTP")
		}
		if err := s.Check(); err != nil {
			return nil, problem(codeInvalid, "%v", err)
		}
		servers = append(servers, s)
	}
	return servers, nil
}

func put(values *map[string]string, name, value string) {
	if *values == nil {
		*values = map[string]string{}
	}
	(*values)[name] = value
}
