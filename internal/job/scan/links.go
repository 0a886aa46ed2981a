package scan

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"runtime"
	"sync"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/source/packed"
	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/task"
)

type inode struct{ device, number uint64 }

// linked is a file with several names in the tree.
type linked struct {
	names int
	// These are set when the scan comes to its first name.
	link               uint64
	size, mtime, ctime int64
}

// FindLinks reports whether any file has several names in the tree. Later scans give
// those their view.Attr.Link. What it cannot read, it leaves for a scan to report.
func (t *Tree) FindLinks(ctx context.Context) (bool, error) {
	t.links, t.usedLinks = map[inode]*linked{}, map[uint64]bool{}
	var counting sync.Mutex
	var workers task.Group
	workers.SetLimit(2 * runtime.GOMAXPROCS(0))
	var search func(dir item) error
	search = func(dir item) error {
		items, _ := t.list(dir)
		for _, it := range items {
			if it.IsDir {
				if below := func() error { return search(it) }; !workers.TryGo(func() error { return task.Catch(below) }) {
					_ = below()
				}
			} else if s, err := t.root.Lstat(it.Path); err == nil && mayBeLinked(&s) {
				counting.Lock()
				key := inode{s.Device, s.Inode}
				if t.links[key] == nil {
					t.links[key] = new(linked)
				}
				t.links[key].names++
				counting.Unlock()
			}
			if err := ctx.Err(); err != nil {
				return err
			}
		}
		return nil
	}
	workers.Go(func() error { return search(item{Path: "."}) })
	err := workers.Wait()
	maps.DeleteFunc(t.links, func(_ inode, l *linked) bool { return l.names < 2 })
	var names int
	for _, l := range t.links {
		names += l.names
	}
	if err == nil && names > packed.MaxLinked {
		err = fmt.Errorf("%s is over the limit of %d hard links; pack it in parts", t.dir, packed.MaxLinked)
	}
	return names > 0, err
}

func mayBeLinked(s *sys.Stat) bool {
	kind := s.Mode & syscall.S_IFMT
	return s.Links > 1 && (kind == syscall.S_IFREG || kind == syscall.S_IFLNK)
}

// linkOf makes a file's number of its first path, so that equal trees give equal tables.
// It fails for a file that has changed since then, as the rows of its names would differ.
func (t *Tree) linkOf(path string, s *sys.Stat) (uint64, error) {
	l := t.links[inode{s.Device, s.Inode}]
	switch {
	case l == nil || !mayBeLinked(s):
		return 0, nil
	case l.link == 0:
		for sum := sha256.Sum256([]byte(path)); l.link == 0 || t.usedLinks[l.link]; sum = sha256.Sum256(sum[:]) {
			l.link = binary.LittleEndian.Uint64(sum[:]) >> 1
		}
		t.usedLinks[l.link] = true
		l.size, l.mtime, l.ctime = s.Size, s.Mtime.UnixNano(), s.Ctime.UnixNano()
	case l.size != s.Size || l.mtime != s.Mtime.UnixNano() || l.ctime != s.Ctime.UnixNano():
		return 0, sys.ErrChanged
	}
	return l.link, nil
}
