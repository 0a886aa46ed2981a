//go:build unix

package sys

import (
	"io/fs"
	"syscall"
)

// Allocated is the space that a file takes, which leaves out its holes.
func Allocated(info fs.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Blocks * 512 }
