package overlay

import (
	"context"
	"errors"
	"io"
	"syscall"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/internal/view"
)

// previewed is the last preview, which holds until the tree changes.
type previewed struct {
	*view.Preview
	table   *version
	applied uint64
}

// Status says what a commit would store now.
func (o *Overlay) Status(ctx context.Context) (change.Set, error) {
	switch {
	case len(o.mergeConflicts) > 0:
		return change.Set{Problems: o.mergeProblems()}, nil
	case o.isTrial:
		return change.Set{}, o.conflict(ErrConflict)
	}
	p, err := o.preview(ctx)
	if err != nil {
		return change.Set{}, err
	}
	p.table.drop()
	return p.Set, nil
}

// preview works out what the edits so far mean. The caller drops its table.
func (o *Overlay) preview(ctx context.Context) (p previewed, err error) {
	if err := o.previewing.lock(ctx); err != nil {
		return p, err
	}
	defer o.previewing.unlock()
	var s *snapshot
	var held []*content
	err = o.asking(ctx, func() (err error) {
		p = previewed{table: o.table, applied: o.applied}
		if o.previewed.table != p.table || o.previewed.applied != p.applied {
			s, held, err = o.heldSnapshot(ctx)
		}
		if err == nil {
			p.table.hold()
		}
		return err
	})
	if err != nil {
		return p, err
	}
	if s == nil {
		return o.previewed, nil
	}
	err = s.complete(ctx, p.table)
	if err == nil {
		p.Preview, err = p.table.Preview(ctx, s.Edits)
	}
	for _, c := range held {
		c.drop()
	}
	if err != nil {
		p.table.drop()
		return p, err
	}
	o.previewed = p
	return p, nil
}

// heldSnapshot is one that no commit can take the bytes of away, until they are dropped.
func (o *Overlay) heldSnapshot(ctx context.Context) (s *snapshot, held []*content, err error) {
	s, err = o.snapshot(ctx, func(_ *node, c *content) io.ReaderAt {
		held = append(held, c)
		return c
	})
	if err != nil {
		return nil, nil, err
	}
	for _, step := range s.History {
		if c, hasContent := step.Content.(*content); hasContent {
			held = append(held, c)
		}
	}
	for _, c := range held {
		for r := range c.resources {
			r.hold()
		}
	}
	return s, held, nil
}

// mayChangeAnyColumn reports whether edits to other files may have changed a node's row.
func (o *Overlay) mayChangeAnyColumn(id view.ID) (may bool) {
	_ = o.with(id, func(n *node) error {
		may = n.linked() && o.table.IsForeign() && o.dirty(o.changed)
		return nil
	})
	return may
}

// previewColumn returns the value that a commit would store in a column of a node's row.
func (o *Overlay) previewColumn(ctx context.Context, id view.ID, column string) ([]byte, error) {
	for {
		p, err := o.preview(ctx)
		if err != nil {
			return nil, err
		}
		var path string
		var table *version
		var row view.ID
		err = o.read(ctx, id, func(n *node) (err error) {
			path = n.at.path()
			table, row, err = o.locate(n)
			return err
		})
		var value []byte
		if err == nil && table == p.table {
			value, err = p.column(ctx, p.Column(path, row, column), column)
		}
		p.table.drop()
		if err != nil || table == p.table {
			return value, err
		}
		if !o.mayChangeAnyColumn(id) { // a commit has come between
			return o.Xattr(ctx, id, view.ColumnXattr+column)
		}
	}
}

func (p previewed) column(ctx context.Context, value view.ColumnValue, column string) ([]byte, error) {
	switch {
	case value.IsSet:
		return value.Text, nil
	case value.From == 0:
		return nil, syscall.ENODATA
	}
	return p.table.Xattr(ctx, value.From, view.ColumnXattr+column)
}

// IsOutdated reports whether another writer has changed the source, so that a commit would
// meet a conflict. It does not wait for a commit that is writing or uploading, which finds
// that out for itself.
func (o *Overlay) IsOutdated(ctx context.Context) bool {
	o.mu.Lock()
	isCommitting := o.attempt != nil || o.switching != nil
	o.mu.Unlock()
	if isCommitting || o.committing.lock(ctx) != nil {
		return false
	}
	defer o.committing.unlock()
	// Any other error is ignored, so that edits can be listed while a server is out of reach.
	return o.pending == nil && errors.Is(o.checkSource(ctx, o.base.Identity), ErrConflict)
}
