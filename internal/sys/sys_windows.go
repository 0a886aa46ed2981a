package sys

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/windows"
)

// See sys_unix.go for what each of these means.

const NoFollow, NoWait = 0, 0

const errNoSpace, errQuota = windows.ERROR_DISK_FULL, windows.ERROR_DISK_QUOTA_EXCEEDED

func StatOf(info fs.FileInfo) Stat {
	mode := uint32(info.Mode().Perm() &^ 0o022)
	switch info.Mode().Type() {
	case 0:
		mode |= syscall.S_IFREG
	case fs.ModeDir:
		mode |= syscall.S_IFDIR
	case fs.ModeSymlink:
		mode |= syscall.S_IFLNK
	}
	return Stat{Mode: mode, Size: info.Size(), Mtime: info.ModTime()}
}

// The folders of a user's profile are private by their ACLs.
func IsOwnedByUser(fs.FileInfo) bool { return true }
func IsPrivate(fs.FileInfo) bool     { return true }

func Restat(f *os.File) (size, mtime int64, err error) {
	info, err := f.Stat()
	if err != nil {
		return 0, 0, err
	}
	return info.Size(), info.ModTime().UnixNano(), nil
}

func OpenFileLimit() uint64 { return 1 << 14 }

// Only a file that is open for writing can be flushed, and no directory.
func syncPath(string) error { return nil }

// lockedByte lies past the file's text, since a locked range cannot be read.
func lockedByte() *windows.Overlapped { return &windows.Overlapped{OffsetHigh: 1} }

func TryLock(f *os.File) (bool, error) {
	err := windows.LockFileEx(windows.Handle(f.Fd()), windows.LOCKFILE_EXCLUSIVE_LOCK|windows.LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, lockedByte())
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return false, nil
	}
	return err == nil, err
}

// LockFolder locks nothing, since Windows renames no folder that is open.
func LockFolder(string) *os.File { return nil }

func IsLocked(f *os.File) (bool, error) {
	if taken, err := TryLock(f); !taken {
		return err == nil, err
	}
	return false, windows.UnlockFileEx(windows.Handle(f.Fd()), 0, 1, 0, lockedByte())
}

// CheckWritable passes every folder, since only an attempt would tell.
func CheckWritable(string) error { return nil }

// Files have no holes here.
func Allocated(info fs.FileInfo) int64 { return info.Size() }
