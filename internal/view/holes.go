package view

import (
	"context"
	"io"
	"syscall"
)

// Sparse is content that knows of holes: stretches of zeros that need not be read.
type Sparse interface {
	io.ReaderAt
	// Data returns the first stretch at or after off that may hold other bytes
	// than zeros, within the content. If there is none, start equals end.
	Data(off int64) (start, end int64, err error)
}

// DataIn is Sparse.Data for any content of the given size. If there is no data,
// start and end are the size.
func DataIn(content io.ReaderAt, size, off int64) (start, end int64, err error) {
	sparse, ok := content.(Sparse)
	if !ok || off >= size {
		return min(off, size), size, nil
	}
	start, end, err = sparse.Data(off)
	if err != nil {
		return 0, 0, err
	}
	start, end = max(start, off), min(end, size)
	if start >= end {
		return size, size, nil
	}
	return start, end, nil
}

// MinHole is the length of the shortest hole that is worth keeping.
const MinHole = 64 << 10

// Stretch is DataIn, but takes a hole under MinHole for data.
func Stretch(content io.ReaderAt, size, off int64) (start, end int64, err error) {
	start, end, err = DataIn(content, size, off)
	if start-off < MinHole {
		start = min(off, size)
	}
	for err == nil && end < size {
		var next, nextEnd int64
		next, nextEnd, err = DataIn(content, size, end)
		if next-end >= MinHole {
			break
		}
		end = nextEnd
	}
	return start, end, err
}

// Rest is Tree.Data for a Tree that knows of no holes.
func Rest(ctx context.Context, t Tree, id ID, off int64) (Range, error) {
	attr, err := t.Stat(ctx, id)
	switch kind := attr.Mode & syscall.S_IFMT; {
	case err != nil:
		return Range{}, err
	case kind == syscall.S_IFDIR:
		return Range{}, syscall.EISDIR
	case kind != syscall.S_IFREG || off < 0:
		return Range{}, syscall.EINVAL
	}
	return Range{off, max(attr.Size-off, 0)}, nil
}
