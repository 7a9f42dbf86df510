package servers

import (
	"cmp"
	"encoding/json/v2"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/tool/filetool"
)

// MaxImages is how many pictures one result may hold.
const MaxImages = 4

// Result is how a call ended. Its text is as long as the server made it, up to
// the 16 MiB of one message, and is never empty.
type Result struct {
	Text   string
	Images []history.Image
	Failed bool
}

func resultOf(reply *mcp.CallToolResult) Result {
	r := Result{Failed: reply.IsError}
	var parts []string
	for _, content := range reply.Content {
		parts = append(parts, r.take(content))
	}
	if len(parts) == 0 && reply.StructuredContent != nil {
		text, err := json.Marshal(reply.StructuredContent, json.Deterministic(true))
		if err != nil {
			text = fmt.Appendf(nil, "[The result cannot be shown: %v.]", err)
		}
		parts = append(parts, string(text))
	}
	r.Text = cmp.Or(strings.TrimSpace(strings.Join(parts, "\n")), "(no output)")
	return r
}

// take returns the words for one part of a result, and keeps it if it is a picture.
func (r *Result) take(content mcp.Content) string {
	switch c := content.(type) {
	case *mcp.TextContent:
		return c.Text
	case *mcp.ImageContent:
		return r.picture(c.Data)
	case *mcp.ResourceLink:
		return fmt.Sprintf("[%s: %s] %s", c.Name, c.URI, c.Description)
	case *mcp.EmbeddedResource:
		switch {
		case c.Resource == nil:
		case c.Resource.Blob == nil:
			return fmt.Sprintf("[%s]\n%s", c.Resource.URI, c.Resource.Text)
		case strings.HasPrefix(c.Resource.MIMEType, "image/"):
			return r.picture(c.Resource.Blob)
		}
	}
	return "[A part that is neither text nor a picture was left out.]"
}

func (r *Result) picture(data []byte) string {
	if len(r.Images) == MaxImages {
		return fmt.Sprintf("[A picture was left out: a result holds at most %d.]", MaxImages)
	}
	image, err := filetool.Image(data)
	if err != nil {
		return fmt.Sprintf("[A picture was left out: %v.]", err)
	}
	r.Images = append(r.Images, image)
	return fmt.Sprintf("[%s, %d bytes]", image.MediaType, len(data))
}
