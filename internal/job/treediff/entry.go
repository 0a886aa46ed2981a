package treediff

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"syscall"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/internal/checksum"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/view"
)

// entry is a file, directory or link of one of the trees.
type entry struct {
	source.Row
	tree Source
	id   view.ID
	path string
	kind uint32 // the S_IFMT bits
	attr view.Attr
	// rank counts the numbered files of its series that come before it.
	rank int
	// digest stands for the content, once that has been read.
	digest string
	// partner is the entry of the other tree that this one was, or has become.
	partner *entry
}

// fingerprint returns a text that only entries of equal content share.
func (e *entry) fingerprint(ctx context.Context) (string, error) {
	if e.kind == syscall.S_IFLNK {
		target, err := e.tree.Readlink(ctx, e.id)
		return "-> " + target, err
	}
	stored, err := e.tree.Checksum(ctx, e.id)
	if algorithm, digest, _ := strings.Cut(stored, ":"); err != nil || algorithm == "SHA-256" {
		return algorithm + ":" + strings.ToLower(digest), err
	}
	return checksum.Of(view.Content(ctx, e.tree, e.id, e.attr.Size), e.attr.Size)
}

// sameContent reads only where sizes and stored checksums do not settle the matter.
func (c *comparison) sameContent(ctx context.Context, was, is *entry) (bool, error) {
	switch {
	case is.kind == syscall.S_IFDIR:
		return true, nil
	case was.digest != "" && was.digest == is.digest:
		return true, nil
	case is.kind == syscall.S_IFLNK:
		from, to, err := both(ctx, was, is, Source.Readlink)
		return from == to, err
	case was.attr.Size != is.attr.Size:
		return false, nil
	}
	old, now, err := both(ctx, was, is, Source.Checksum)
	if err != nil {
		return false, err
	}
	if checksum.Comparable(old, now) {
		return strings.EqualFold(old, now), nil
	}
	return c.sameBytes(ctx, was, is)
}

// sameBytes skips what is a hole in both files.
func (c *comparison) sameBytes(ctx context.Context, was, is *entry) (same bool, err error) {
	size := is.attr.Size
	files := [...]*view.Reader{view.Content(ctx, was.tree, was.id, size), view.Content(ctx, is.tree, is.id, size)}
	var starts, ends [len(files)]int64 // of the next data in each
	for off := int64(0); ; off += int64(len(c.left)) {
		for i, file := range files {
			if off < ends[i] {
				continue
			}
			starts[i], ends[i], err = view.DataIn(file, size, off)
			if err != nil {
				return false, err
			}
		}
		off = max(off, min(starts[0], starts[1]))
		if off >= size {
			return true, nil
		}
		n, errBefore := was.tree.ReadAt(ctx, was.id, c.left, off)
		m, errAfter := is.tree.ReadAt(ctx, is.id, c.right, off)
		if err := cmp.Or(errBefore, errAfter, ctx.Err()); err != nil || !bytes.Equal(c.left[:n], c.right[:m]) {
			return false, err
		}
	}
}

// both asks one question about each of two entries.
func both[T any](ctx context.Context, was, is *entry, ask func(Source, context.Context, view.ID) (T, error)) (old, now T, err error) {
	old, errBefore := ask(was.tree, ctx, was.id)
	now, errAfter := ask(is.tree, ctx, is.id)
	return old, now, cmp.Or(errBefore, errAfter)
}

// sameAttributes is true if either tree does not store them.
func sameAttributes(ctx context.Context, was, is *entry) (bool, error) {
	if !was.tree.StoresMode(was.id) || !is.tree.StoresMode(is.id) {
		return true, nil
	}
	had, has, err := both(ctx, was, is, xattrs)
	if err != nil {
		return false, err
	}
	if a, b := was.attr, is.attr; a.Mode == b.Mode && a.UID == b.UID && a.GID == b.GID && maps.Equal(had, has) {
		return true, nil
	}
	// The listing of such a directory reports it.
	return is.kind == syscall.S_IFDIR && (hasLostAttributes(ctx, was.tree, was.id) || hasLostAttributes(ctx, is.tree, is.id)), nil
}

// hasLostAttributes reports whether a directory shows stand-ins for attributes that are lost.
func hasLostAttributes(ctx context.Context, tree view.Tree, dir view.ID) bool {
	loss, ok := errors.AsType[*view.Loss](tree.List(ctx, dir, 0, func(view.Entry) bool { return true }))
	return ok && len(loss.Bare) > 0
}

func xattrs(s Source, ctx context.Context, id view.ID) (map[string]string, error) {
	stored, err := s.Xattrs(ctx, id)
	byName := make(map[string]string, len(stored))
	for _, x := range stored {
		byName[x.Name] = string(x.Value)
	}
	return byName, err
}

const null = "null"

func (e *entry) cell(column string) (cell source.Cell, has bool) {
	i := slices.IndexFunc(e.Cells, func(c source.Cell) bool { return c.Column == column })
	if i < 0 {
		return source.Cell{JSON: null}, false
	}
	return e.Cells[i], true
}

// newCells gives the values of a new row.
func newCells(is *entry) (cells []change.Cell) {
	for _, now := range is.Cells {
		if now.JSON != null && !namesFile(now.JSON, is.path) {
			cells = append(cells, change.Cell{Column: now.Column, Old: []byte(null), New: []byte(now.JSON), IsClass: now.Classes != nil})
		}
	}
	return cells
}

// changedCells takes a column that was added for null before. One that was dropped is a
// change to the table alone.
func changedCells(was, is *entry) (cells []change.Cell) {
	if !was.IsValue {
		return nil
	}
	for _, now := range is.Cells {
		old, _ := was.cell(now.Column)
		isName := was.path != is.path && namesFile(old.JSON, was.path) && namesFile(now.JSON, is.path)
		if old.JSON != now.JSON && !isName && renamedClass(old, now) == nil {
			cells = append(cells, change.Cell{Column: now.Column, Old: []byte(old.JSON), New: []byte(now.JSON), IsClass: now.Classes != nil})
		}
	}
	return cells
}

// renamedClass returns the change to the table, if a row has kept its class and that has a new name.
func renamedClass(old, now source.Cell) *change.TableChange {
	var from, to string
	if old.Classes == nil || old.JSON == now.JSON || json.Unmarshal([]byte(old.JSON), &from) != nil || json.Unmarshal([]byte(now.JSON), &to) != nil {
		return nil
	}
	number := slices.Index(old.Classes, from)
	if number < 0 || number != slices.Index(now.Classes, to) || slices.Contains(old.Classes, to) || slices.Contains(now.Classes, from) {
		return nil
	}
	return &change.TableChange{Kind: change.Renamed, Of: change.Class, Column: now.Column, Name: to, From: from}
}

// namesFile reports whether a cell holds the end of a path, which then says it all.
func namesFile(value, path string) bool {
	var name string
	return json.Unmarshal([]byte(value), &name) == nil && strings.HasSuffix("/"+path, "/"+name)
}
