package packed

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/view"
)

// directory returns the exact path of a directory.
func (r *reader) directory(id view.ID) string {
	row := r.row(id)
	if id == view.Root || row == noRow {
		return r.path(id)
	}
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
	if id, found := r.findInLostAndFound(path); found {
		return id, r.release()
	}
	id, lost := r.lookup(path)
	if lost != nil {
		r.fail(lost.err)
	} else if id == 0 {
		r.fail(syscall.ENOENT)
	}
	return id, r.release()
}

// lookup returns 0 for a path that is not shown, and any gap that it may be in.
func (r *reader) lookup(path string) (view.ID, *gap) {
	row, found, lost := r.place(keyOf(path))
	if found {
		return idOf(row), nil
	}
	// A table that is salvaged may lack whole row groups.
	if lost != nil || r.table.env.Options.Salvage {
		if id, implied := r.implied(path); implied {
			return id, nil
		}
	}
	return 0, lost
}

// Path returns where an entry is shown.
func (t *Table) Path(id view.ID) (string, error) {
	r := t.reader()
	path := r.path(id)
	return path, r.release()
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
	var xattrs []view.Xattr
	row := r.row(id)
	switch damage := r.try(func() { xattrs = r.xattrs(row) }); {
	case damage == nil:
	case t.env.Options.Salvage:
		xattrs = nil // the listing of its directory says so
	case r.kind(row) == syscall.S_IFDIR:
		attr, _ := r.stat(id)
		r.fail(r.lostAttributes(id, attr.Ino, damage))
	default:
		r.fail(damage)
	}
	return xattrs, r.release()
}

func (r *reader) xattrs(row int64) (xattrs []view.Xattr) {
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
	return xattrs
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
	if r.err != nil || row == noRow {
		return datafile.Origin{}, r.release()
	}
	p := t.shardOf(row)
	origin := datafile.Origin{File: p.File, Row: row - p.firstRow, TableRow: row}
	if kind == syscall.S_IFREG {
		origin.Column = p.payload
		read := func(field func()) {
			if damage := r.try(field); !t.env.Options.Salvage {
				r.fail(damage)
			}
		}
		read(func() { origin.ContentType = string(r.contentType(row)) })
		read(func() { origin.Checksum = string(r.checksum(row)) })
		read(func() {
			if holder := r.holder(row); r.cell(schema.OffsetColumn, holder).Value != nil {
				origin.Placement = filevalue.SelfReference
			} else if r.isExternal(holder) {
				origin.Placement = filevalue.External
			}
		})
	}
	return origin, r.release()
}

// StoresMode implements datafile.Tree.
func (t *Table) StoresMode(view.ID) bool { return true }
