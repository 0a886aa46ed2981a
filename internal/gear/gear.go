// Package gear is the rolling hash by which data is cut where its content says.
//
// Each user has a rule of its own, because each rule is fixed by something else: package
// chunk follows Apache Arrow, package xet follows the Hub's protocol, and a history
// follows the pieces that it has stored.
package gear

import (
	"math/rand/v2"
	"sync"
)

// Window is how many of the latest bytes a hash depends on.
const Window = 64

// Table gives each byte its term in the hash: hash = hash<<1 + table[b].
type Table [256]uint64

// Default returns the table for a rule that no other program has to follow. Another table
// would cost each history some sharing once, and nothing else, since it stores its cuts.
var Default = sync.OnceValue(func() *Table {
	table, random := new(Table), rand.NewPCG(1, 2)
	for i := range table {
		table[i] = random.Uint64()
	}
	return table
})

// Roll returns the hash after data.
func (t *Table) Roll(hash uint64, data []byte) uint64 {
	for _, b := range data {
		hash = hash<<1 + t[b]
	}
	return hash
}

// Find rolls data into the hash until the hash is under limit, which is to say
// that its top bits are zero. It returns the hash and how many bytes it took.
func (t *Table) Find(hash, limit uint64, data []byte) (_ uint64, n int, found bool) {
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
