//go:build unix

package sys

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Dead reports whether the mount's daemon has gone.
func (m Mount) Dead() bool {
	err := unix.Statfs(m.Dir, new(unix.Statfs_t))
	return errors.Is(err, unix.ENOTCONN) || errors.Is(err, unix.ECONNABORTED) || errors.Is(err, unix.ENXIO)
}

// Detach lets go of the terminal, the standard streams and the working
// directory, then writes a byte to what was standard output. From here on, standard error is log.
func Detach(log *os.File) error {
	null, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	defer null.Close()
	ready, err := unix.FcntlInt(uintptr(unix.Stdout), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(ready)

	_, err = unix.Setsid()
	err = errors.Join(err, os.Chdir("/"),
		unix.Dup2(int(null.Fd()), unix.Stdin),
		unix.Dup2(int(log.Fd()), unix.Stdout),
		unix.Dup2(int(log.Fd()), unix.Stderr))
	if err != nil {
		return err
	}
	_, err = unix.Write(ready, []byte{1})
	return err
}
