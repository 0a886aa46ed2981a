package extract

import (
	"context"
	"errors"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/task"
	"github.com/parquetfs/parquetfs/internal/view"
)

// directory is an open directory of the target.
type directory struct {
	fd      int
	id      view.ID
	path    string // for messages only
	fresh   bool   // made by this extraction, so nothing in it is in the way
	restore bool   // its attributes are ours to set
	users   atomic.Int64
}

// enter makes a directory, or opens the one that is there.
func (x *extraction) enter(j job) (*directory, error) {
	mode := uint32(0o777)
	if x.source.StoresMode(j.id) {
		mode = 0o700 // the stored mode may be stricter than the umask, or forbid writing
	}
	err := unix.Mkdirat(j.dir.fd, j.name, mode)
	fresh := err == nil
	if errors.Is(err, unix.EEXIST) {
		err = x.reuse(j, mode)
	}
	if err != nil {
		return nil, err
	}
	fd, err := unix.Openat(j.dir.fd, j.name, unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	dir := &directory{fd: fd, id: j.id, path: j.path(), fresh: fresh, restore: fresh || x.Force}
	dir.users.Add(1)
	if !fresh && x.Force && x.source.StoresMode(j.id) {
		_ = unix.Fchmod(fd, mode) // if this matters, the writes will say so
	}
	return dir, nil
}

// reuse makes sure that what already has a directory's name is a directory.
func (x *extraction) reuse(j job, mode uint32) error {
	var there unix.Stat_t
	if err := unix.Fstatat(j.dir.fd, j.name, &there, unix.AT_SYMLINK_NOFOLLOW); err != nil || there.Mode&unix.S_IFMT == unix.S_IFDIR {
		return err
	}
	if !x.Force {
		return errInTheWay
	}
	if err := unix.Unlinkat(j.dir.fd, j.name, 0); err != nil {
		return err
	}
	return unix.Mkdirat(j.dir.fd, j.name, mode)
}

func (x *extraction) leave(ctx context.Context, dir *directory) {
	if dir.users.Add(-1) > 0 {
		return
	}
	defer unix.Close(dir.fd)
	if dir.restore {
		x.report(ctx, dir.path, task.Catch(func() error { return x.restore(ctx, dir) }))
	}
}

func (x *extraction) restore(ctx context.Context, dir *directory) error {
	attr, err := x.source.Stat(ctx, dir.id)
	if err == nil { // the time first: naming "." takes search permission
		err = setTime(dir.fd, ".", attr)
	}
	if err == nil {
		err = x.setAttributes(ctx, dir.fd, dir.id, attr)
	}
	return err
}
