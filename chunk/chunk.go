// Package chunk decides where to cut data, so that two versions of it are cut
// in the same places and share most of their pieces. It knows nothing of
// Parquet files, and has a rule for each of three scales:
//
//   - [Column] ends pages where Apache Arrow's content-defined chunker does.
//   - [EndsPage] and [EndsGroup] end pages and row groups of whole files by each
//     file's SHA-256. They have no state, so versions fall back into step at
//     the first cut after an edit.
//   - [Frame] cuts a run of bytes into compression frames.
//
// The cuts are part of the format: changing a rule would stop new files from
// sharing bytes with old ones.
package chunk

import (
	"crypto/md5"
	"encoding/binary"
	"sync"
)

// window is how many of the latest bytes a gear hash depends on.
const window = 64

// gearTable gives each byte its term in a gear hash: hash = hash<<1 + table[b].
type gearTable [256]uint64

// gearTables returns Arrow's tables. MD5 is only a source of fixed numbers.
var gearTables = sync.OnceValue(func() *[matchesPerCut]gearTable {
	var tables [matchesPerCut]gearTable
	var seed [128]byte
	for t := range tables {
		for b := range tables[t] {
			for i := range 64 {
				seed[i], seed[64+i] = byte(t), byte(b)
			}
			sum := md5.Sum(seed[:])
			tables[t][b] = binary.BigEndian.Uint64(sum[:])
		}
	}
	return &tables
})

// roll returns the hash after data.
func (t *gearTable) roll(hash uint64, data []byte) uint64 {
	for _, b := range data {
		hash = hash<<1 + t[b]
	}
	return hash
}

// seek rolls data into the hash until the hash is under limit, which is to say
// that its top bits are zero. It returns the hash and how many bytes it took.
func (t *gearTable) seek(hash, limit uint64, data []byte) (_ uint64, n int, found bool) {
	_ = t[0]
	for ; n+4 <= len(data); n += 4 {
		// Each pair of bytes adds one step to the chain of dependent
		// instructions; the hash between them is worked out on the side.
		d := data[n : n+4 : n+4]
		a, b := t[d[0]], t[d[1]]
		if odd := hash<<1 + a; odd < limit {
			return odd, n + 1, true
		}
		hash = hash<<2 + (a<<1 + b)
		if hash < limit {
			return hash, n + 2, true
		}
		a, b = t[d[2]], t[d[3]]
		if odd := hash<<1 + a; odd < limit {
			return odd, n + 3, true
		}
		hash = hash<<2 + (a<<1 + b)
		if hash < limit {
			return hash, n + 4, true
		}
	}
	for ; n < len(data); n++ {
		hash = hash<<1 + t[data[n]]
		if hash < limit {
			return hash, n + 1, true
		}
	}
	return hash, n, false
}
