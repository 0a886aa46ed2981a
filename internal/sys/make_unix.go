//go:build unix && !portable

package sys

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

func (d Dir) Mkdir(name string, mode uint32) error { return unix.Mkdirat(d.fd, name, mode) }
func (d Dir) Symlink(target, name string) error    { return unix.Symlinkat(target, d.fd, name) }

// Link gives a file in d a further name in another directory.
func (d Dir) Link(name string, to Dir, newName string) error {
	return unix.Linkat(d.fd, name, to.fd, newName, 0)
}

// Rmdir removes an empty directory.
func (d Dir) Rmdir(name string) error { return unix.Unlinkat(d.fd, name, unix.AT_REMOVEDIR) }

// Unlink removes anything but a directory.
func (d Dir) Unlink(name string) error { return unix.Unlinkat(d.fd, name, 0) }

// Enter opens a directory in d.
func (d Dir) Enter(name string) (Dir, error) {
	fd, err := unix.Openat(d.fd, name, unix.O_DIRECTORY|NoFollow|unix.O_CLOEXEC, 0)
	return Dir{d.path + "/" + name, fd}, err
}

// Create makes a file whose name must be free.
func (d Dir) Create(name string, mode uint32) (Handle, error) {
	fd, err := unix.Openat(d.fd, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, mode)
	return Handle{fd}, err
}

// Rename replaces a file or a link.
func (d Dir) Rename(from, to string) error { return unix.Renameat(d.fd, from, d.fd, to) }

// RenameNoReplace gives an error that IsUnsupported where it cannot be done in one step.
func (d Dir) RenameNoReplace(from, to string) error { return renameExclusiveAt(d.fd, from, to) }

// SetTime sets the time of the last change.
func (d Dir) SetTime(name string, t time.Time) error {
	mtime, err := unix.TimeToTimespec(t)
	if err != nil {
		return err
	}
	return unix.UtimesNanoAt(d.fd, name, []unix.Timespec{{Nsec: omitTime}, mtime}, unix.AT_SYMLINK_NOFOLLOW)
}

func (d Dir) Chmod(mode uint32) error                  { return Handle{d.fd}.Chmod(mode) }
func (d Dir) SetXattr(name string, value []byte) error { return Handle{d.fd}.SetXattr(name, value) }
func (f Handle) Chmod(mode uint32) error               { return unix.Fchmod(f.fd, mode) }
func (f Handle) SetXattr(name string, value []byte) error {
	return unix.Fsetxattr(f.fd, name, value, 0)
}

func (f Handle) Write(p []byte) (done int, err error) {
	for done < len(p) {
		n, err := unix.Write(f.fd, p[done:])
		if err != nil && !errors.Is(err, unix.EINTR) {
			return done, err
		}
		done += max(n, 0)
	}
	return done, nil
}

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
