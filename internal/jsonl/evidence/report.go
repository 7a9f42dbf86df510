package evidence

import (
	"errors"
	"fmt"

	"github.com/harness/harness/internal/jsonl/scalar"
)

// MaxListed bounds each list of findings in a report.
const MaxListed = 1000

// ErrNoWitness marks a nonce that does not have exactly one witness.
var ErrNoWitness = errors.New("no witness")

// Report is the evidence in a history.
type Report struct {
	Rows, Copies int // distinct rows, and further appearances of them
	Unreadable   Findings[Fault]
	Collisions   Findings[Collision]

	rows     []distinct
	alike    map[fingerprint]int // the newest row that has it
	ids      map[name]int        // the first row that has it
	nonces   map[name]int
	seqs     map[float64]int
	carriers map[string]*carrier // nil while no row has the nonce
}

// Findings counts things, and lists the first [MaxListed].
type Findings[T any] struct {
	Count int
	First []T
}

// Add records one more.
func (f *Findings[T]) Add(finding T) {
	if f.Count++; len(f.First) < MaxListed {
		f.First = append(f.First, finding)
	}
}

// Fault is what is wrong with a row.
type Fault struct {
	Place Place
	Cause string
}

func (f Fault) String() string { return f.Place.String() + ": " + f.Cause }

// Collision is two different rows with one identity.
type Collision struct {
	On            string // id, sequence or nonce
	First, Second Place
}

func (c Collision) String() string {
	return fmt.Sprintf("%v and %v differ, and have one %s", c.First, c.Second, c.On)
}

// Witness is the one row that carries a nonce.
type Witness struct {
	Place Place
	Seq   int64
}

type distinct struct {
	place Place
	alike int // an older row with its fingerprint, or -1
	rival int // a row that it collides with, or -1
}

// fingerprint only picks the rows whose bytes are worth comparing.
type fingerprint struct {
	size   int64
	digest [4]byte
}

// name stands for an id or a nonce. A false match could only deny a witness.
type name [16]byte

func nameOf(t scalar.Text) name {
	digest := t.Digest()
	return name(digest[:])
}

type carrier struct {
	index  int
	seq    int64
	barred string
}

func newReport(nonces []string) *Report {
	r := &Report{
		alike: map[fingerprint]int{}, ids: map[name]int{}, nonces: map[name]int{},
		seqs: map[float64]int{}, carriers: map[string]*carrier{},
	}
	for _, nonce := range nonces {
		r.carriers[nonce] = nil
	}
	return r
}

// Witness returns the witness of a nonce that was in the query. If there is not
// exactly one, the error wraps [ErrNoWitness] and says why.
func (r *Report) Witness(nonce string) (Witness, error) {
	c, asked := r.carriers[nonce]
	why := "no readable row carries it"
	switch {
	case !asked:
		return Witness{}, fmt.Errorf("nonce %q was not in the query", nonce)
	case c == nil:
	case r.rows[c.index].rival >= 0:
		why = fmt.Sprintf("%v carries it, but collides with %v", r.rows[c.index].place, r.rows[r.rows[c.index].rival].place)
	case c.barred != "":
		why = fmt.Sprintf("%v carries it, but %s", r.rows[c.index].place, c.barred)
	default:
		return Witness{Place: r.rows[c.index].place, Seq: c.seq}, nil
	}
	return Witness{}, fmt.Errorf("nonce %q has %w: %s", nonce, ErrNoWitness, why)
}

// add records a row, and sets its Index and Copy.
func (r *Report) add(e *Entry, sameBytes func(Place) (bool, error)) error {
	key := fingerprint{size: e.End - e.Start, digest: [4]byte(e.Row.SHA256[:])}
	newest, ok := r.alike[key]
	if !ok {
		newest = -1
	}
	for i := newest; i >= 0; i = r.rows[i].alike {
		same, err := sameBytes(r.rows[i].place)
		if err != nil {
			return err
		}
		if same {
			e.Index, e.Copy = i, true
			r.Copies++
			return nil
		}
	}
	e.Index, r.alike[key] = r.Rows, r.Rows
	r.rows = append(r.rows, distinct{place: e.Place, alike: newest, rival: -1})
	r.Rows++
	if e.Unreadable != "" {
		r.Unreadable.Add(Fault{Place: e.Place, Cause: e.Unreadable})
	}
	r.addClaims(e)
	return nil
}

func (r *Report) addClaims(e *Entry) {
	if e.ID.Len > 0 {
		r.claim(r.ids, nameOf(e.ID), "id", e.Index)
	}
	if e.HasSeq {
		r.claim(r.seqs, e.Seq, "sequence", e.Index)
	}
	if e.Nonce.Len == 0 {
		return
	}
	r.claim(r.nonces, nameOf(e.Nonce), "nonce", e.Index)
	if c, asked := r.carriers[e.Nonce.Prefix]; asked && c == nil && e.Nonce.Whole() {
		r.carriers[e.Nonce.Prefix] = &carrier{index: e.Index, seq: int64(e.Seq), barred: e.Barred}
	}
}

func (r *Report) claim[K comparable](owners map[K]int, key K, on string, index int) {
	first, taken := owners[key]
	if !taken {
		owners[key] = index
		return
	}
	r.rows[first].rival, r.rows[index].rival = index, first
	r.Collisions.Add(Collision{On: on, First: r.rows[first].place, Second: r.rows[index].place})
}
