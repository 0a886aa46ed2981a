package block

import (
	"hash/maphash"
	"sync"

	"github.com/parquetfs/parquetfs/chunk"
	"github.com/parquetfs/parquetfs/internal/cache"
)

// recent keeps the pieces that were last decoded for a part of their bytes, in
// buffers that are used over and over. Most such pieces are wanted once more, by
// the next file, and never again. Putting each in the cache would cost more than
// decoding it, in page faults on fresh memory, and would push out what is useful.
type recent struct {
	seed   maphash.Seed
	slots  []recentSlot
	budget *cache.Cache // which the buffers count against
}

// newRecent takes at most an eighth of the budget.
func newRecent(budget *cache.Cache) recent {
	count := max(1, min(budget.Limit()/8/maxRecentPiece, maxRecentSlots))
	return recent{seed: maphash.MakeSeed(), slots: make([]recentSlot, count), budget: budget}
}

const (
	maxRecentSlots = 32
	maxRecentPiece = chunk.MaxFrame
	// A compressed piece earns its place in the cache by being decoded this often.
	decodesToCache = 3
	// decodeSlack is spare capacity that lets the zstd decoder copy in wide steps.
	decodeSlack = 64
)

type recentSlot struct {
	mu    sync.Mutex
	key   cache.Key
	plain []byte // empty unless it holds the piece at key
	// tally counts the decodes of pieces that passed through, until others that
	// hash alike take their places.
	tally [256]struct {
		hash    uint32
		decodes uint8
	}
}

// read copies from a piece at an offset. It reports false, having done nothing,
// for a piece that belongs in the cache.
func (r *recent) read(dst []byte, key cache.Key, p piece, off int64, pieces seekMap) (bool, error) {
	if p.plainSize() > maxRecentPiece {
		return false, nil
	}
	// Neighbours, which one read may need together, get different slots.
	hash := maphash.Comparable(r.seed, subkey(key, 0, 0)) + uint64(p.start.plain/(maxRecentPiece/4))
	slot := &r.slots[hash%uint64(len(r.slots))]
	slot.mu.Lock()
	defer slot.mu.Unlock()
	if slot.key != key || len(slot.plain) == 0 {
		compressed := p.storedSize() < p.plainSize()-p.plainSize()/8
		if compressed && slot.count(maphash.Comparable(r.seed, key)) >= decodesToCache {
			return false, nil
		}
		if slot.plain == nil {
			slot.plain = newPlain(maxRecentPiece + decodeSlack)
			r.budget.Lend(min(int64(cap(slot.plain)), r.budget.Limit()/8))
		}
		slot.plain = slot.plain[:0]
		if err := pieces.decode(slot.plain[:p.plainSize():p.plainSize()+decodeSlack], p); err != nil {
			return true, err
		}
		slot.key, slot.plain = key, slot.plain[:p.plainSize()]
	}
	copy(dst, slot.plain[off:])
	return true, nil
}

func (s *recentSlot) count(hash uint64) int {
	entry := &s.tally[hash%uint64(len(s.tally))]
	if entry.hash != uint32(hash>>24) {
		entry.hash, entry.decodes = uint32(hash>>24), 0
	}
	entry.decodes = min(entry.decodes+1, decodesToCache)
	return int(entry.decodes)
}
