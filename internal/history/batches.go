package history

// batchRows and batchBytes bound what [Batches] holds in memory.
const (
	batchRows  = 4096
	batchBytes = 8 << 20
)

// Batches appends any number of rows, a bounded group at a time.
type Batches struct {
	store *Store
	after int64
	rows  []Row
	size  int
}

// Batches begins appending after a row, and cuts any rows past that one.
func (s *Store) Batches(after int64) *Batches { return &Batches{store: s, after: after} }

// Add appends a row. It is durable at the latest after Flush.
func (b *Batches) Add(row Row) error {
	b.rows, b.size = append(b.rows, row), b.size+len(row.Text)+len(row.Raw)
	for _, image := range row.Images {
		b.size += len(image.Data)
	}
	if len(b.rows) < batchRows && b.size < batchBytes {
		return nil
	}
	return b.Flush()
}

// Flush makes every row added so far durable.
func (b *Batches) Flush() error {
	if len(b.rows) == 0 {
		return nil
	}
	_, err := b.store.Append(b.after, b.rows...)
	b.after, b.rows, b.size = b.End(), nil, 0
	return err
}

// End returns the number of the last row added.
func (b *Batches) End() int64 { return b.after + int64(len(b.rows)) }
