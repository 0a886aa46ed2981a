package sys

import (
	"io/fs"
	"syscall"
	"time"
)

// StatOf returns what the system said of a file.
func StatOf(info fs.FileInfo) Stat {
	s := info.Sys().(*syscall.Stat_t)
	return Stat{uint64(s.Dev), s.Ino, uint32(s.Mode), s.Uid, s.Gid, s.Size, info.ModTime(), time.Unix(s.Ctimespec.Unix())}
}

// F_OFD_SETLK and F_OFD_GETLK, which x/sys lacks here.
const setLock, getLock = 90, 92
