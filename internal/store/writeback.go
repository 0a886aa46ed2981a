package store

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

const writeBackStep = 8 << 20

// FileWriter appends to a file and has the kernel write it out as it grows, so
// that the final fsync is short. It does not buffer, sync or close.
type FileWriter struct {
	file    *os.File
	started int64 // write-back has been started up to here
	written int64 // through Write, since the position was last looked at
}

// NewFileWriter returns a writer at the position of file.
func NewFileWriter(file *os.File) *FileWriter { return &FileWriter{file: file} }

func (w *FileWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	if w.written += int64(n); w.written >= writeBackStep {
		w.startWriteBack()
	}
	return n, err
}

// File returns the file, for Object.CopyTo to append to.
func (w *FileWriter) File() *os.File {
	w.startWriteBack()
	return w.file
}

// startWriteBack ignores errors: it waits for nothing, so fsync still reports them.
func (w *FileWriter) startWriteBack() {
	w.written = 0
	end, err := w.file.Seek(0, io.SeekCurrent)
	end &^= 1<<20 - 1 // a page that is still being filled would be written twice
	if err == nil && end-w.started >= writeBackStep/2 {
		_ = unix.SyncFileRange(int(w.file.Fd()), w.started, end-w.started, unix.SYNC_FILE_RANGE_WRITE)
		w.started = end
	}
}
