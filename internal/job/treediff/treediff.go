// Package treediff finds what differs between two trees. It reads content only
// where sizes and stored checksums do not settle the matter.
package treediff

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/checksum"
	"github.com/parquetfs/parquetfs/internal/view"
)

// Source is a tree that knows its stored checksums, and which modes are its own.
type Source interface {
	view.Tree
	Checksum(context.Context, view.ID) (string, error)
	StoresMode(view.ID) bool
}

// rowReader gives the other columns of a file's row, by name.
type rowReader = func(context.Context, view.ID) (map[string]string, error)

func rowsOf(s Source) rowReader {
	if table, ok := s.(interface{ Columns() rowReader }); ok {
		return table.Columns()
	}
	return func(context.Context, view.ID) (map[string]string, error) { return nil, nil }
}

// Kind is how an entry differs.
type Kind string

// The kinds of change. A difference in time alone is none of them.
const (
	Added      Kind = "added"
	Removed    Kind = "removed"
	Modified   Kind = "modified"   // a file's content, or a link's target
	Attributes Kind = "attributes" // only the mode, owner or extended attributes
	Columns    Kind = "columns"    // only other columns of the file's row
)

// Change is one entry that differs. An entry whose type changed is removed,
// then added.
type Change struct {
	Kind Kind
	Path string
	Type uint32 // the S_IFMT bits
}

// Report receives the outcome.
type Report struct {
	Change  func(Change)
	Problem func(error) // an entry that could not be compared
}

type comparison struct {
	Report
	ctx                         context.Context
	before, after               Source
	left, right                 []byte
	columnsBefore, columnsAfter rowReader
}

// Compare reports the changes from before to after, each directory in name order.
func Compare(ctx context.Context, before, after Source, r Report) error {
	const bufferSize = 256 << 10
	c := comparison{r, ctx, before, after, make([]byte, bufferSize), make([]byte, bufferSize), rowsOf(before), rowsOf(after)}
	c.directory(ctx, ".", view.Root, view.Root)
	return ctx.Err()
}

// directory compares two listings. An ID of 0 stands for an empty one.
func (c *comparison) directory(ctx context.Context, name string, before, after view.ID) {
	was, errBefore := list(ctx, c.before, before)
	is, errAfter := list(ctx, c.after, after)
	if err := cmp.Or(errBefore, errAfter); err != nil {
		c.Problem(fmt.Errorf("%s: %w", name, err))
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(is))
	slices.Sort(names)
	for _, child := range slices.Compact(names) {
		if c.ctx.Err() != nil {
			return
		}
		// A name that a short listing lacks may be there all the same.
		if (was[child].ID != 0 || view.IsComplete(errBefore)) && (is[child].ID != 0 || view.IsComplete(errAfter)) {
			c.entry(ctx, path.Join(name, child), was[child], is[child])
		}
	}
}

func list(ctx context.Context, tree view.Tree, dir view.ID) (map[string]view.Entry, error) {
	entries := map[string]view.Entry{}
	if dir == 0 {
		return entries, nil
	}
	err := tree.List(ctx, dir, 0, func(e view.Entry) bool {
		entries[e.Name] = e
		return true
	})
	return entries, err
}

// entry compares what has one name. The zero Entry stands for nothing.
func (c *comparison) entry(ctx context.Context, name string, was, is view.Entry) {
	switch {
	case was.ID == 0:
		c.Change(Change{Added, name, is.Type})
	case is.ID == 0:
		c.Change(Change{Removed, name, was.Type})
	case was.Type != is.Type:
		c.entry(ctx, name, was, view.Entry{})
		c.entry(ctx, name, view.Entry{}, is)
		return
	default:
		kind, err := c.difference(ctx, was.ID, is.ID)
		if kind == "" && err == nil && is.Type == syscall.S_IFREG {
			kind, err = c.columnDifference(ctx, was.ID, is.ID)
		}
		if err != nil && !errors.Is(err, c.ctx.Err()) {
			c.Problem(fmt.Errorf("%s: %w", name, err))
		} else if kind != "" {
			c.Change(Change{kind, name, is.Type})
		}
	}
	if was.Type == syscall.S_IFDIR || is.Type == syscall.S_IFDIR {
		c.directory(ctx, name, was.ID, is.ID)
	}
}

// both asks one question of each tree.
func both[T any](ctx context.Context, c *comparison, before, after view.ID, ask func(Source, context.Context, view.ID) (T, error)) (was, is T, err error) {
	was, errBefore := ask(c.before, ctx, before)
	is, errAfter := ask(c.after, ctx, after)
	return was, is, cmp.Or(errBefore, errAfter)
}

func (c *comparison) difference(ctx context.Context, before, after view.ID) (Kind, error) {
	was, is, err := both(ctx, c, before, after, Source.Stat)
	if err != nil {
		return "", err
	}
	same := true
	switch is.Mode & syscall.S_IFMT {
	case syscall.S_IFLNK:
		var from, to string
		from, to, err = both(ctx, c, before, after, Source.Readlink)
		same = from == to
	case syscall.S_IFREG:
		if same = was.Size == is.Size; same {
			same, err = c.sameContent(ctx, before, after, is.Size)
		}
	}
	switch {
	case err != nil:
		return "", err
	case !same:
		return Modified, nil
	case !c.before.StoresMode(before) || !c.after.StoresMode(after):
		return "", nil
	}
	had, has, err := both(ctx, c, before, after, xattrs)
	if err != nil || was.Mode == is.Mode && was.UID == is.UID && was.GID == is.GID && maps.Equal(had, has) {
		return "", err
	}
	if is.Mode&syscall.S_IFMT == syscall.S_IFDIR && (isBare(ctx, c.before, before) || isBare(ctx, c.after, after)) {
		return "", nil // its listing reports that
	}
	return Attributes, nil
}

// columnDifference passes over a column that only one of the tables has.
func (c *comparison) columnDifference(ctx context.Context, before, after view.ID) (Kind, error) {
	was, errBefore := c.columnsBefore(ctx, before)
	is, errAfter := c.columnsAfter(ctx, after)
	for name, old := range was {
		if value, has := is[name]; has && value != old {
			return Columns, nil
		}
	}
	return "", cmp.Or(errBefore, errAfter)
}

// isBare reports whether a directory shows stand-ins for attributes that are lost.
func isBare(ctx context.Context, tree view.Tree, dir view.ID) bool {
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

func (c *comparison) sameContent(ctx context.Context, before, after view.ID, size int64) (bool, error) {
	was, is, err := both(ctx, c, before, after, Source.Checksum)
	if err != nil {
		return false, err
	}
	if checksum.Comparable(was, is) {
		return strings.EqualFold(was, is), nil
	}
	files := [...]*view.Reader{view.Content(ctx, c.before, before, size), view.Content(ctx, c.after, after, size)}
	var starts, ends [len(files)]int64 // of the next data in each
	for off := int64(0); ; off += int64(len(c.left)) {
		for i, file := range files {
			if off >= ends[i] {
				if starts[i], ends[i], err = view.DataIn(file, size, off); err != nil {
					return false, err
				}
			}
		}
		if off = max(off, min(starts[0], starts[1])); off >= size {
			return true, nil
		}
		n, errBefore := c.before.ReadAt(ctx, before, c.left, off)
		m, errAfter := c.after.ReadAt(ctx, after, c.right, off)
		if err := cmp.Or(errBefore, errAfter, c.ctx.Err()); err != nil || !bytes.Equal(c.left[:n], c.right[:m]) {
			return false, err
		}
	}
}
