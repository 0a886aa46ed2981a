package extract

import (
	"bytes"
	"context"

	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/view"
)

// copy reads only the data of a file, and leaves holes for all its zeros.
func (w worker) copy(ctx context.Context, file sys.Handle, content *view.Reader) (err error) {
	out, size := sparseFile{Handle: file}, content.Size()
	for off, end := int64(0), int64(0); off < size; {
		if err := ctx.Err(); err != nil {
			return err
		}
		if off == end {
			start := off
			end = size
			if size > bufferSize { // or asking would cost more than it saves
				start, end, err = view.Stretch(content, size, off)
				if err != nil {
					return err
				}
			}
			w.Progress(start - off)
			off = start
		}
		part := w.buffer[:min(end-off, bufferSize-off%holeSize)]
		if len(part) == 0 {
			break
		}
		if _, err := content.ReadAt(part, off); err != nil {
			return err
		}
		if err := out.write(part, off); err != nil {
			return err
		}
		w.Progress(int64(len(part)))
		off += int64(len(part))
	}
	if out.length < size {
		return file.Truncate(size)
	}
	return nil
}

// holeSize is the block size of most filesystems.
const holeSize = 4096

var zeros [holeSize]byte

// sparseFile is a new file that is written in order.
type sparseFile struct {
	sys.Handle
	length int64
}

// write leaves out each whole, aligned block of zeros.
func (f *sparseFile) write(p []byte, off int64) error {
	from := 0
	for at := int(-off & (holeSize - 1)); at+holeSize <= len(p); at += holeSize {
		if bytes.Equal(p[at:at+holeSize], zeros[:]) {
			if err := f.writeAll(p[from:at], off+int64(from)); err != nil {
				return err
			}
			from = at + holeSize
		}
	}
	return f.writeAll(p[from:], off+int64(from))
}

func (f *sparseFile) writeAll(p []byte, off int64) error {
	if len(p) == 0 {
		return nil
	}
	f.length = off + int64(len(p))
	_, err := f.WriteAt(p, off)
	return err
}
