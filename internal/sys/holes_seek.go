//go:build (linux || darwin || freebsd) && !portable

package sys

import (
	"errors"

	"golang.org/x/sys/unix"
)

// Data returns the first stretch at or after off that is not a hole, in a file of
// the given size, or the size twice. What the filesystem does not tell is data.
func (f Handle) Data(off, size int64) (start, end int64) {
	start, err := unix.Seek(f.fd, off, unix.SEEK_DATA)
	switch {
	case errors.Is(err, unix.ENXIO), err == nil && start >= size:
		return size, size
	case err != nil || start < off:
		return min(off, size), size
	}
	end, err = unix.Seek(f.fd, start, unix.SEEK_HOLE)
	if err != nil || end <= start {
		return start, size
	}
	return start, min(end, size)
}
