package local

import (
	"container/list"
	"maps"
	"slices"
	"sync"

	"github.com/parquetfs/parquetfs/internal/sys"
)

// descriptorPool bounds the descriptors that local objects hold. Sources keep
// theirs for good until they fill half of it, so that no number of references
// or later shards can cost a table its own. The rest take turns.
type descriptorPool struct {
	limit int

	mu      sync.Mutex
	holders map[*object]*list.Element // nil for one that is lasting
	turns   list.List                 // of *object, the next to lose its descriptor first
	closed  bool
}

func newDescriptorPool() *descriptorPool {
	// A quarter of the limit, since a process may have two stores, and sockets
	// and staged files need their share.
	return &descriptorPool{limit: int(min(max(sys.OpenFileLimit()/4, 4), 8192)), holders: map[*object]*list.Element{}}
}

// add counts o's new descriptor, and takes back another if the pool is full. It
// reports false if the pool is closed.
func (p *descriptorPool) add(o *object, isSource bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return false
	}
	// An object that is being read, or was read since its last turn, is passed over.
	for tries := 2 * p.turns.Len(); tries > 0 && p.turns.Len() > 0 && len(p.holders) >= p.limit; tries-- {
		first := p.turns.Front()
		victim := first.Value.(*object)
		if victim.used.Swap(false) || !victim.mu.TryLock() {
			p.turns.MoveToBack(first)
			continue
		}
		victim.release()
		p.forget(victim)
		victim.mu.Unlock()
	}
	if lasting := len(p.holders) - p.turns.Len(); isSource && lasting < p.limit/2 {
		p.holders[o] = nil
	} else {
		p.holders[o] = p.turns.PushBack(o)
	}
	return true
}

func (p *descriptorPool) keep(o *object) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.forget(o)
	p.holders[o] = nil
}

func (p *descriptorPool) remove(o *object) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.forget(o)
}

func (p *descriptorPool) forget(o *object) {
	if turn := p.holders[o]; turn != nil {
		p.turns.Remove(turn)
	}
	delete(p.holders, o)
}

func (p *descriptorPool) close() {
	p.mu.Lock()
	p.closed = true
	holders := slices.Collect(maps.Keys(p.holders))
	p.mu.Unlock()
	for _, o := range holders {
		_ = o.Close()
	}
}
