package extract

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/task"
	"github.com/parquetfs/parquetfs/internal/view"
)

// worker writes files and symbolic links, one at a time.
type worker struct {
	*extraction
	temp   string // the name of its unfinished file
	buffer []byte
}

func (w worker) run(ctx context.Context) {
	for j := range w.jobs {
		if ctx.Err() == nil {
			w.report(ctx, j.path(), task.Catch(func() error { return w.write(ctx, j) }))
		}
		w.leave(ctx, j.dir)
	}
}

func (w worker) write(ctx context.Context, j job) error {
	if !w.Force && !j.dir.fresh && exists(j) {
		return errInTheWay
	}
	attr, err := w.source.Stat(ctx, j.id)
	if err != nil {
		return err
	}
	err = task.Catch(func() error { // here too, so that the unfinished file goes
		if attr.Mode&unix.S_IFMT == unix.S_IFLNK {
			return w.writeLink(ctx, j)
		}
		return w.writeFile(ctx, j, attr)
	})
	if err == nil {
		err = setTime(j.dir.fd, w.temp, attr)
	}
	if err == nil {
		err = w.publish(j)
	}
	if err != nil {
		_ = unix.Unlinkat(j.dir.fd, w.temp, 0)
	}
	return err
}

func exists(j job) bool {
	return unix.Fstatat(j.dir.fd, j.name, new(unix.Stat_t), unix.AT_SYMLINK_NOFOLLOW) == nil
}

func (w worker) writeLink(ctx context.Context, j job) error {
	target, err := w.source.Readlink(ctx, j.id)
	if err != nil {
		return err
	}
	return unix.Symlinkat(target, j.dir.fd, w.temp)
}

func (w worker) writeFile(ctx context.Context, j job, attr view.Attr) error {
	mode := uint32(0o666)
	if w.source.StoresMode(j.id) {
		mode = 0o600
	}
	fd, err := unix.Openat(j.dir.fd, w.temp, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, mode)
	if err != nil {
		return err
	}
	err = w.copy(ctx, fd, view.Content(ctx, w.source, j.id, attr.Size))
	if err == nil {
		err = w.setAttributes(ctx, fd, j.id, attr)
	}
	if closeErr := unix.Close(fd); err == nil {
		err = closeErr
	}
	return err
}

func (w worker) copy(ctx context.Context, fd int, content io.Reader) error {
	for ctx.Err() == nil {
		n, err := content.Read(w.buffer)
		if err == io.EOF { //nolint:errorlint // a fault may wrap EOF, and is not the end
			return nil
		}
		for rest := w.buffer[:n]; err == nil && len(rest) > 0; {
			var written int
			if written, err = unix.Write(fd, rest); err == nil {
				rest = rest[written:]
			}
		}
		if err != nil {
			return err
		}
		w.Progress(int64(n))
	}
	return ctx.Err()
}

// publish gives the finished file its name.
func (w worker) publish(j job) error {
	if !w.Force {
		err := unix.Renameat2(j.dir.fd, w.temp, j.dir.fd, j.name, unix.RENAME_NOREPLACE)
		unsupported := errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOSYS) // as on NFS
		if errors.Is(err, unix.EEXIST) || unsupported && exists(j) {
			return errInTheWay
		}
		if !unsupported {
			return err
		}
	}
	err := unix.Renameat(j.dir.fd, w.temp, j.dir.fd, j.name)
	if errors.Is(err, unix.EISDIR) {
		return errors.New("a directory is in the way, and --force removes none; move it first")
	}
	return err
}

func setTime(dirfd int, name string, attr view.Attr) error {
	mtime, err := unix.TimeToTimespec(attr.Mtime)
	if err != nil {
		return err
	}
	return unix.UtimesNanoAt(dirfd, name, []unix.Timespec{{Nsec: unix.UTIME_OMIT}, mtime}, unix.AT_SYMLINK_NOFOLLOW)
}

// setAttributes restores extended attributes and the mode, less whatever would
// let the table's author grant privileges.
func (x *extraction) setAttributes(ctx context.Context, fd int, id view.ID, attr view.Attr) error {
	xattrs, err := x.source.Xattrs(ctx, id)
	if err != nil {
		return err
	}
	for _, xattr := range xattrs {
		if !strings.HasPrefix(xattr.Name, "user.") {
			x.notifyOnce("extended attributes outside user.* were left out; to keep them, copy from a mount")
		} else if err := unix.Fsetxattr(fd, xattr.Name, xattr.Value, 0); errors.Is(err, unix.ENOTSUP) {
			x.notifyOnce("extended attributes were left out, since the target's filesystem has none")
		} else if err != nil {
			return fmt.Errorf("setting %s: %w", xattr.Name, err)
		}
	}
	if !x.source.StoresMode(id) {
		return nil
	}
	const privileges = unix.S_ISUID | unix.S_ISGID
	if attr.Mode&privileges != 0 {
		x.notifyOnce("setuid and setgid bits were left out; to keep them, copy from a mount")
	}
	err = unix.Fchmod(fd, attr.Mode&0o7777&^privileges)
	if errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOTSUP) { // as on FAT
		x.notifyOnce("modes were left out, since the target does not let them be set")
		return nil
	}
	return err
}
