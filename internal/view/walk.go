package view

import (
	"cmp"
	"context"
	"io"
	"path"
	"strings"
	"syscall"
)

// Resolve finds a slash-separated path below the root. It follows no symbolic
// link.
func Resolve(ctx context.Context, t Tree, name string) (ID, error) {
	id := Root
	for part := range strings.SplitSeq(path.Clean("/"+name), "/") {
		if part == "" {
			continue
		}
		var err error
		id, err = t.Lookup(ctx, id, part)
		if err != nil {
			return 0, err
		}
	}
	return id, nil
}

// Entries returns all of a directory or, with an error, what could be listed.
func Entries(ctx context.Context, t Tree, dir ID) ([]Entry, error) {
	var entries []Entry
	err := t.List(ctx, dir, 0, func(e Entry) bool {
		entries = append(entries, e)
		return true
	})
	return entries, err
}

// Walk calls visit for everything below the directory dir, whose path is name,
// a directory before what it holds. It stops at the first error of visit. A listing
// that fails does not stop it, but the first such error is its result.
func Walk(ctx context.Context, t Tree, dir ID, name string, visit func(name string, e Entry) error) error {
	var stopped, short error
	var walk func(ID, string)
	walk = func(dir ID, name string) {
		err := t.List(ctx, dir, 0, func(e Entry) bool {
			child := path.Join(name, e.Name)
			stopped = visit(child, e)
			if stopped == nil && e.Type == syscall.S_IFDIR {
				walk(e.ID, child)
			}
			return stopped == nil
		})
		short = cmp.Or(short, err)
		if err != nil && ctx.Err() != nil {
			stopped = cmp.Or(stopped, err)
		}
	}
	walk(dir, name)
	return cmp.Or(stopped, short)
}

// Content returns a reader of a file of the given size.
func Content(ctx context.Context, t Tree, id ID, size int64) *Reader {
	c := content{ctx, t, id}
	return &Reader{io.NewSectionReader(c, 0, size), c}
}

// Reader reads one file of a Tree.
type Reader struct {
	*io.SectionReader
	file content
}

// Data implements Sparse.
func (r *Reader) Data(off int64) (start, end int64, err error) {
	data, err := r.file.tree.Data(r.file.ctx, r.file.id, off)
	return min(data.Off, r.Size()), min(data.Off+data.Size, r.Size()), err
}

type content struct {
	ctx  context.Context
	tree Tree
	id   ID
}

func (c content) ReadAt(p []byte, off int64) (int, error) {
	n, err := c.tree.ReadAt(c.ctx, c.id, p, off)
	if err == nil && n < len(p) {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}
