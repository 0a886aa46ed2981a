package overlay

import (
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/store"
)

// disk is every call that changes what a crash would leave, so that tests can
// fail each one, and drop what was not synced.
type disk interface {
	// Create makes an empty file, in place of any that has the name.
	Create(path string, perm os.FileMode) (file, error)
	Open(path string) (file, error)
	Mkdir(path string, perm os.FileMode) error
	Rename(from, to string, replace bool) error
	Remove(path string) error
	// Sync syncs a directory, or a file that someone else wrote.
	Sync(path string) error
}

type file interface {
	io.ReaderAt
	io.Writer
	io.WriterAt
	io.Closer
	Sync() error
	// Reserve claims space without changing the length.
	Reserve(off, n int64) error
	// Punch gives space back. The range then reads as zeros.
	Punch(off, n int64) error
	// File lets a table append with copy_file_range.
	File() *os.File
}

type osDisk struct{}

func (osDisk) Create(path string, perm os.FileMode) (file, error) {
	return openFile(path, os.O_CREATE|os.O_TRUNC, perm)
}

func (osDisk) Open(path string) (file, error)            { return openFile(path, 0, 0) }
func (osDisk) Mkdir(path string, perm os.FileMode) error { return os.Mkdir(path, perm) }
func (osDisk) Remove(path string) error                  { return os.Remove(path) }

func (osDisk) Rename(from, to string, replace bool) error {
	if !replace {
		return pathError("rename to", to, store.RenameNoReplace(from, to))
	}
	return os.Rename(from, to)
}

func (osDisk) Sync(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := f.Sync(); !store.IsUnsupported(err) {
		return err
	}
	return nil
}

func pathError(op, path string, err error) error {
	if err == nil {
		return nil
	}
	return &os.PathError{Op: op, Path: path, Err: err}
}

type plainFile = os.File

type osFile struct {
	*plainFile
	appender *store.FileWriter
}

func openFile(path string, flags int, perm os.FileMode) (file, error) {
	f, err := os.OpenFile(path, os.O_RDWR|unix.O_NOFOLLOW|flags, perm)
	if err != nil {
		return nil, err
	}
	return osFile{f, store.NewFileWriter(f)}, nil
}

func (f osFile) Write(p []byte) (int, error) { return f.appender.Write(p) }
func (f osFile) File() *os.File              { return f.appender.File() }
func (f osFile) Reserve(off, n int64) error  { return f.allocate(0, off, n) }
func (f osFile) Punch(off, n int64) error    { return f.allocate(unix.FALLOC_FL_PUNCH_HOLE, off, n) }

func (f osFile) allocate(mode uint32, off, n int64) error {
	for {
		err := unix.Fallocate(int(f.Fd()), mode|unix.FALLOC_FL_KEEP_SIZE, off, n)
		if store.IsUnsupported(err) {
			return nil
		}
		if !errors.Is(err, unix.EINTR) {
			return pathError("allocate", f.Name(), err)
		}
	}
}

func isFull(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }

func exists(path string) (bool, error) {
	_, err := os.Lstat(path)
	if errors.Is(err, os.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

func removeIfPresent(d disk, path string) error {
	if err := d.Remove(path); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}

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
