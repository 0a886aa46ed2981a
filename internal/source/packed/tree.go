package packed

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"syscall"

	"github.com/parquetfs/parquetfs/filevalue"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/view"
)

// directory returns the exact path of a directory.
func (r *reader) directory(id view.ID) string {
	if id == view.Root {
		return "."
	}
	row := r.row(id)
	if r.kind(row) != syscall.S_IFDIR {
		r.fail(syscall.ENOTDIR)
	}
	key := r.key(row)
	if strings.Count(key.path, "/") >= view.MaxDepth {
		r.invalid(row, fmt.Sprintf("its path is over the depth limit of %d", view.MaxDepth))
	}
	if r.err == nil && (key.path == "." || keyOf(key.exact()) != key) {
		r.invalid(row, "its path and raw_path disagree")
	}
	return key.exact()
}

// Lookup implements view.Tree.
func (t *Table) Lookup(ctx context.Context, dir view.ID, name string) (view.ID, error) {
	r := t.reader()
	path := naming.Join(r.directory(dir), name)
	if err := r.release(); err != nil {
		return 0, err
	}
	if !view.IsName(name) {
		return 0, syscall.ENOENT
	}
	return t.Find(ctx, path)
}

// Find looks up a clean path in one search, whatever its depth.
func (t *Table) Find(ctx context.Context, path string) (view.ID, error) {
	if path == "." {
		return view.Root, nil
	}
	r := t.reader()
	row, found := r.find(keyOf(path))
	if !found {
		r.fail(syscall.ENOENT)
	}
	return idOf(row), r.release()
}

func (r *reader) ino(row int64, path string, kind uint32) uint64 {
	var checksum []byte
	if kind == syscall.S_IFREG {
		checksum = r.cell(schema.ChecksumColumn, row).Value
	}
	return naming.Ino(naming.Join(r.table.place.Path, path), checksum)
}

// Stat implements view.Tree. A directory has one link, which tells tools that
// its subdirectories are not counted: that would take listing it.
func (t *Table) Stat(ctx context.Context, id view.ID) (view.Attr, error) {
	r := t.reader()
	row := r.row(id)
	attr := view.Attr{
		Mode: r.mode(row), UID: uint32(r.cell(schema.UIDColumn, row).Int()), GID: uint32(r.cell(schema.GIDColumn, row).Int()),
		Links: 1, Size: r.length(row), Mtime: r.mtime(row),
	}
	attr.Ino = r.ino(row, r.key(row).exact(), attr.Mode&syscall.S_IFMT)
	return attr, r.release()
}

// List implements view.Tree. A position is the row to go on from.
func (t *Table) List(ctx context.Context, dir view.ID, from uint64, yield func(view.Entry) bool) error {
	r := t.reader()
	var prefix sortKey
	if path := r.directory(dir); path != "." {
		prefix = keyOf(path + "/")
	}
	row := int64(min(from, uint64(t.rows)))
	if from == 0 {
		row = r.search(prefix.path)
	}
	for row < t.rows && r.err == nil {
		key := r.key(row)
		rest, inside := strings.CutPrefix(key.path, prefix.path)
		if !inside {
			break
		}
		if subdirectory, _, deeper := strings.Cut(rest, "/"); deeper {
			row = max(row+1, r.search(prefix.path+subdirectory+"0"))
			continue
		}
		// Another directory's name may be escaped like this one's.
		if name, inside := strings.CutPrefix(key.exact(), prefix.exact()); inside && key.path != "." {
			if !view.IsName(name) {
				r.invalid(row, "its path is not a valid name")
			}
			entry := view.Entry{Name: name, ID: idOf(row), Type: r.kind(row), Next: uint64(row + 1)}
			entry.Ino = r.ino(row, key.exact(), entry.Type)
			if r.err != nil || !yield(entry) {
				break
			}
		}
		row++
	}
	return r.release()
}

// Readlink implements view.Tree.
func (t *Table) Readlink(ctx context.Context, id view.ID) (string, error) {
	r := t.reader()
	row := r.row(id)
	if r.kind(row) != syscall.S_IFLNK {
		r.fail(syscall.EINVAL)
	}
	target := string(r.cell(schema.LinkTargetColumn, row).Value)
	return target, r.release()
}

// Xattrs implements view.Tree.
func (t *Table) Xattrs(ctx context.Context, id view.ID) ([]view.Xattr, error) {
	r := t.reader()
	row := r.row(id)
	var xattrs []view.Xattr
	keys, values := r.entries(schema.XattrNameColumn, row), r.entries(schema.XattrValueColumn, row)
	for i, key := range keys {
		if key.Value == nil {
			continue
		}
		name, valid := schema.XattrName(string(key.Value))
		if !valid || len(values) != len(keys) {
			r.invalid(row, "its xattrs are not valid")
			break
		}
		xattrs = append(xattrs, view.Xattr{Name: name, Value: bytes.Clone(values[i].Value)})
	}
	return xattrs, r.release()
}

// Xattr implements datafile.Tree.
func (t *Table) Xattr(ctx context.Context, id view.ID, name string) ([]byte, error) {
	return datafile.StoredXattr(ctx, t, id, name)
}

// Origin implements datafile.Tree.
func (t *Table) Origin(ctx context.Context, id view.ID) (datafile.Origin, error) {
	r := t.reader()
	row := r.row(id)
	kind := r.kind(row)
	if r.err != nil {
		return datafile.Origin{}, r.release()
	}
	p := t.shardOf(row)
	origin := datafile.Origin{File: p.File, Row: row - p.firstRow, TableRow: row}
	if kind == syscall.S_IFREG {
		origin.Column = p.payload
		origin.ContentType, origin.Checksum = string(r.cell(schema.ContentTypeColumn, row).Value), string(r.cell(schema.ChecksumColumn, row).Value)
		if r.cell(schema.OffsetColumn, row).Value != nil {
			origin.Placement = filevalue.SelfReference
		}
	}
	return origin, r.release()
}

// StoresMode implements datafile.Tree.
func (t *Table) StoresMode(view.ID) bool { return true }
