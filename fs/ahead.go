//go:build unix

package fs

import (
	"context"
	"sync/atomic"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/parquetfs/parquetfs/internal/readahead"
	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/view"
)

// ahead is a read-only mount's reading across files.
type ahead struct {
	follower atomic.Pointer[readahead.Ahead] // nil until mounted, and where it cannot work
	// The mount may be gone before it is known to be there, so these are set first.
	life context.Context
	stop context.CancelFunc
}

func (r *readOnly) mounted(device, dir string) error {
	follower := readahead.New(r.tree, func() (readahead.Prefetcher, error) {
		p, err := sys.NewPrefetcher(dir, device)
		if err != nil {
			return nil, err
		}
		r.prefetchers.add(p.Thread)
		return p, nil
	})
	r.follower.Store(follower)
	go func() {
		if err := follower.Run(r.life); err != nil && r.life.Err() == nil {
			r.log.Info("files are not read ahead", "reason", err)
		}
		r.follower.Store(nil)
	}()
	return nil
}

func (r *readOnly) Read(interrupt <-chan struct{}, in *fuse.ReadIn, buf []byte) (fuse.ReadResult, fuse.Status) {
	if follower := r.follower.Load(); follower != nil && in.Offset == 0 && !r.prefetchers.has(in.Pid) {
		ctx := newRequest(interrupt, &in.InHeader)
		defer ctx.end()
		follower.Saw(ctx, view.ID(in.NodeId))
	}
	return r.reader.Read(interrupt, in, buf)
}

func (r *readOnly) looked(in *fuse.InHeader) {
	if follower := r.follower.Load(); follower != nil && !r.prefetchers.has(in.Pid) && r.tree.StatsCheaply(view.ID(in.NodeId)) {
		follower.Looked(view.ID(in.NodeId))
	}
}

// threads is the last few that have read ahead. One's requests may outlast it.
type threads struct {
	ids  [4]atomic.Uint32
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
