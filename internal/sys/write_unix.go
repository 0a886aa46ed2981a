//go:build unix && !portable

package sys

import (
	"errors"

	"golang.org/x/sys/unix"
)

// WriteAt leaves a hole before p, if that lies past the end.
func (f Handle) WriteAt(p []byte, off int64) (done int, err error) {
	for done < len(p) {
		n, err := unix.Pwrite(f.fd, p[done:], off+int64(done))
		if err != nil && !errors.Is(err, unix.EINTR) {
			return done, err
		}
		done += max(n, 0)
	}
	return done, nil
}

func (f Handle) Truncate(size int64) error {
	for {
		if err := unix.Ftruncate(f.fd, size); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
