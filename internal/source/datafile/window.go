package datafile

import (
	"slices"
	"sync"

	"github.com/parquetfs/parquetfs/internal/store"
)

const (
	windowSize = 8 << 10
	// A window starts this far before the read that fills it.
	windowLead = 2 << 10
)

// windowReader serves short reads from around the last few in a local file, since the
// headers and small pages of a row group lie close together.
type windowReader struct {
	object store.Object
	size   int64
	// windows is a direct-mapped cache, in which a window's start chooses its place.
	windows [32]window
}

type window struct {
	mu    sync.Mutex
	start int64
	data  []byte
}

func (r *windowReader) windowAt(start int64) *window {
	return &r.windows[max(0, start)/windowSize%int64(len(r.windows))]
}

func (r *windowReader) ReadAt(p []byte, off int64) (int, error) {
	if len(p) > windowSize-windowLead || off < 0 || off > r.size-int64(len(p)) {
		return r.object.ReadAt(p, off)
	}
	if r.windowAt(off).copyTo(p, off) || r.windowAt(off-windowSize).copyTo(p, off) {
		return len(p), nil
	}
	start := max(0, off-windowLead)
	size := min(windowSize, r.size-start)
	w := r.windowAt(start)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.start, w.data = start, slices.Grow(w.data[:0], windowSize)
	if n, err := r.object.ReadAt(w.data[:size], start); int64(n) < size {
		return 0, err
	}
	w.data = w.data[:size]
	return copy(p, w.data[off-start:]), nil
}

// copyTo reports false unless the window holds all that is wanted.
func (w *window) copyTo(p []byte, off int64) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if off < w.start || off+int64(len(p)) > w.start+int64(len(w.data)) {
		return false
	}
	copy(p, w.data[off-w.start:])
	return true
}
