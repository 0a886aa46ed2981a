package overlay

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
)

// ctxMutex is a lock that a caller can stop waiting for.
type ctxMutex chan struct{}

func (t ctxMutex) lock(ctx context.Context) error {
	if t.tryLock() {
		return nil
	}
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t ctxMutex) tryLock() bool {
	select {
	case t <- struct{}{}:
		return true
	default:
		return false
	}
}

func (t ctxMutex) unlock() { <-t }

// background is a sync.WaitGroup that may gain work while someone waits.
type background struct{ running sync.RWMutex }

func (b *background) Go(work func()) {
	b.running.RLock()
	go func() {
		defer b.running.RUnlock()
		work()
	}()
}

func (b *background) Wait() {
	b.running.Lock()
	defer b.running.Unlock()
}

// shared closes something when its owner and all who hold it have dropped it.
type shared struct {
	holders atomic.Int32 // besides the owner
	closer  io.Closer
}

func (s *shared) hold() { s.holders.Add(1) }

func (s *shared) drop() {
	if s.holders.Add(-1) < 0 {
		_ = s.closer.Close()
	}
}
