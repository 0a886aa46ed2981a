package local

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
)

// object is a file on this machine. While it has a descriptor it survives
// a rename over it. Without one, it opens the path again and checks what it got.
type object struct {
	info    store.Info
	stamp   sys.Stamp
	open    func() (*os.File, error)
	pool    *descriptorPool
	changed atomic.Bool // stays set, since a writer may put the old mtime back
	used    atomic.Bool // since the pool last looked

	mu     sync.RWMutex // read-locked while fd is in use
	file   *os.File     // nil when the pool has taken it back
	closed bool
}

// use runs read with the descriptor, then checks that the file is unchanged.
// Checking afterwards is enough, because a write sets mtime before it copies.
func (o *object) use(read func(file *os.File) error) error {
	o.mu.RLock()
	if o.file != nil {
		defer o.mu.RUnlock()
	} else {
		o.mu.RUnlock()
		o.mu.Lock()
		defer o.mu.Unlock()
		if err := o.reopen(); err != nil {
			return store.Failure(o.info.Location, err)
		}
	}
	if !o.used.Load() {
		o.used.Store(true)
	}
	err := read(o.file)
	if size, mtime, statErr := sys.Restat(o.file); statErr != nil {
		err = statErr
	} else if size != o.stamp.Size || mtime != o.stamp.Mtime || errors.Is(err, store.ErrChanged) {
		o.changed.Store(true)
	}
	if o.changed.Load() {
		err = store.ErrChanged
	}
	if err != nil {
		return store.Failure(o.info.Location, err)
	}
	return nil
}

// reopen makes sure of a descriptor. The caller holds mu for writing.
func (o *object) reopen() error {
	if o.file != nil {
		return nil
	}
	if o.closed {
		return fs.ErrClosed
	}
	file, _, err := openVersion(o.open, &o.stamp)
	if err != nil {
		return err
	}
	if !o.pool.add(o, false) {
		_ = file.Close()
		return fs.ErrClosed
	}
	o.file = file
	return nil
}

// release closes the descriptor. The caller holds mu for writing.
func (o *object) release() {
	if o.file != nil {
		_ = o.file.Close() // it was only read
		o.file = nil
	}
}

func (o *object) Info() store.Info { return o.info }

// WillRead leaves reading ahead to the kernel.
func (o *object) WillRead(_, _ int64)            {}
func (o *object) WillReadAmong(_, _, _, _ int64) {}

func (o *object) ReadAt(p []byte, off int64) (int, error) {
	p, atEnd := store.Clip(p, off, &o.info)
	if len(p) == 0 {
		return 0, atEnd
	}
	err := o.use(func(file *os.File) error {
		_, err := file.ReadAt(p, off)
		if errors.Is(err, io.EOF) {
			return store.ErrChanged
		}
		return store.WithoutPath(err)
	})
	if err != nil {
		return 0, err
	}
	return len(p), atEnd
}

// maxCloneSize is a multiple of the size of any block that is worth sharing.
const maxCloneSize = 64 << 10

// CloneSize returns the size of the blocks that CopyTo can share with w, or 0. It
// shares those that start at a multiple of that size in both files.
func (o *object) CloneSize(w io.Writer) (size int64) {
	if target, ok := w.(interface{ File() *os.File }); ok && target.File() != nil {
		_ = o.use(func(file *os.File) error { // the copy will meet any fault
			size = sys.CloneSize(target.File(), file, o.info.Size)
			return nil
		})
	}
	if size > maxCloneSize {
		return 0
	}
	return size
}

func (o *object) CopyTo(w io.Writer, off, n int64) error {
	if err := store.CheckRange(o.info, off, n); err != nil {
		return err
	}
	target, direct := w.(interface{ File() *os.File })
	for direct && n > 0 {
		// Asking for the file at each step lets it start write-back.
		to := target.File()
		if to == nil {
			break
		}
		// The kernel shares nothing of a range that starts inside a block.
		step := cmp.Or(-off&(maxCloneSize-1), sys.WriteBackStep)
		err := o.use(func(file *os.File) error {
			// The buffered copy takes over from any refusal, and reports a real fault
			// against the right file.
			copied := sys.CopyRange(to, file, off, min(n, step))
			off, n, direct = off+copied, n-copied, copied > 0
			return nil
		})
		if err != nil {
			return err
		}
	}
	return store.CopyBuffered(w, o, off, n)
}

func (o *object) Close() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	o.release()
	o.pool.remove(o)
	return nil
}

// KeepReadable is behind store.KeepReadable.
func (o *object) KeepReadable() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if err := o.reopen(); err != nil {
		return store.Failure(o.info.Location, err)
	}
	o.pool.keep(o)
	return nil
}
