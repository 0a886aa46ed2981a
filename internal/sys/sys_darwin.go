package sys

import (
	"io/fs"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// StatOf returns what the system said of a file.
func StatOf(info fs.FileInfo) Stat {
	s := info.Sys().(*syscall.Stat_t)
	return Stat{uint64(s.Dev), s.Ino, uint32(s.Mode), s.Uid, s.Gid, s.Size, info.ModTime(), time.Unix(s.Ctimespec.Unix()), uint64(s.Nlink)}
}

// F_OFD_SETLK and F_OFD_GETLK, which x/sys lacks here.
const setLock, getLock = 90, 92

const omitTime = -2 // UTIME_OMIT

func renameExclusiveAt(dir int, from, to string) error {
	return unix.RenameatxNp(dir, from, dir, to, unix.RENAME_EXCL)
}
