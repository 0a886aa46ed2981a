package sys

import (
	"io"
	"os"
)

// Disk is every call that changes what a crash would leave, so that tests can
// fail each one, and drop what was not synced.
type Disk interface {
	// Create makes an empty file, in place of any that has the name.
	Create(path string, perm os.FileMode) (File, error)
	Open(path string) (File, error)
	Mkdir(path string, perm os.FileMode) error
	Rename(from, to string, replace bool) error
	Remove(path string) error
	// Sync syncs a directory, or a file that someone else wrote.
	Sync(path string) error
}

// File is a file of a Disk, open for reading and writing.
type File interface {
	io.ReaderAt
	io.Writer
	io.WriterAt
	io.Closer
	Sync() error
	// Reserve claims space without changing the length, where that can be done.
	Reserve(off, n int64) error
	// Punch gives space back, where that can be done.
	Punch(off, n int64) error
	// File lets the kernel append to it, with CopyRange.
	File() *os.File
}

// Descriptor is an open file.
type Descriptor interface{ Fd() uintptr }

// OS is the real Disk.
type OS struct{}

func (OS) Create(path string, perm os.FileMode) (File, error) {
	return openFile(path, os.O_CREATE|os.O_TRUNC, perm)
}
func (OS) Open(path string) (File, error)            { return openFile(path, 0, 0) }
func (OS) Mkdir(path string, perm os.FileMode) error { return os.Mkdir(path, perm) }
func (OS) Remove(path string) error                  { return os.Remove(path) }

func (OS) Rename(from, to string, replace bool) error {
	if !replace {
		return PathError("rename to", to, RenameNoReplace(from, to))
	}
	return os.Rename(from, to)
}

func (OS) Sync(path string) error {
	if err := syncPath(path); !IsUnsupported(err) {
		return err
	}
	return nil
}

// PathError names the call and the file in an error that may be nil.
func PathError(op, path string, err error) error {
	if err == nil {
		return nil
	}
	return &os.PathError{Op: op, Path: path, Err: err}
}

func openFile(path string, flags int, perm os.FileMode) (File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|NoFollow|flags, perm)
	if err != nil {
		return nil, err
	}
	return &osFile{plainFile: f}, nil
}

// WriteBackStep is how much is appended to a File before the kernel is asked to
// start writing it out, so that the final fsync is short.
const WriteBackStep = 8 << 20

type plainFile = os.File

type osFile struct {
	*plainFile
	started int64 // write-back has been started up to here
	written int64 // through Write, since the position was last looked at
}

func (f *osFile) Write(p []byte) (int, error) {
	n, err := f.plainFile.Write(p)
	f.written += int64(n)
	if f.written >= WriteBackStep {
		f.writeBack()
	}
	return n, err
}

func (f *osFile) File() *os.File {
	f.writeBack()
	return f.plainFile
}

func (f *osFile) writeBack() {
	f.written = 0
	end, err := f.Seek(0, io.SeekCurrent)
	end &^= 1<<20 - 1 // a page that is still being filled would be written twice
	if err == nil && end-f.started >= WriteBackStep/2 {
		startWriteBack(f.plainFile, f.started, end-f.started)
		f.started = end
	}
}

func (f *osFile) Reserve(off, n int64) error {
	return PathError("allocate", f.Name(), reserve(f.plainFile, off, n))
}
func (f *osFile) Punch(off, n int64) error {
	return PathError("punch", f.Name(), Punch(f.plainFile, off, n))
}
