package source

import (
	"context"
	"path"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/source/packed"
	"github.com/parquetfs/parquetfs/internal/source/shard"
	"github.com/parquetfs/parquetfs/internal/view"
)

func (f *folder) id(local view.ID) view.ID { return view.ID(f.number)<<shard.IDBits | local }

func (s *Source) split(id view.ID) (*folder, view.ID) {
	return s.layout.folders[id>>shard.IDBits], id & (1<<shard.IDBits - 1)
}

// inTable returns the table that answers for an entry, or nil for a folder's
// directory that stands for no row.
func (s *Source) inTable(id view.ID) (shard.Tree, view.ID) {
	f, local := s.split(id)
	if local == view.Root && !s.ownTop {
		return nil, local
	}
	// The table gave out this ID, so it is open.
	return *f.table.Load(), local
}

// Lookup implements view.Tree.
func (s *Source) Lookup(ctx context.Context, dir view.ID, name string) (view.ID, error) {
	f, local := s.split(dir)
	if child := f.children[name]; child != nil && local == view.Root {
		return child.id(view.Root), nil
	}
	t, err := s.table(f)
	if err != nil {
		return 0, err
	}
	if t == nil {
		return 0, syscall.ENOENT
	}
	id, err := t.Lookup(ctx, local, name)
	return f.id(id), err
}

// Resolve is view.Resolve, in one search if the source is a packed tree.
func (s *Source) Resolve(ctx context.Context, name string) (view.ID, error) {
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

// List implements view.Tree. A folder's children come before its table's entries.
func (s *Source) List(ctx context.Context, dir view.ID, from uint64, yield func(view.Entry) bool) error {
	f, local := s.split(dir)
	t, err := s.table(f)
	if err != nil {
		return err
	}
	var children uint64
	if local == view.Root {
		children = uint64(len(f.names))
	}
	for ; from < children; from++ {
		name := f.names[from]
		entry := view.Entry{
			Name: name, ID: f.children[name].id(view.Root), Type: syscall.S_IFDIR,
			Ino: naming.Ino(packed.Join(f.path, name), nil), Next: from + 1,
		}
		if !yield(entry) {
			return nil
		}
	}
	if t == nil {
		return nil
	}
	return t.List(ctx, local, from-children, func(e view.Entry) bool {
		e.ID, e.Next = f.id(e.ID), e.Next+children
		return yield(e)
	})
}

// Stat implements view.Tree.
func (s *Source) Stat(ctx context.Context, id view.ID) (view.Attr, error) {
	if t, local := s.inTable(id); t != nil {
		return t.Stat(ctx, local)
	}
	f, _ := s.split(id)
	attr := view.Attr{Ino: naming.Ino(f.path, nil), Mode: syscall.S_IFDIR | 0o555, UID: s.env.UID, GID: s.env.GID, Links: 1, Mtime: f.modTime}
	if len(f.members) == 0 {
		attr.Links = uint32(2 + len(f.names))
	}
	return attr, nil
}

// ReadAt implements view.Tree.
func (s *Source) ReadAt(ctx context.Context, id view.ID, p []byte, off int64) (int, error) {
	if t, local := s.inTable(id); t != nil {
		return t.ReadAt(ctx, local, p, off)
	}
	return 0, syscall.EISDIR
}

// Readlink implements view.Tree.
func (s *Source) Readlink(ctx context.Context, id view.ID) (string, error) {
	if t, local := s.inTable(id); t != nil {
		return t.Readlink(ctx, local)
	}
	return "", syscall.EINVAL
}

// Xattrs implements view.Tree.
func (s *Source) Xattrs(ctx context.Context, id view.ID) ([]view.Xattr, error) {
	if t, local := s.inTable(id); t != nil {
		return t.Xattrs(ctx, local)
	}
	return nil, nil
}

// StoresMode is false if Stat gives the default mode and owner.
func (s *Source) StoresMode(id view.ID) bool {
	t, local := s.inTable(id)
	return t != nil && t.StoresMode(local)
}

// Origin says where an entry comes from.
func (s *Source) Origin(ctx context.Context, id view.ID) (shard.Origin, error) {
	if t, local := s.inTable(id); t != nil {
		return t.Origin(ctx, local)
	}
	return shard.Origin{}, nil
}

// Checksum returns a file's stored "ALGORITHM:digest", or "".
func (s *Source) Checksum(ctx context.Context, id view.ID) (string, error) {
	origin, err := s.Origin(ctx, id)
	return origin.Checksum, err
}

// Verify reads all of a file and checks it against its checksum.
func (s *Source) Verify(ctx context.Context, id view.ID) error {
	if t, local := s.inTable(id); t != nil {
		return t.Verify(ctx, local)
	}
	return syscall.EISDIR
}
