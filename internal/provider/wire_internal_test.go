package provider

import (
	"encoding/json/jsontext"
	"slices"
	"strings"
	"testing"
)

func TestALargeReplyIsNotCopiedIntoTheRequest(t *testing.T) {
	member := `"` + strings.Repeat("x", largestPage) + `"`
	raw := jsontext.Value("[" + member + "]")
	var w wire
	w.text("before,")
	w.elements(raw)
	w.text(",after")
	if body := slices.Concat(w.pages...); string(body) != "before,"+member+",after" || int64(len(body)) != w.size {
		t.Errorf("the body has %d bytes and size is %d, expected the member between its neighbours", len(body), w.size)
	}
	if &w.pages[1][0] != &raw[1] || raw[len(raw)-1] != ']' {
		t.Error("the second page must share the row's bytes, and leave them unchanged")
	}
}
