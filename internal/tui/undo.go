package tui

import (
	"encoding/json/v2"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/wire"
	"github.com/harness/harness/internal/workspace"
)

// maxPreviewPaths is the most paths of one kind that the preview of an undo lists.
const maxPreviewPaths = 1000

// showReversal shows the response to an undo, its preview or a redo.
func (m *model) showReversal(op core.TransferOp, resp wire.Response) {
	style, title, text := good, "Done.", resp.Text
	if op == core.PreviewUndo {
		var report workspace.Report
		if err := json.Unmarshal([]byte(text), &report); err != nil {
			m.say(bad, "%v", err)
			return
		}
		style, title, text = warning, "To go ahead, type: /undo yes", report.DescribePreview(maxPreviewPaths)
	}
	if resp.Code == core.Conflict {
		style, title = bad, "That conflicts with later edits."
	}
	m.report(style, title, text)
}
