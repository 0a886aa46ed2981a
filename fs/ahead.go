//go:build unix

package fs

import (
	"sync/atomic"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/parquetfs/parquetfs/internal/readahead"
	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/view"
)

// mounted starts to read ahead, until the mount ends.
func (r *readOnly) mounted(device, dir string) error {
	ahead := readahead.New(r.tree, func() (readahead.Prefetcher, error) {
		p, err := sys.NewPrefetcher(dir, device)
		if err != nil {
			return nil, err
		}
		for _, id := range p.Threads {
			r.prefetchers.add(id)
		}
		return p, nil
	})
	r.ahead.Store(ahead)
	go func() {
		if err := ahead.Run(r.lifetime); err != nil && r.lifetime.Err() == nil {
			r.log.Info("files are not read ahead", "reason", err)
		}
		r.ahead.Store(nil)
	}()
	return nil
}

// aheadOf returns whom to tell of a request, or nil if reading ahead is off or has made
// that request itself.
func (r *readOnly) aheadOf(in *fuse.InHeader) *readahead.Ahead {
	if r.prefetchers.has(in.Pid) {
		return nil
	}
	return r.ahead.Load()
}

// threads holds the ids of the last few threads that have read ahead, since a thread's
// requests may arrive after it has ended.
type threads struct {
	ids  [16]atomic.Uint32
	last int
}

func (t *threads) add(id uint32) {
	t.last = (t.last + 1) % len(t.ids)
	t.ids[t.last].Store(id)
}

func (t *threads) has(id uint32) bool {
	for i := range t.ids {
		if id != 0 && t.ids[i].Load() == id {
			return true
		}
	}
	return false
}

// statusFor is status for a request that reading ahead may have caused. Nobody has
// asked for that file, so its fault is not logged; whoever does ask meets it again.
func (r *reader) statusFor(caller uint32, op string, err error) fuse.Status {
	if err != nil && !view.IsAnswer(err) && r.prefetchers.has(caller) {
		return fuse.EIO
	}
	return r.status(op, err)
}
