package view

import (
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
		if id, err = t.Lookup(ctx, id, part); err != nil {
			return 0, err
		}
	}
	return id, nil
}

// Entries returns all of a directory.
func Entries(ctx context.Context, t Tree, dir ID) ([]Entry, error) {
	var entries []Entry
	err := t.List(ctx, dir, 0, func(e Entry) bool {
		entries = append(entries, e)
		return true
	})
	return entries, err
}

// Walk calls visit for everything below the directory dir, whose path is name,
// a directory before what it holds. It stops at the first error.
func Walk(ctx context.Context, t Tree, dir ID, name string, visit func(name string, e Entry) error) error {
	var stopped error
	err := t.List(ctx, dir, 0, func(e Entry) bool {
		child := path.Join(name, e.Name)
		if stopped = visit(child, e); stopped == nil && e.Type == syscall.S_IFDIR {
			stopped = Walk(ctx, t, e.ID, child, visit)
		}
		return stopped == nil
	})
	if stopped != nil {
		return stopped
	}
	return err
}

// Content returns a reader of a file of the given size.
func Content(ctx context.Context, t Tree, id ID, size int64) *io.SectionReader {
	return io.NewSectionReader(content{ctx, t, id}, 0, size)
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
