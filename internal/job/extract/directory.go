package extract

import (
	"context"
	"errors"
	"io/fs"
	"sync/atomic"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/task"
	"github.com/parquetfs/parquetfs/internal/view"
)

// directory is an open directory of the target.
type directory struct {
	sys.Dir
	id      view.ID
	path    string // for messages only
	fresh   bool   // made by this extraction, so nothing in it is in the way
	restore bool   // its attributes are ours to set
	users   atomic.Int64
	taken   map[string]int64 // how often each folded name was wanted
}

// enter makes a directory, or opens the one that is there.
func (x *extraction) enter(j job) (*directory, error) {
	mode := uint32(0o777)
	if x.source.StoresMode(j.id) {
		mode = 0o700 // the stored mode may be stricter than the umask, or forbid writing
	}
	err := j.dir.Mkdir(j.name, mode)
	fresh := err == nil
	if errors.Is(err, fs.ErrExist) {
		err = x.reuse(j, mode)
	}
	if err != nil {
		return nil, err
	}
	opened, err := j.dir.Enter(j.name)
	if err != nil {
		return nil, err
	}
	dir := &directory{Dir: opened, id: j.id, path: j.path(), fresh: fresh, restore: fresh || x.Force}
	dir.users.Add(1)
	if !fresh && x.Force && x.source.StoresMode(j.id) {
		_ = dir.Chmod(mode) // if this matters, the writes will say so
	}
	return dir, nil
}

// reuse makes sure that what already has a directory's name is a directory.
func (x *extraction) reuse(j job, mode uint32) error {
	if there, err := j.dir.Lstat(j.name); err != nil || there.Mode&syscall.S_IFMT == syscall.S_IFDIR {
		return err
	}
	if !x.Force {
		return errInTheWay
	}
	if err := j.dir.Unlink(j.name); err != nil {
		return err
	}
	return j.dir.Mkdir(j.name, mode)
}

func (x *extraction) leave(ctx context.Context, dir *directory) {
	if dir.users.Add(-1) > 0 {
		return
	}
	defer dir.Close()
	if dir.restore {
		x.report(ctx, dir.path, task.Catch(func() error { return x.restore(ctx, dir) }))
	}
}

func (x *extraction) restore(ctx context.Context, dir *directory) error {
	attr, err := x.source.Stat(ctx, dir.id)
	if err == nil { // the time first: naming "." takes search permission
		err = dir.SetTime(".", attr.Mtime)
	}
	if err == nil {
		err = x.setAttributes(ctx, dir, dir.id, attr)
	}
	return err
}
