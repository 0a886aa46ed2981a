package overlay

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/parquetfs/parquetfs/internal/sys"
)

const (
	// defaultRestartAt is the least data that a commit starts again to leave out. It
	// doubles with each restart, so that removals cannot put a commit off for ever.
	defaultRestartAt = 4 << 20
	progressInterval = 100 * time.Millisecond
)

var errRestart = errors.New("what was being committed has been removed")

// attempt is the writing of one snapshot. It counts the work done, and gives up
// when more than that would go into bytes that have been removed since.
type attempt struct {
	sys.Disk  // notes the drafts
	ctx       context.Context
	cancel    context.CancelCauseFunc
	restartAt int64

	files map[*node]*frozenFile // guarded by Overlay.mu
	// read counts the bytes read of all files, and wasted of those that have lost
	// some. lost counts the bytes removed or truncated away.
	read, wasted, lost atomic.Int64

	mu     sync.Mutex
	drafts []string
}

func newAttempt(ctx context.Context, d sys.Disk, restartAt int64) *attempt {
	a := &attempt{Disk: d, restartAt: restartAt, files: map[*node]*frozenFile{}}
	a.ctx, a.cancel = context.WithCancelCause(ctx)
	return a
}

func (a *attempt) Create(path string, perm os.FileMode) (sys.File, error) {
	a.mu.Lock()
	a.drafts = append(a.drafts, path)
	a.mu.Unlock()
	return a.Disk.Create(path, perm)
}

// work is the bytes read from edited files and written to drafts. The drafts are
// measured, since the kernel may write them on its own.
func (a *attempt) work() int64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	bytes := a.read.Load()
	for _, path := range a.drafts {
		if info, err := os.Stat(path); err == nil {
			bytes += info.Size()
		}
	}
	return bytes
}

// report passes the work on as it is done, until stop.
func (a *attempt) report(progress func(bytes int64)) (stop func()) {
	if progress == nil {
		return func() {}
	}
	stopped := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		for reported := int64(0); ; {
			select {
			case <-stopped:
				return
			case <-time.After(progressInterval):
			}
			if done := a.work(); done > reported {
				progress(done - reported)
				reported = done
			}
		}
	})
	return func() {
		close(stopped)
		running.Wait()
	}
}

// frozenFile is the content of a Put.
type frozenFile struct {
	*content
	of         *attempt
	read, lost atomic.Int64
}

func (a *attempt) watch(n *node, c *content) io.ReaderAt {
	f := &frozenFile{content: c, of: a}
	a.files[n] = f
	return f
}

// edited notes what an edit has left of the frozen bytes of n.
func (a *attempt) edited(n *node) {
	f := a.files[n]
	if f == nil {
		return
	}
	lost := f.size
	if n.linked() {
		lost -= n.frozenKept
	}
	before := f.lost.Swap(lost)
	a.lost.Add(lost - before)
	if before == 0 && lost > 0 {
		a.wasted.Add(f.read.Load())
	}
}

func (f *frozenFile) ReadAt(p []byte, off int64) (int, error) {
	a, size := f.of, int64(len(p))
	if f.lost.Load() > 0 {
		if lost := a.lost.Load(); lost >= a.restartAt && lost > a.work()-a.wasted.Load() {
			a.cancel(errRestart)
		}
		a.wasted.Add(size)
	}
	if err := a.ctx.Err(); err != nil {
		return 0, err
	}
	f.read.Add(size)
	a.read.Add(size)
	return f.content.ReadAt(p, off)
}
