package extract

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/sys"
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
		if attr.Link != 0 {
			return w.writeLinked(ctx, j, attr)
		}
		return w.writeTemp(ctx, j, attr)
	})
	if err == nil {
		err = w.publish(j)
	}
	if err != nil {
		_ = j.dir.Unlink(w.temp)
	}
	return err
}

// writeTemp makes the whole entry under the worker's temporary name.
func (w worker) writeTemp(ctx context.Context, j job, attr view.Attr) (err error) {
	if attr.Mode&syscall.S_IFMT == syscall.S_IFLNK {
		err = w.writeSymlink(ctx, j)
	} else {
		err = w.writeFile(ctx, j, attr)
	}
	if err != nil {
		return err
	}
	return j.dir.SetTime(w.temp, attr.Mtime)
}

func exists(j job) bool {
	_, err := j.dir.Lstat(j.name)
	return err == nil
}

func (w worker) writeSymlink(ctx context.Context, j job) error {
	target, err := w.source.Readlink(ctx, j.id)
	if err != nil {
		return err
	}
	return j.dir.Symlink(target, w.temp)
}

func (w worker) writeFile(ctx context.Context, j job, attr view.Attr) error {
	mode := uint32(0o666)
	if w.source.StoresMode(j.id) {
		mode = 0o600
	}
	file, err := j.dir.Create(w.temp, mode)
	if err != nil {
		return err
	}
	err = w.copy(ctx, file, view.Content(ctx, w.source, j.id, attr.Size))
	if err == nil {
		err = w.setAttributes(ctx, file, j.id, attr)
	}
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	return err
}

// publish gives the finished file its name.
func (w worker) publish(j job) error {
	if !w.Force {
		err := j.dir.RenameNoReplace(w.temp, j.name)
		unsupported := sys.IsUnsupported(err)
		if errors.Is(err, fs.ErrExist) || unsupported && exists(j) {
			return errInTheWay
		}
		if !unsupported {
			return err
		}
	}
	err := j.dir.Rename(w.temp, j.name)
	if errors.Is(err, syscall.EISDIR) || errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("a directory is in the way, and %v removes none; move it first", setting.Force)
	}
	return err
}

// attributed is an open file or directory.
type attributed interface {
	Chmod(mode uint32) error
	SetXattr(name string, value []byte) error
}

// setAttributes restores extended attributes and the mode, less whatever would
// let the table's author grant privileges.
func (x *extraction) setAttributes(ctx context.Context, file attributed, id view.ID, attr view.Attr) error {
	xattrs, err := x.source.Xattrs(ctx, id)
	if err != nil {
		return err
	}
	for _, xattr := range xattrs {
		if !strings.HasPrefix(xattr.Name, "user.") {
			x.notifyOnce("extended attributes outside user.* were left out; to keep them, copy from a mount")
		} else if err := file.SetXattr(xattr.Name, xattr.Value); errors.Is(err, errors.ErrUnsupported) {
			x.notifyOnce("extended attributes were left out, since the target's filesystem has none")
		} else if err != nil {
			return fmt.Errorf("setting %s: %w", xattr.Name, err)
		}
	}
	if !x.source.StoresMode(id) {
		return nil
	}
	const privileges = syscall.S_ISUID | syscall.S_ISGID
	if attr.Mode&privileges != 0 {
		x.notifyOnce("setuid and setgid bits were left out; to keep them, copy from a mount")
	}
	err = file.Chmod(attr.Mode & 0o7777 &^ privileges)
	if errors.Is(err, syscall.EPERM) || errors.Is(err, errors.ErrUnsupported) { // as on FAT
		x.notifyOnce("modes were left out, since the target does not let them be set")
		return nil
	}
	return err
}
