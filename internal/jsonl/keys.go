package jsonl

import (
	"bytes"
	"crypto/sha256"
	"hash"
	"hash/maphash"
	"math"
)

const (
	// A key of up to shortKey bytes stands for itself. A longer one stands as
	// its digest after a mark, which together are longer than any short key.
	shortKey   = sha256.Size
	keyBuckets = 1 << 12
)

// keyStack holds the keys of the open objects, the innermost last. It is a
// chained hash table whose chains run from new to old, so that a search ends at
// the first key of an outer object, and closing an object unlinks from the front.
type keyStack struct {
	seed    maphash.Seed
	buckets *[keyBuckets]int32 // 1 + the index of the newest entry
	entries []keyEntry
	names   []byte // the entries' names, then the key being read
	used    int32  // how much of names the entries take
	long    bool   // the key being read goes to digest
	digest  hash.Hash
}

type keyEntry struct {
	start, end int32 // in names
	older      int32 // what its bucket held before
	hash       uint32
}

func (k *keyStack) size() int32 { return int32(len(k.entries)) }

// write takes a piece of the key being read.
func (k *keyStack) write(piece []byte) {
	if !k.long && len(k.names)-int(k.used)+len(piece) <= shortKey {
		k.names = append(k.names, piece...)
		return
	}
	if k.digest == nil {
		k.digest = sha256.New()
	}
	if !k.long {
		k.digest.Reset()
		k.digest.Write(k.names[k.used:])
		k.names, k.long = k.names[:k.used], true
	}
	k.digest.Write(piece)
}

// push ends the key being read, and reports whether it is new to the object
// whose entries begin at first. The name is valid until the next write.
func (k *keyStack) push(first int32) (name []byte, fresh bool) {
	if k.buckets == nil {
		k.seed, k.buckets = maphash.MakeSeed(), new([keyBuckets]int32)
	}
	if k.long {
		k.names, k.long = k.digest.Sum(append(k.names, '#')), false
	}
	name = k.names[k.used:]
	sum := uint32(maphash.Bytes(k.seed, name))
	bucket := &k.buckets[sum%keyBuckets]
	for n := *bucket; n > first; n = k.entries[n-1].older {
		if e := k.entries[n-1]; e.hash == sum && bytes.Equal(k.names[e.start:e.end], name) {
			k.names = k.names[:k.used]
			return name, false
		}
	}
	k.entries = append(k.entries, keyEntry{start: k.used, end: int32(len(k.names)), older: *bucket, hash: sum})
	*bucket, k.used = k.size(), int32(len(k.names))
	return name, true
}

// popTo forgets every entry from first on.
func (k *keyStack) popTo(first int32) {
	for n := k.size(); n > first; n-- {
		e := k.entries[n-1]
		k.buckets[e.hash%keyBuckets], k.used = e.older, e.start
	}
	k.entries, k.names = k.entries[:first], k.names[:k.used]
}

func (k *keyStack) reset() {
	k.popTo(0)
	k.long = false
}

// inOrder takes the object's next key, and reports whether ECMAScript would
// list it there: array indices come first, in rising order.
func (l *level) inOrder(name []byte) bool {
	index, ok := arrayIndex(name)
	if !ok {
		l.nextIndex = math.MaxUint32
		return true
	}
	ok = index >= l.nextIndex
	l.nextIndex = index + 1
	return ok
}

// arrayIndex reads a plainly written integer below 2³² − 1.
func arrayIndex(name []byte) (uint32, bool) {
	if len(name) == 0 || len(name) > 10 || name[0] == '0' && len(name) > 1 {
		return 0, false
	}
	var n uint64
	for _, c := range name {
		if !isDigit(c) {
			return 0, false
		}
		n = n*10 + uint64(c-'0')
	}
	return uint32(n), n < math.MaxUint32
}
