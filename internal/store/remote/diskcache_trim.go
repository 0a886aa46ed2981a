package remote

import (
	"encoding/binary"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/parquetfs/parquetfs/internal/sys"
)

const (
	// The usage file holds how full its folder is. It errs on the high side, and only
	// says when to look at the files.
	usageName = "used"
	pageSize  = 4096
)

// step is how much is written before the usage file is updated.
func (c *diskCache) step() int64 { return min(c.limit/64, 4<<20) }

func (c *diskCache) noteWritten(n int64) {
	c.mu.Lock()
	c.uncounted += n
	root, due := c.opened.own, c.uncounted
	if root == nil || due < c.step() {
		c.mu.Unlock()
		return
	}
	c.uncounted = 0
	c.mu.Unlock()
	c.addToUsage(root, due)
}

// addToUsage adds to the usage file, and makes room if that passes the limit.
func (c *diskCache) addToUsage(root *os.Root, n int64) {
	c.counting.Lock()
	defer c.counting.Unlock()
	usage, err := root.OpenFile(usageName, os.O_RDWR|os.O_CREATE|sys.NoWait, 0o600)
	if err != nil {
		return
	}
	defer usage.Close()
	for range 100 { // a process that is stopped with the lock must not hold up the others
		if locked, err := sys.TryLock(usage); locked || err != nil {
			break
		}
		time.Sleep(time.Millisecond)
	}
	var raw [16]byte // the number, and its complement as a check
	_, _ = usage.ReadAt(raw[:], 0)
	used := binary.LittleEndian.Uint64(raw[:])
	if ^used != binary.LittleEndian.Uint64(raw[8:]) || used > uint64(c.limit) || used+uint64(n) > uint64(c.limit) {
		used = uint64(c.trim(root))
	} else {
		used += uint64(n)
	}
	_, _ = usage.WriteAt(binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, used), ^used), 0)
}

// trim removes the files that were used longest ago, and returns what the rest
// take. It frees more than it must, so as to run seldom, but what this process has
// used goes only if that alone is too much.
func (c *diskCache) trim(root *os.Root) (used int64) {
	entries, _ := fs.ReadDir(root.FS(), ".")
	files := make([]fs.FileInfo, 0, len(entries))
	var inUse int64
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && entry.Name() != usageName {
			files, used = append(files, info), used+sys.Allocated(info)
			if !info.ModTime().Before(c.since) {
				inUse += sys.Allocated(info)
			}
		}
	}
	goal := c.limit - c.limit/8
	if used <= c.limit {
		return used
	} else if inUse <= c.limit {
		goal = max(goal, inUse)
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	for _, info := range files {
		if used > goal && root.Remove(info.Name()) == nil {
			used -= sys.Allocated(info)
		}
	}
	return used
}
