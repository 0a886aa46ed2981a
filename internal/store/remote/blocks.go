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

type blockKey struct {
	id    objectID
	index int64
}

// block is an aligned piece of a remote object, at hand or on its way. The
// fields after ready may be read once that is closed.
type block struct {
	key       blockKey
	age       *list.Element // nil while it is on its way
	wasRead   bool          // or is being waited for
	ready     chan struct{}
	data      []byte
	err       error
	abandoned bool // err only says that whoever was fetching it was closed
}

// blockCache holds the blocks used last, and those on their way, so that
// concurrent reads of one block share a request.
//
// A block that was fetched ahead is worth more than one that has been read, however
// old it is. So those are kept apart, and go first only if they take over three
// quarters of the cache. Reading ahead keeps to half.
type blockCache struct {
	limit int
	room  *cache.Cache // lends what the blocks take, unless it is nil

	mu     sync.Mutex
	blocks map[blockKey]*block
	// Both have blocks that have arrived, the oldest first.
	read, unread list.List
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
// new. The caller must settle the new ones. isRead is false for a fetch ahead.
func (c *blockCache) claim(id objectID, first, last int64, isRead bool) (all, claimed []*block) {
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
		}
		if isRead {
			c.markRead(b)
		}
		all = append(all, b)
	}
	return all, claimed
}

func (c *blockCache) markRead(b *block) {
	switch {
	case b.age == nil:
	case b.wasRead:
		c.read.MoveToBack(b.age)
	default:
		c.unread.Remove(b.age)
		b.age = c.read.PushBack(b)
	}
	b.wasRead = true
}

// settle gives a claimed block its bytes, or an error, which is not kept.
func (c *blockCache) settle(b *block, data []byte, err error) {
	b.data, b.err = data, err
	defer close(b.ready)
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case err != nil:
		delete(c.blocks, b.key)
		return
	case b.wasRead:
		b.age = c.read.PushBack(b)
	default:
		b.age = c.unread.PushBack(b)
	}
	if c.read.Len()+c.unread.Len() > c.limit {
		c.evict()
	} else if c.room != nil {
		c.room.Lend(blockSize)
	}
}

func (c *blockCache) evict() {
	from := &c.read
	if c.unread.Len() > c.limit*3/4 {
		from = &c.unread
	}
	delete(c.blocks, from.Remove(from.Front()).(*block).key)
}

// put keeps a block that came with opening its object.
func (c *blockCache) put(key blockKey, data []byte) {
	if _, claimed := c.claim(key.id, key.index, key.index, true); len(claimed) > 0 {
		c.settle(claimed[0], data, nil)
	}
}
