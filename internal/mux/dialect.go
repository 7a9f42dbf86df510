package mux

import (
	"slices"

	"github.com/harness/harness/internal/jsonl"
	"github.com/harness/harness/internal/jsonl/evidence"
	"github.com/harness/harness/internal/jsonl/shape"
)

// Dialect returns mux's row format, for one survey.
func Dialect() evidence.Dialect {
	p := new(probe)
	return evidence.Dialect{
		Schema: rowSchema(),
		Raw:    p.write,
		Claims: func(row jsonl.Row, v shape.Value, readable bool) evidence.Claims {
			marker := p.endRow()
			if readable {
				return claims(row, v, marker)
			}
			if marker.word {
				return evidence.Claims{Boundary: evidence.PossibleReset}
			}
			return evidence.Claims{}
		},
	}
}

func claims(row jsonl.Row, v shape.Value, marker sighting) evidence.Claims {
	meta := v.Get("metadata")
	seq := meta.Get("historySequence")
	c := evidence.Claims{
		ID: v.Get("id").Text, Nonce: meta.Get("compactionReplacementNonce").Text,
		Seq: seq.Number, HasSeq: seq.Kind == shape.Number, Boundary: boundary(row, v, marker),
	}
	switch {
	case v.Get("role").Is("system"):
		c.Barred = "it is a system row"
	case marker.key:
		c.Barred = "it may hold a reset marker"
	case c.ID.Len == 0 || !seq.IsInteger(0):
		c.Barred = "it lacks an id or a sequence number"
	}
	return c
}

// boundary judges a readable row. Its text may discuss resets, and its tools
// may return them: only the metadata marks one, unless the row is in doubt.
func boundary(row jsonl.Row, v shape.Value, marker sighting) evidence.Boundary {
	meta := v.Get("metadata")
	kind, compacted := meta.Get("contextBoundaryKind"), meta.Get("compacted")
	switch {
	case kind.Is("reset"):
		return evidence.Reset
	case marker.mangled, marker.key && (row.DuplicateKeys || !row.ValidUTF8),
		kind.Kind != shape.Absent && kind.Kind != shape.Null && !kind.Is("compaction"):
		return evidence.PossibleReset
	case v.Get("role").Is("assistant") && meta.Get("compactionBoundary").True && meta.Get("compactionEpoch").IsInteger(1) &&
		(compacted.True || meta.Get("idleCompacted").True || slices.ContainsFunc([]string{"user", "idle", "heartbeat"}, compacted.Is)):
		return evidence.Compaction
	}
	return evidence.NoBoundary
}
