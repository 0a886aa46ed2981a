package daemon

import (
	"cmp"
	"errors"

	"github.com/parquetfs/parquetfs/internal/sys"
)

// Mount is a parquetfs line of the kernel's mount table.
type Mount struct{ sys.Mount }

// ErrNotMounted says that a path is not in a parquetfs mount.
var ErrNotMounted = errors.New("not a parquetfs mount")

// Mounts lists the parquetfs mounts that this process can see.
func Mounts() (mounts []Mount, err error) {
	lines, err := sys.Mounts()
	for _, line := range lines {
		mounts = append(mounts, Mount{line})
	}
	return mounts, err
}

// Find returns the mount that holds path, and whether path is its top. It asks
// nothing of the top, so it works on a dead mount and on one's own.
func Find(path string) (m Mount, top bool, err error) {
	id, resolved, err := sys.MountHolding(path)
	if err != nil {
		return Mount{}, false, err
	}
	mounts, err := Mounts()
	for _, m := range mounts {
		if m.ID == id {
			return m, resolved == m.Dir, nil
		}
	}
	return Mount{}, false, cmp.Or(err, ErrNotMounted)
}

// Remove unmounts without the daemon's help. If lazy, it does so even when the
// mount is in use.
func (m Mount) Remove(lazy bool) error { return sys.Unmount(m.Dir, lazy) }
