// Package cache is a memory budget for whatever can be worked out
// again: decoded frames, seek maps, row groups of names, footers. Buffers that
// are kept elsewhere borrow their room from it.
//
// Values are immutable and shared. Eviction only drops the cache's reference,
// so a caller may go on using what it was given.
package cache

import (
	"errors"
	"sync"
	"sync/atomic"
)

// Key names a value. Owner keeps users of one cache apart, and each owner gives
// the other fields their meaning. A key always holds values of one type.
type Key struct {
	Owner uint64
	Kind  uint32
	A, B  int64
}

var owners atomic.Uint64

// NewOwner returns a Key.Owner that is unique in the process.
func NewOwner() uint64 { return owners.Add(1) }

// entryOverhead is roughly what an entry and its slot in the map take.
const entryOverhead = 192

var errAbandoned = errors.New("the load that this read waited for panicked")

type entry struct {
	key          Key
	value        any
	cost         int64
	newer, older *entry
}

// flight is a load in progress. Its results are set before done is released.
type flight struct {
	done  sync.WaitGroup
	value any
	err   error
}

// Cache holds the most recently used values that fit in its limit. It is safe
// for concurrent use.
type Cache struct {
	limit int64
	whole *Cache // nil unless this is a Part

	mu      sync.Mutex
	used    int64 // by entries and loans
	lent    int64 // by whole
	spared  Key   // see LoadCostly
	entries map[Key]*entry
	flights map[Key]*flight
	ring    entry // ring.older is the newest entry, ring.newer the oldest
}

// New returns a cache of at most limit bytes, its own bookkeeping included.
func New(limit int64) *Cache {
	c := &Cache{limit: limit, entries: map[Key]*entry{}, flights: map[Key]*flight{}, spared: Key{Owner: NewOwner()}}
	c.ring.newer, c.ring.older = &c.ring, &c.ring
	return c
}

// Part returns a cache of its own order and limit, which borrows what it uses from c.
func (c *Cache) Part(limit int64) *Cache {
	part := New(limit)
	part.whole = c
	return part
}

// Limit returns the limit that New was given.
func (c *Cache) Limit() int64 { return c.limit }

// Lend sets aside room for memory that the caller holds, or takes it back if size is
// negative. A borrower must keep to a share of the limit.
func (c *Cache) Lend(size int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.used += size
	c.trim()
}

// Grow adds to the cost of a value that has filled in some part of itself. One that
// has come to take three eighths of the cache is dropped, to start afresh.
func (c *Cache) Grow(k Key, size int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.touch(k); e != nil {
		e.cost, c.used = e.cost+size, c.used+size
		if e.cost > c.limit/8*3 {
			c.drop(e)
		}
		c.trim()
	}
}

// Get returns the value for k if the cache has it.
func Get[V any](c *Cache, k Key) (v V, ok bool) {
	c.mu.Lock()
	e := c.touch(k)
	c.mu.Unlock()
	if e == nil {
		return v, false
	}
	return typed[V](e.value), true
}

// Load returns the value for k, calling load if the cache lacks it. Concurrent
// calls for one key share one load, which may itself call Load for other keys.
// Neither an error nor a value larger than the cache is kept.
func Load[V any](c *Cache, k Key, load func() (v V, size int64, err error)) (V, error) {
	c.mu.Lock()
	return loadLocked(c, k, load)
}

// LoadCostly is Load for a value through which others are loaded. However many those
// are, they do not push it out until another such value is asked for.
func LoadCostly[V any](c *Cache, k Key, load func() (v V, size int64, err error)) (V, error) {
	c.mu.Lock()
	c.spared = k
	return loadLocked(c, k, load)
}

// loadLocked takes over the lock.
func loadLocked[V any](c *Cache, k Key, load func() (v V, size int64, err error)) (V, error) {
	if e := c.touch(k); e != nil {
		c.mu.Unlock()
		return typed[V](e.value), nil
	}
	if f := c.flights[k]; f != nil {
		c.mu.Unlock()
		f.done.Wait()
		return typed[V](f.value), f.err
	}
	f := &flight{err: errAbandoned}
	f.done.Add(1)
	c.flights[k] = f
	c.mu.Unlock()

	var size int64
	defer func() { c.land(k, f, size) }()
	v, size, err := load()
	f.value, f.err = v, err
	return v, err
}

// typed is a type assertion that lets a nil interface through as the zero V.
func typed[V any](value any) V {
	if value == nil {
		var zero V
		return zero
	}
	return value.(V)
}

// land ends a flight, and keeps its value if it is good and fits.
func (c *Cache) land(k Key, f *flight, size int64) {
	defer f.done.Done()
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.flights, k)
	if f.err != nil || size > c.limit-entryOverhead {
		return
	}
	e := &entry{key: k, value: f.value, cost: max(size, 0) + entryOverhead}
	c.entries[k] = e
	c.used += e.cost
	c.pushNewest(e)
	c.trim()
}

func (c *Cache) trim() {
	for e := c.ring.newer; c.used > c.limit && e != &c.ring; e = e.newer {
		if e.key != c.spared {
			c.drop(e)
		}
	}
	if c.whole != nil {
		c.whole.Lend(c.used - c.lent)
		c.lent = c.used
	}
}

func (c *Cache) drop(e *entry) {
	e.unlink()
	delete(c.entries, e.key)
	c.used -= e.cost
}

func (c *Cache) touch(k Key) *entry {
	e := c.entries[k]
	if e != nil && c.ring.older != e {
		e.unlink()
		c.pushNewest(e)
	}
	return e
}

func (c *Cache) pushNewest(e *entry) {
	e.newer, e.older = &c.ring, c.ring.older
	e.newer.older, e.older.newer = e, e
}

func (e *entry) unlink() {
	e.newer.older, e.older.newer = e.older, e.newer
}
