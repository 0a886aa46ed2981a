package overlay

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"

	"github.com/parquetfs/parquetfs/internal/sys"
)

func exists(path string) (bool, error) {
	_, err := os.Lstat(path)
	if errors.Is(err, os.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

func removeIfPresent(d sys.Disk, path string) error {
	if err := d.Remove(path); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}

// turn is a lock that a caller can stop waiting for.
type turn chan struct{}

func (t turn) take(ctx context.Context) error {
	if t.tryTake() {
		return nil
	}
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t turn) tryTake() bool {
	select {
	case t <- struct{}{}:
		return true
	default:
		return false
	}
}

func (t turn) leave() { <-t }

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
