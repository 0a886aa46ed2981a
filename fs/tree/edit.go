package tree

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/internal/overlay"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/internal/workspace"
	"github.com/parquetfs/parquetfs/option"
)

// EditOptions configures Edit.
type EditOptions struct {
	// Read says which tree the table shows, and so what a path means: with the Name
	// "{label}/{name}", moving a file to another folder changes its label.
	Read option.Read
	// Write says how the shards that change are written.
	Write option.Write
	// Resume takes over the edits that an earlier writer left uncommitted, and makes Close
	// leave such edits too. Without it those are an error, and Close discards its own.
	Resume bool
}

// Editor changes a source as a writable mount does. Its edits wait until Commit stores
// all of them, or none. It is safe for concurrent use.
type Editor struct {
	mu      sync.Mutex
	work    *workspace.Workspace
	resumes bool
}

var (
	// ErrWaiting matches the error of an Edit that finds another writer's edits uncommitted.
	ErrWaiting = workspace.ErrWaiting
	// ErrConflict matches the error of a Commit to a source that someone else has changed.
	ErrConflict = workspace.ErrConflict
)

// Edit opens a source for editing. It keeps other writers away until Close.
func Edit(ctx context.Context, source string, options EditOptions) (*Editor, error) {
	work, err := workspace.OpenUnmounted(ctx, source, workspace.Options{Read: options.Read, Write: options.Write}, options.Resume)
	if err != nil {
		return nil, err
	}
	return &Editor{work: work, resumes: options.Resume}, nil
}

// Close releases the source, and commits nothing.
func (e *Editor) Close() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	var err error
	if _, isWaiting := e.work.Uncommitted(); isWaiting && !e.resumes {
		_, err = e.work.Discard(context.Background(), nil)
	}
	e.resumes = true // there is nothing more to discard
	return errors.Join(err, e.work.Leave())
}

// Changes returns what Commit would store, and the problems that would keep it from that.
func (e *Editor) Changes(ctx context.Context) (change.Set, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.work.Status(ctx)
}

// Commit stores the edits so far as a new version. The message may be "", and must be if the
// source keeps no versions. If an edit cannot be stored, nothing is, and the error is a
// *[change.Refused]. Editing may go on afterwards.
func (e *Editor) Commit(ctx context.Context, message string) (change.Counts, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	result, err := e.work.Commit(ctx, message)
	return result.Counts, err
}

// WriteFile gives a file new bytes, and its row keeps its other columns. A file that does
// not exist is created, with any folders that it needs. After an error the file may hold
// only a part of content: write it again, or do not commit.
func (e *Editor) WriteFile(ctx context.Context, name string, content io.Reader) error {
	return e.at(ctx, "write", name, func(w *walk) error {
		dir, err := w.makeFolder(path.Dir(name))
		if err != nil {
			return err
		}
		file, err := w.findOrCreate(dir, path.Base(name), syscall.S_IFREG|0o644)
		if err != nil {
			return err
		}
		if _, err := w.SetAttr(file, overlay.Change{Size: new(int64(0))}); err != nil {
			return err
		}
		_, err = io.Copy(&fileWriter{w, file, 0}, content)
		return err
	})
}

// Remove removes a file or an empty folder. A row goes with its last file.
func (e *Editor) Remove(ctx context.Context, name string) error {
	return e.at(ctx, "remove", name, func(w *walk) error {
		dir, err := w.find(path.Dir(name))
		if err != nil {
			return err
		}
		found, err := w.lookup(dir, path.Base(name))
		if err != nil {
			return err
		}
		return w.Remove(dir, path.Base(name), found.Mode&syscall.S_IFMT == syscall.S_IFDIR)
	})
}

// Rename moves a file or a folder, and makes any folders that the new name needs. Unlike
// os.Rename it never replaces a file, since that would remove a row.
func (e *Editor) Rename(ctx context.Context, oldName, newName string) error {
	return e.at(ctx, "rename", oldName, func(w *walk) error {
		if !isValidName(newName) {
			return fs.ErrInvalid
		}
		if _, err := w.find(oldName); err != nil {
			return err
		}
		from, err := w.find(path.Dir(oldName))
		if err != nil {
			return err
		}
		to, err := w.makeFolder(path.Dir(newName))
		if err != nil {
			return err
		}
		return w.Rename(from, path.Base(oldName), to, path.Base(newName), overlay.NoReplace)
	})
}

// SetColumn sets a top-level column in the row of a file. The value is text as [FS.Xattr]
// gives it: a number, a class's name, or JSON for a list or a struct.
func (e *Editor) SetColumn(ctx context.Context, name, column, value string) error {
	return e.at(ctx, "set "+column+" of", name, func(w *walk) error {
		file, err := w.find(name)
		if err != nil {
			return err
		}
		return w.SetXattr(file, view.ColumnXattr+column, []byte(value), overlay.XattrSet)
	})
}

func (e *Editor) at(ctx context.Context, op, name string, edit func(*walk) error) error {
	if !isValidName(name) {
		return pathError(op, name, fs.ErrInvalid)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	w := &walk{Overlay: e.work.Overlay, ctx: ctx}
	defer w.forget()
	return pathError(op, name, edit(w))
}

// walk finds entries by their paths, and holds them until it forgets them.
type walk struct {
	*overlay.Overlay
	ctx  context.Context
	held []view.ID
}

func (w *walk) forget() {
	for _, id := range w.held {
		w.Forget(id, 1)
	}
}

func (w *walk) lookup(dir view.ID, name string) (overlay.Attr, error) {
	found, err := w.Lookup(w.ctx, dir, name)
	if err == nil {
		w.held = append(w.held, found.ID)
	}
	return found, err
}

func (w *walk) find(name string) (view.ID, error) {
	if name == "." {
		return view.Root, nil
	}
	dir, err := w.find(path.Dir(name))
	if err != nil {
		return 0, err
	}
	found, err := w.lookup(dir, path.Base(name))
	return found.ID, err
}

func (w *walk) makeFolder(name string) (view.ID, error) {
	if name == "." {
		return view.Root, nil
	}
	dir, err := w.makeFolder(path.Dir(name))
	if err != nil {
		return 0, err
	}
	return w.findOrCreate(dir, path.Base(name), syscall.S_IFDIR|0o755)
}

func (w *walk) findOrCreate(dir view.ID, name string, mode uint32) (view.ID, error) {
	found, err := w.lookup(dir, name)
	if !errors.Is(err, syscall.ENOENT) {
		return found.ID, err
	}
	// Windows has no owners, and gives -1.
	found, err = w.Create(dir, name, overlay.New{Mode: mode, UID: uint32(max(0, os.Getuid())), GID: uint32(max(0, os.Getgid()))})
	if err == nil {
		w.held = append(w.held, found.ID)
	}
	return found.ID, err
}

// maxWrite is the most that the kernel would write at once.
const maxWrite = 128 << 10

type fileWriter struct {
	*walk
	file view.ID
	size int64
}

func (w *fileWriter) Write(p []byte) (written int, err error) {
	for part := range slices.Chunk(p, maxWrite) {
		if err := w.ctx.Err(); err != nil {
			return written, err
		}
		if err := w.WriteAt(w.file, part, w.size); err != nil {
			return written, err
		}
		written, w.size = written+len(part), w.size+int64(len(part))
	}
	return written, nil
}

// isValidName lets a name be what a stored one may: not UTF-8.
func isValidName(name string) bool { return fs.ValidPath(strings.ToValidUTF8(name, "?")) }
