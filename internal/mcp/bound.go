package mcp

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"strings"
)

// The size in bytes of what a result shows, and of that with its remarks.
// Claude Code refuses a result of more than 25,000 tokens.
const (
	maxPage   = 40 << 10
	maxResult = maxPage + 1<<10
)

// clip returns valid UTF-8 that keeps at most limit bytes of text, and says what it left out.
func clip(text string, limit int) string {
	if len(text) > limit {
		text = fmt.Sprintf("%s [and %d more bytes]", strings.ToValidUTF8(text[:limit], ""), len(text)-limit)
	}
	return strings.ToValidUTF8(text, "?")
}

func encode[T any](value T) string {
	data, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		panic(fmt.Sprintf("encode a %T: %v", value, err))
	}
	return string(data)
}

// array encodes as many items as fit, and counts the rest on a second line.
func array[T any](items []T) string {
	var kept []string
	size := 0
	for _, item := range items {
		text := encode(item)
		if size += len(text) + 1; size > maxPage {
			return fmt.Sprintf("[%s]\n%d more do not fit.", strings.Join(kept, ","), len(items)-len(kept))
		}
		kept = append(kept, text)
	}
	return "[" + strings.Join(kept, ",") + "]"
}

// page keeps one part of a stream of any length.
type page struct {
	from, total int
	kept        []byte
}

func (p *page) take(data []byte) {
	wanted := data[min(len(data), max(0, p.from-p.total)):]
	p.kept = append(p.kept, wanted[:min(len(wanted), maxPage-len(p.kept))]...)
	p.total += len(data)
}

// cut returns the part, which ends with a whole line if it can, and where the next begins.
func (p *page) cut() (text string, next int) {
	kept := p.kept
	if end := bytes.LastIndexByte(kept, '\n'); p.from+len(kept) < p.total && end >= 0 {
		kept = kept[:end+1]
	}
	return string(kept), p.from + len(kept)
}
