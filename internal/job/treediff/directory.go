package treediff

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/view"
)

// Directory is an ordinary directory as a Source, with the entries that pack would
// store. It is not safe for concurrent use.
type Directory struct {
	location string
	root     sys.Dir
	ignored  []fs.FileInfo
	paths    []string // by ID
}

// OpenDirectory opens a directory, less whatever is at the ignored paths.
func OpenDirectory(location string, ignored ...string) (*Directory, error) {
	root, err := sys.OpenDir(location)
	if err != nil {
		return nil, sys.PathError("open", location, err)
	}
	d := &Directory{location: location, root: root, paths: []string{view.Root: "."}}
	for _, name := range ignored {
		if info, err := os.Stat(name); err == nil {
			d.ignored = append(d.ignored, info)
		}
	}
	return d, nil
}

// Close releases the directory.
func (d *Directory) Close() error { return d.root.Close() }

// SharesFile reports whether a file of the directory is at the same path in a tree. Any
// two may have a README or hidden files, which therefore do not count.
func (d *Directory) SharesFile(ctx context.Context, tree view.Tree) (shares bool) {
	_ = fs.WalkDir(os.DirFS(d.location), ".", func(name string, e fs.DirEntry, err error) error {
		if err != nil || name == "." || name == "README.md" {
			return nil //nolint:nilerr // the comparison reports it
		}
		_, err = view.Resolve(ctx, tree, name)
		isShared := err == nil && !strings.HasPrefix(e.Name(), ".")
		switch {
		case e.IsDir() && !isShared:
			return fs.SkipDir
		case !e.IsDir() && isShared:
			shares = true
			return fs.SkipAll
		}
		return nil
	})
	return shares
}

func (d *Directory) add(dir view.ID, name string) view.ID {
	d.paths = append(d.paths, path.Join(d.paths[dir], name))
	return view.ID(len(d.paths) - 1)
}

// Lookup implements view.Tree.
func (d *Directory) Lookup(_ context.Context, dir view.ID, name string) (view.ID, error) {
	if _, err := d.root.Lstat(path.Join(d.paths[dir], name)); err != nil {
		return 0, err
	}
	return d.add(dir, name), nil
}

// List implements view.Tree. It leaves out devices, sockets and FIFOs.
func (d *Directory) List(_ context.Context, dir view.ID, from uint64, yield func(view.Entry) bool) error {
	_, entries, err := d.root.List(d.paths[dir])
	kinds := map[fs.FileMode]uint32{0: syscall.S_IFREG, fs.ModeDir: syscall.S_IFDIR, fs.ModeSymlink: syscall.S_IFLNK}
	for ; from < uint64(len(entries)); from++ {
		name, kind := entries[from].Name(), kinds[entries[from].Type()]
		if kind == 0 || d.ignores(dir, name) {
			continue
		}
		if !yield(view.Entry{Name: name, ID: d.add(dir, name), Type: kind, Next: from + 1}) {
			break
		}
	}
	return d.fault(dir, err)
}

func (d *Directory) ignores(dir view.ID, name string) bool {
	return slices.ContainsFunc(d.ignored, func(ignored fs.FileInfo) bool {
		if ignored.Name() != name {
			return false
		}
		info, err := os.Stat(filepath.Join(d.location, d.paths[dir], name))
		return err == nil && os.SameFile(info, ignored)
	})
}

// fault names the file in an error that may be nil.
func (d *Directory) fault(id view.ID, err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return sys.PathError("read", filepath.Join(d.location, d.paths[id]), err)
}

// Stat implements view.Tree.
func (d *Directory) Stat(_ context.Context, id view.ID) (view.Attr, error) {
	s, err := d.root.Lstat(d.paths[id])
	return view.Attr{Mode: s.Mode, UID: s.UID, GID: s.GID, Size: s.Size, Mtime: s.Mtime}, d.fault(id, err)
}

// ReadAt implements view.Tree.
func (d *Directory) ReadAt(_ context.Context, id view.ID, p []byte, off int64) (n int, err error) {
	file, err := d.root.Open(d.paths[id])
	if err != nil {
		return 0, d.fault(id, err)
	}
	defer file.Close()
	for n < len(p) {
		got, err := file.ReadSome(p[n:], off+int64(n))
		if err != nil || got == 0 {
			return n, d.fault(id, err)
		}
		n += got
	}
	return n, nil
}

// Data implements view.Tree.
func (d *Directory) Data(_ context.Context, id view.ID, off int64) (view.Range, error) {
	file, err := d.root.Open(d.paths[id])
	if err != nil {
		return view.Range{}, d.fault(id, err)
	}
	defer file.Close()
	stat, err := file.Stat()
	start, end := file.Data(off, stat.Size)
	return view.Range{Off: start, Size: end - start}, d.fault(id, err)
}

// Readlink implements view.Tree.
func (d *Directory) Readlink(_ context.Context, id view.ID) (string, error) {
	target, err := d.root.Readlink(d.paths[id])
	return target, d.fault(id, err)
}

// Xattrs implements view.Tree.
func (d *Directory) Xattrs(_ context.Context, id view.ID) ([]view.Xattr, error) {
	xattrs, err := d.root.Xattrs(d.paths[id])
	return xattrs, d.fault(id, err)
}

// Xattr implements view.Tree.
func (d *Directory) Xattr(ctx context.Context, id view.ID, name string) ([]byte, error) {
	return datafile.StoredXattr(ctx, d, id, name)
}

// Checksum implements Source. A directory stores none.
func (*Directory) Checksum(context.Context, view.ID) (string, error) { return "", nil }

// StoresMode implements Source.
func (*Directory) StoresMode(view.ID) bool { return true }
