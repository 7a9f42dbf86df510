package capture

import (
	"bytes"

	"github.com/harness/harness/internal/redact"
)

// The size of a batch, beyond what a Buffer keeps. It is larger once only the
// tail of each batch is needed.
const (
	batchBytes         = 64 << 10
	tailOnlyBatchBytes = 512 << 10
)

// A SecretSource returns the secrets to redact in batch. It is called after the
// command has written batch, so it can find those that the command itself stored.
type SecretSource func(batch []byte) *redact.Set

// redaction is the stage before a Buffer's head, tail, file and pattern.
type redaction struct {
	source  SecretSource
	secrets *redact.Set // the last result of source
	stream  redact.Stream
	batch   []byte
	// isLive says that the output is read while the command runs, so it is not batched.
	isLive bool
}

// Redact makes b replace the secrets from source before it stores, truncates or
// searches its output. Call it before the first write.
func (b *Buffer) Redact(source SecretSource) { b.redaction.source = source }

// writeRedacted adds p to the batch, and flushes that if it is due.
func (b *Buffer) writeRedacted(p []byte) {
	r := &b.redaction
	limit := batchBytes
	if b.needsOnlyTail() {
		limit = tailOnlyBatchBytes
	}
	if r.batch = append(r.batch, p...); r.isLive || len(r.batch) >= limit+2*b.half {
		b.flushBatch()
	}
}

// flushBatch redacts and stores the batch.
func (b *Buffer) flushBatch() {
	r := &b.redaction
	if len(r.batch) == 0 {
		return
	}
	batch := b.skipOmittedLines(r.batch)
	r.secrets = r.source(batch)
	b.store(r.stream.Redact(r.secrets, batch))
	r.batch = r.batch[:0]
	if b.pattern != nil && r.stream.PendingLength() > 0 {
		b.matchLine(append(bytes.Clone(b.line), r.stream.RedactPending(r.secrets)...))
	}
}

// needsOnlyTail reports whether more output can affect neither the head, the file nor the pattern.
func (b *Buffer) needsOnlyTail() bool {
	isSaving := b.path != "" && b.saveErr == nil && b.saved < FileLimit
	return !isSaving && b.pattern == nil && b.total > int64(2*b.half)
}

// skipOmittedLines counts and drops the lines of batch that the output will
// omit, and returns the rest. No secret spans lines, so the rest is redacted as
// it would have been.
func (b *Buffer) skipOmittedLines(batch []byte) []byte {
	if !b.needsOnlyTail() {
		return batch
	}
	skipCount := bytes.LastIndexByte(batch[:max(0, len(batch)-2*b.half)], '\n') + 1
	if skipCount > 0 {
		b.total += int64(b.redaction.stream.PendingLength() + skipCount)
		b.redaction.stream, b.tail = redact.Stream{}, b.tail[:0]
	}
	return batch[skipCount:]
}

// getPending returns the redacted form of the output that the stream withholds.
func (b *Buffer) getPending() []byte {
	return []byte(b.redaction.stream.RedactPending(b.redaction.secrets))
}

// endRedaction stores all remaining output.
func (b *Buffer) endRedaction() {
	b.flushBatch()
	b.store(b.getPending())
	b.redaction.stream, b.redaction.batch = redact.Stream{}, nil
}
