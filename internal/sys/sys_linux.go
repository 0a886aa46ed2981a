package sys

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// StatOf returns what the system said of a file.
func StatOf(info fs.FileInfo) Stat {
	s := info.Sys().(*syscall.Stat_t)
	return Stat{s.Dev, s.Ino, s.Mode, s.Uid, s.Gid, s.Size, info.ModTime(), time.Unix(s.Ctim.Unix()), uint64(s.Nlink)} //nolint:unconvert // it is narrower on arm64
}

func renameExclusive(from, to string) error {
	return renameExclusiveAt(unix.AT_FDCWD, from, to)
}

func renameExchange(a, b string) error {
	return unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_EXCHANGE)
}

func reserve(f *os.File, off, n int64) error { return allocate(f, 0, off, n) }

// Punch gives back the space of a range, where the filesystem can.
func Punch(f Descriptor, off, n int64) error { return allocate(f, unix.FALLOC_FL_PUNCH_HOLE, off, n) }

func allocate(f Descriptor, mode uint32, off, n int64) error {
	for {
		err := unix.Fallocate(int(f.Fd()), mode|unix.FALLOC_FL_KEEP_SIZE, off, n)
		if IsUnsupported(err) {
			return nil
		}
		if !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// startWriteBack ignores errors: it waits for nothing, so fsync still reports them.
func startWriteBack(f *os.File, off, n int64) {
	_ = unix.SyncFileRange(int(f.Fd()), off, n, unix.SYNC_FILE_RANGE_WRITE)
}

// CopyRange has the kernel append up to n bytes of from to a file, and returns
// how many it did. Filesystems refuse in many ways, which all give 0.
func CopyRange(to, from *os.File, off, n int64) int64 {
	copied, _ := unix.CopyFileRange(int(from.Fd()), &off, int(to.Fd()), nil, int(n), 0)
	return int64(max(copied, 0))
}

// CloneSize returns the size of the blocks that CopyRange can share between two
// files, or 0 if it would copy them. size is the length of from.
func CloneSize(to, from *os.File, size int64) int64 {
	// Cloning what lies past the end does nothing, but only where cloning works.
	nothing := unix.FileCloneRange{Src_fd: int64(from.Fd()), Src_offset: uint64(size)}
	var fs unix.Statfs_t
	if unix.IoctlFileCloneRange(int(to.Fd()), &nothing) != nil || unix.Fstatfs(int(to.Fd()), &fs) != nil {
		return 0
	}
	return int64(fs.Bsize) //nolint:unconvert // it is narrower on some processors
}

// CreateUnnamed makes a file in dir that a crash does not leave behind, until
// GiveName. It returns nil where that cannot be done.
func CreateUnnamed(dir string, perm os.FileMode) File {
	f, err := os.OpenFile(dir, os.O_RDWR|unix.O_TMPFILE, perm)
	if err != nil {
		return nil
	}
	if _, err := os.Stat(procPath(f)); err != nil {
		_ = f.Close()
		return nil
	}
	return &osFile{plainFile: f}
}

// GiveName links a file of CreateUnnamed.
func GiveName(f *os.File, path string) error {
	return unix.Linkat(unix.AT_FDCWD, procPath(f), unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW)
}

func procPath(f *os.File) string { return "/proc/self/fd/" + strconv.Itoa(int(f.Fd())) }

// IsMounted reports whether the kernel lists a mount with this device number, as
// MAJOR:MINOR, at dir.
func IsMounted(device, dir string) bool {
	mounts, _ := mountinfo.GetMounts(func(m *mountinfo.Info) (skip, stop bool) {
		return m.Mountpoint != dir || m.Root != "/" || fmt.Sprintf("%d:%d", m.Major, m.Minor) != device, false
	})
	return len(mounts) > 0
}

// IsStopping reports whether a thread that was interrupted is being asked to end,
// and not merely told of a timer, a child or a preemption. If that cannot be
// found out, it is taken to be.
func IsStopping(thread uint32) bool {
	const ending = 1<<(unix.SIGHUP-1) | 1<<(unix.SIGINT-1) | 1<<(unix.SIGQUIT-1) | 1<<(unix.SIGKILL-1) | 1<<(unix.SIGTERM-1)
	status, err := os.ReadFile("/proc/" + strconv.Itoa(int(thread)) + "/status")
	for line := range strings.Lines(string(status)) {
		if name, mask, _ := strings.Cut(line, ":"); name == "SigPnd" || name == "ShdPnd" {
			if pending, _ := strconv.ParseUint(strings.TrimSpace(mask), 16, 64); pending&ending != 0 {
				return true
			}
		}
	}
	return err != nil
}

const setLock, getLock = unix.F_OFD_SETLK, unix.F_OFD_GETLK

const omitTime = unix.UTIME_OMIT

func renameExclusiveAt(dir int, from, to string) error {
	return unix.Renameat2(dir, from, dir, to, unix.RENAME_NOREPLACE)
}

// MemoryFile returns the path of a file that holds data and never reaches a disk.
func MemoryFile(data []byte) (string, error) {
	fd, err := unix.MemfdCreate("parquetfs", unix.MFD_CLOEXEC)
	if err == nil {
		_, err = unix.Write(fd, data)
	}
	return fmt.Sprint("/proc/self/fd/", fd), err
}
