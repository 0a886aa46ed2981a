package store

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/parquetfs/parquetfs/internal/sys"
)

// localObject is a file on this machine. While it has a descriptor it survives
// a rename over it. Without one, it opens the path again and checks what it got.
type localObject struct {
	info    Info
	stamp   sys.Stamp
	open    func() (*os.File, error)
	pool    *descriptorPool
	changed atomic.Bool // stays set, since a writer may put the old mtime back
	used    atomic.Bool // since the pool last looked

	mu     sync.RWMutex // read-locked while fd is in use
	file   *os.File     // nil when the pool has taken it back
	closed bool
}

// folder is the whole filesystem or an os.Root.
type folder struct {
	stat func(string) (fs.FileInfo, error)
	open func(string, int, fs.FileMode) (*os.File, error)
}

// openRegular opens nothing but a regular file: a FIFO would block, and opening
// a device may act on it. NoWait covers a swap after the check.
func (f folder) openRegular(name string) (*os.File, error) {
	info, err := f.stat(name)
	if err == nil {
		err = checkRegular(info)
	}
	if err != nil {
		return nil, withoutPath(err)
	}
	file, err := f.open(name, os.O_RDONLY|sys.NoWait, 0)
	return file, withoutPath(err)
}

func checkRegular(info fs.FileInfo) error {
	switch {
	case info.IsDir():
		return ErrIsDir
	case !info.Mode().IsRegular():
		return errors.New("it is a pipe, socket or device, and only a regular file will do")
	}
	return nil
}

// withoutPath leaves the cause alone, for a caller that names the file itself.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

type localScheme struct{ *Store }

func (s localScheme) open(path string, via *referral) (Object, error) {
	if via == nil {
		return s.openPath(path, nil)
	}
	return s.openLocal(path, nil, false, func() (*os.File, error) { return openConfined(via.to, via.prefixes) })
}

// openPath opens a source, which must be the listed version if there is one.
func (s *Store) openPath(path string, listed *sys.Stamp) (Object, error) {
	absolute, err := absolutePath(path)
	if err != nil {
		return nil, failure(path, err)
	}
	return s.openLocal(path, listed, true, func() (*os.File, error) {
		return folder{os.Stat, os.OpenFile}.openRegular(absolute)
	})
}

func (s *Store) openLocal(location string, want *sys.Stamp, isSource bool, open func() (*os.File, error)) (Object, error) {
	file, info, err := openVersion(open, want)
	if err != nil {
		return nil, failure(location, err)
	}
	id := sys.StampOf(info)
	o := &localObject{stamp: id, open: open, pool: s.descriptors, file: file}
	o.info = Info{
		Location: location, Size: id.Size, ModTime: info.ModTime(),
		Version: fmt.Sprintf("%x-%x-%x-%x", id.Inode, id.Size, id.Mtime, sys.StatOf(info).Ctime.UnixNano()),
	}
	if !s.descriptors.add(o, isSource) {
		_ = file.Close()
		return nil, failure(location, fs.ErrClosed)
	}
	return o, nil
}

// openVersion opens a file that must have the stamp want, unless that is nil.
func openVersion(open func() (*os.File, error), want *sys.Stamp) (*os.File, fs.FileInfo, error) {
	file, err := open()
	if err != nil {
		if want != nil && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrIsDir)) {
			err = ErrChanged
		}
		return nil, nil, err
	}
	info, err := file.Stat()
	if err == nil {
		err = checkRegular(info)
	}
	if err == nil && want != nil && sys.StampOf(info) != *want {
		err = ErrChanged
	}
	if err != nil {
		_ = file.Close()
		return nil, nil, withoutPath(err)
	}
	return file, info, nil
}

// absolutePath does not clean, since link/.. is not the folder that link is in.
func absolutePath(path string) (string, error) {
	if path == "" || filepath.IsAbs(path) {
		return path, nil
	}
	dir, err := os.Getwd()
	return dir + "/" + path, err
}

// use runs read with the descriptor, then checks that the file is unchanged.
// Checking afterwards is enough, because a write sets mtime before it copies.
func (o *localObject) use(read func(file *os.File) error) error {
	o.mu.RLock()
	if o.file != nil {
		defer o.mu.RUnlock()
	} else {
		o.mu.RUnlock()
		o.mu.Lock()
		defer o.mu.Unlock()
		if err := o.reopen(); err != nil {
			return failure(o.info.Location, err)
		}
	}
	if !o.used.Load() {
		o.used.Store(true)
	}
	err := read(o.file)
	if size, mtime, statErr := sys.Restat(o.file); statErr != nil {
		err = statErr
	} else if size != o.stamp.Size || mtime != o.stamp.Mtime || errors.Is(err, ErrChanged) {
		o.changed.Store(true)
	}
	if o.changed.Load() {
		err = ErrChanged
	}
	if err != nil {
		return failure(o.info.Location, err)
	}
	return nil
}

// reopen makes sure of a descriptor. The caller holds mu for writing.
func (o *localObject) reopen() error {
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
func (o *localObject) release() {
	if o.file != nil {
		_ = o.file.Close() // it was only read
		o.file = nil
	}
}

func (o *localObject) Info() Info { return o.info }

// WillRead leaves reading ahead to the kernel.
func (o *localObject) WillRead(_, _ int64) {}

func (o *localObject) ReadAt(p []byte, off int64) (int, error) {
	p, atEnd := clip(p, off, &o.info)
	if len(p) == 0 {
		return 0, atEnd
	}
	err := o.use(func(file *os.File) error {
		_, err := file.ReadAt(p, off)
		if errors.Is(err, io.EOF) {
			return ErrChanged
		}
		return withoutPath(err)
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
func (o *localObject) CloneSize(w io.Writer) (size int64) {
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

func (o *localObject) CopyTo(w io.Writer, off, n int64) error {
	if err := checkRange(o.info, off, n); err != nil {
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
	return copyBuffered(w, o, off, n)
}

func (o *localObject) Close() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	o.release()
	o.pool.remove(o)
	return nil
}

// KeepReadable keeps a local object's descriptor until the object is closed, so that it
// stays readable when its file is replaced or removed. It does nothing for a
// remote object.
func KeepReadable(object Object) error {
	o, ok := object.(*localObject)
	if !ok {
		return nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if err := o.reopen(); err != nil {
		return failure(o.info.Location, err)
	}
	o.pool.keep(o)
	return nil
}
