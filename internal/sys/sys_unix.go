//go:build unix

package sys

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Flags for opening a name that something else may have taken: a symbolic link,
// or a FIFO or terminal.
const (
	NoFollow = unix.O_NOFOLLOW
	NoWait   = unix.O_NONBLOCK | unix.O_NOCTTY
)

const errNoSpace, errQuota = unix.ENOSPC, unix.EDQUOT

// IsOwnedByUser reports whether this user owns a file.
func IsOwnedByUser(info fs.FileInfo) bool { return int(StatOf(info).UID) == os.Geteuid() }

// IsPrivate reports whether nobody but this user can use a file.
func IsPrivate(info fs.FileInfo) bool { return IsOwnedByUser(info) && info.Mode()&0o077 == 0 }

// Restat is the size and the time of a Stamp, without an allocation.
func Restat(f *os.File) (size, mtime int64, err error) {
	var s unix.Stat_t
	err = unix.Fstat(int(f.Fd()), &s)
	return s.Size, s.Mtim.Nano(), err
}

// OpenFileLimit is how many descriptors this process may have.
func OpenFileLimit() uint64 {
	files := unix.Rlimit{Cur: 256}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &files)
	return files.Cur
}

func syncPath(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}

// TryLock takes a lock that lasts until f is closed, and reports false if another
// open file has it.
func TryLock(f *os.File) (bool, error) {
	err := unix.FcntlFlock(f.Fd(), setLock, &unix.Flock_t{Type: unix.F_WRLCK})
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		return false, nil
	}
	return err == nil, err
}

// LockFolder locks a folder until the result is closed. It returns nil if the folder is locked
// already, or cannot be. TryLock would need it open for writing.
func LockFolder(path string) *os.File {
	folder, err := os.Open(path)
	if err != nil {
		return nil
	}
	if unix.Flock(int(folder.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil {
		_ = folder.Close()
		return nil
	}
	return folder
}

// IsLocked reports whether another open file has the lock.
func IsLocked(f *os.File) (bool, error) {
	probe := unix.Flock_t{Type: unix.F_RDLCK}
	err := unix.FcntlFlock(f.Fd(), getLock, &probe)
	return err == nil && probe.Type != unix.F_UNLCK, err
}

// CheckWritable fails for a folder in which this process may not add or remove names.
func CheckWritable(dir string) error { return unix.Access(dir, unix.W_OK|unix.X_OK) }

// Allocated is the space that a file takes, which leaves out its holes.
func Allocated(info fs.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Blocks * 512 }
