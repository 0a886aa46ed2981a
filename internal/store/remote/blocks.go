package remote

import (
	"container/list"
	"crypto/sha256"
	"sync"

	"github.com/parquetfs/parquetfs/internal/cache"
)

const (
	blockSize = 64 << 10
	// memoryBlocks holds a window of read-ahead, and as much that was read before.
	memoryBlocks = 2 * maxWindow / blockSize
)

// objectID is a hash of a remote object's location and version.
type objectID [16]byte

func idOf(location, version string) objectID {
	sum := sha256.Sum256([]byte(location + "\x00" + version))
	return objectID(sum[:])
}

// cacheKey differs from idOf, under which release 1360705 may have cached one file's bytes
// as another's.
func cacheKey(scope, version string) objectID { return idOf("2\x00"+scope, version) }

type blockKey struct {
	id    objectID
	index int64
}

// block is an aligned piece of a remote object, at hand or on its way. The
// fields after ready may be read once that is closed.
type block struct {
	key       blockKey
	age       *list.Element // nil while it is on its way
	ready     chan struct{}
	data      []byte
	err       error
	abandoned bool // err only says that whoever was fetching it was closed
}

// blockCache holds the blocks used last, and those on their way, so that
// concurrent reads of one block share a request.
type blockCache struct {
	limit int
	room  *cache.Cache // lends what the blocks take, unless it is nil

	mu     sync.Mutex
	blocks map[blockKey]*block
	byAge  list.List // of *block, the oldest first
}

// newBlockCache takes at most three eighths of room, which may be nil.
func newBlockCache(room *cache.Cache) *blockCache {
	c := &blockCache{limit: memoryBlocks, room: room, blocks: map[blockKey]*block{}}
	if room != nil {
		c.limit = int(max(1, min(room.Limit()/8*3/blockSize, memoryBlocks)))
	}
	return c
}

// claim returns the blocks from first to last, and those among them that are
// new. The caller must settle the new ones. A scan does not count as a use, so
// that what it has passed goes before what lies ahead of it.
func (c *blockCache) claim(id objectID, first, last int64, isScan bool) (all, claimed []*block) {
	all = make([]*block, 0, last-first+1)
	c.mu.Lock()
	defer c.mu.Unlock()
	for index := first; index <= last; index++ {
		key := blockKey{id, index}
		b := c.blocks[key]
		if b == nil {
			b = &block{key: key, ready: make(chan struct{})}
			c.blocks[key] = b
			claimed = append(claimed, b)
		} else if b.age != nil && !isScan {
			c.byAge.MoveToBack(b.age)
		}
		all = append(all, b)
	}
	return all, claimed
}

// settle gives a claimed block its bytes, or an error, which is not kept.
func (c *blockCache) settle(b *block, data []byte, err error) {
	b.data, b.err = data, err
	defer close(b.ready)
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		delete(c.blocks, b.key)
		return
	}
	b.age = c.byAge.PushBack(b)
	if c.byAge.Len() > c.limit {
		delete(c.blocks, c.byAge.Remove(c.byAge.Front()).(*block).key)
	} else if c.room != nil {
		c.room.Lend(blockSize)
	}
}

func (c *blockCache) put(key blockKey, data []byte) {
	if _, claimed := c.claim(key.id, key.index, key.index, false); len(claimed) > 0 {
		c.settle(claimed[0], data, nil)
	}
}
