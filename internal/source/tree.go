package source

import (
	"context"
	"math"
	"path"
	"slices"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/source/catalog"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/packed"
	"github.com/parquetfs/parquetfs/internal/store/remote"
	"github.com/parquetfs/parquetfs/internal/view"
)

func idIn(d *catalog.Directory, local view.ID) view.ID {
	return view.ID(d.Number)<<datafile.IDBits | local
}

func (s *Source) split(id view.ID) (*catalog.Directory, view.ID) {
	if len(s.catalog.Directories) == 1 { // its table may use every bit
		return s.catalog.Directories[0], id
	}
	return s.catalog.Directories[id>>datafile.IDBits], id & (1<<datafile.IDBits - 1)
}

// inTable returns the table that answers for an entry, or nil for a directory
// of the catalog that stands for no row.
func (s *Source) inTable(id view.ID) (datafile.Tree, view.ID) {
	d, local := s.split(id)
	if local == view.Root && !s.ownTop {
		return nil, local
	}
	// The table gave out this ID, so it is open.
	return *s.tables[d.Number].tree.Load(), local
}

// Lookup implements view.Tree.
func (s *Source) Lookup(ctx context.Context, dir view.ID, name string) (view.ID, error) {
	if s.needsAwait(ctx) {
		return await(ctx, func(ctx context.Context) (view.ID, error) { return s.Lookup(ctx, dir, name) })
	}
	d, local := s.split(dir)
	if child := d.Children[name]; child != nil && local == view.Root {
		return idIn(child, view.Root), nil
	}
	t, err := s.table(d)
	if err != nil {
		return 0, err
	}
	if t == nil {
		return 0, syscall.ENOENT
	}
	id, err := t.Lookup(ctx, local, name)
	return idIn(d, id), err
}

// Resolve is view.Resolve, in one search if the source is a packed tree.
func (s *Source) Resolve(ctx context.Context, name string) (view.ID, error) {
	if s.needsAwait(ctx) {
		return await(ctx, func(ctx context.Context) (view.ID, error) { return s.Resolve(ctx, name) })
	}
	if t, _ := s.inTable(view.Root); t != nil {
		if own, ok := t.(interface {
			Find(ctx context.Context, path string) (view.ID, error)
		}); ok {
			// Only the slow way tells a missing name from one below a file.
			if id, err := own.Find(ctx, path.Join(".", path.Clean("/"+name))); !view.IsAnswer(err) {
				return id, err
			}
		}
	}
	return view.Resolve(ctx, s, name)
}

// List implements view.Tree. A directory's children come before its table's entries.
func (s *Source) List(ctx context.Context, dir view.ID, from uint64, yield func(view.Entry) bool) error {
	if s.needsAwait(ctx) {
		return s.awaitList(ctx, dir, from, yield)
	}
	d, local := s.split(dir)
	t, err := s.table(d)
	if err != nil {
		return err
	}
	var children uint64
	if local == view.Root {
		children = uint64(len(d.Names))
	}
	for ; from < children; from++ {
		name := d.Names[from]
		entry := view.Entry{
			Name: name, ID: idIn(d.Children[name], view.Root), Type: syscall.S_IFDIR,
			Ino: naming.Ino(naming.Join(d.Path, name), nil), Next: from + 1,
		}
		if !yield(entry) {
			return nil
		}
	}
	if t == nil {
		return nil
	}
	return t.List(ctx, local, from-children, func(e view.Entry) bool {
		e.ID, e.Next = idIn(d, e.ID), e.Next+children
		return yield(e)
	})
}

// Stat implements view.Tree.
func (s *Source) Stat(ctx context.Context, id view.ID) (view.Attr, error) {
	if s.needsAwait(ctx) {
		return await(ctx, func(ctx context.Context) (view.Attr, error) { return s.Stat(ctx, id) })
	}
	if t, local := s.inTable(id); t != nil {
		return t.Stat(ctx, local)
	}
	d, _ := s.split(id)
	attr := view.Attr{Ino: naming.Ino(d.Path, nil), Mode: syscall.S_IFDIR | 0o755, UID: s.env.UID, GID: s.env.GID, Links: 1, Mtime: d.ModTime}
	if len(d.Shards) == 0 {
		attr.Links = uint32(2 + len(d.Names))
	}
	return attr, nil
}

// ReadAt implements view.Tree.
func (s *Source) ReadAt(ctx context.Context, id view.ID, p []byte, off int64) (int, error) {
	if s.needsAwait(ctx) {
		return s.awaitRead(ctx, id, p, off)
	}
	if t, local := s.inTable(id); t != nil {
		return t.ReadAt(ctx, local, p, off)
	}
	return 0, syscall.EISDIR
}

// Data implements view.Tree.
func (s *Source) Data(ctx context.Context, id view.ID, off int64) (view.Range, error) {
	if s.needsAwait(ctx) {
		return await(ctx, func(ctx context.Context) (view.Range, error) { return s.Data(ctx, id, off) })
	}
	if t, local := s.inTable(id); t != nil {
		return t.Data(ctx, local, off)
	}
	return view.Range{}, syscall.EISDIR
}

// Readlink implements view.Tree.
func (s *Source) Readlink(ctx context.Context, id view.ID) (string, error) {
	if s.needsAwait(ctx) {
		return await(ctx, func(ctx context.Context) (string, error) { return s.Readlink(ctx, id) })
	}
	if t, local := s.inTable(id); t != nil {
		return t.Readlink(ctx, local)
	}
	return "", syscall.EINVAL
}

// Xattrs implements view.Tree.
func (s *Source) Xattrs(ctx context.Context, id view.ID) ([]view.Xattr, error) {
	if s.needsAwait(ctx) {
		return await(ctx, func(ctx context.Context) ([]view.Xattr, error) { return s.Xattrs(ctx, id) })
	}
	if t, local := s.inTable(id); t != nil {
		xattrs, err := t.Xattrs(ctx, local)
		return slices.DeleteFunc(xattrs, func(x view.Xattr) bool { return namesColumn(ctx, t, local, x.Name) }), err
	}
	return nil, nil
}

// StatsCheaply is true of a directory for whose entries Stat reads no payload, and asks no server.
func (s *Source) StatsCheaply(dir view.ID) bool {
	d, _ := s.split(dir)
	t := s.tables[d.Number].tree.Load()
	if t == nil || s.usesServer {
		return false
	}
	_, isPacked := (*t).(*packed.Table)
	return isPacked
}

// CacheRoom is how many bytes can be read before the first may have to be downloaded again.
func (s *Source) CacheRoom() int64 {
	if !s.usesServer {
		return math.MaxInt64
	}
	return remote.Of(s.env.Store).Room()
}

// StoresMode is false if Stat gives the default mode and owner.
func (s *Source) StoresMode(id view.ID) bool {
	t, local := s.inTable(id)
	return t != nil && t.StoresMode(local)
}

// Origin says where an entry comes from.
func (s *Source) Origin(ctx context.Context, id view.ID) (datafile.Origin, error) {
	if s.needsAwait(ctx) {
		return await(ctx, func(ctx context.Context) (datafile.Origin, error) { return s.Origin(ctx, id) })
	}
	if t, local := s.inTable(id); t != nil {
		return t.Origin(ctx, local)
	}
	return datafile.Origin{}, nil
}

// Checksum returns a file's stored "ALGORITHM:digest", or "".
func (s *Source) Checksum(ctx context.Context, id view.ID) (string, error) {
	origin, err := s.Origin(ctx, id)
	return origin.Checksum, err
}

// Verify reads all of a file and checks it against its checksum.
func (s *Source) Verify(ctx context.Context, id view.ID) error {
	if s.needsAwait(ctx) {
		return awaitDone(ctx, func(ctx context.Context) error { return s.Verify(ctx, id) })
	}
	if t, local := s.inTable(id); t != nil {
		return t.Verify(ctx, local)
	}
	return syscall.EISDIR
}
