package packed

import (
	"context"
	"errors"
	"io"
	"syscall"
	"time"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/view"
)

// planned is the part of view.Editor that follows from a plan. A packed tree
// can store any edit but a file that is too large, and so has no state.
type planned struct {
	plan        Plan
	maxFileSize int64
}

func newPlanned(plan Plan) (planned, error) {
	w, err := NewWriter(plan, func() (view.Output, error) { return discard{io.Discard}, nil })
	defer w.Abort()
	if err != nil {
		return planned{}, err
	}
	return planned{plan, MaxSize(plan.Options, w.values.MaxSize())}, nil
}

type discard struct{ io.Writer }

func (discard) Finish(string) error { return nil }

func (planned) State() []byte                              { return nil }
func (planned) Allow(context.Context, view.Proposal) error { return nil }
func (p planned) MaxFileSize() int64                       { return p.maxFileSize }

type editor struct {
	*Table
	planned
}

// Edit returns what writes the table's successor, by a plan.
func (t *Table) Edit(plan Plan) (view.Editor, error) {
	if t.env.Options.Salvage {
		return nil, errors.New("a table that is salvaged cannot be edited; convert it first")
	}
	if err := t.canShare(); err != nil && plan.Dedupes() {
		return nil, err
	}
	p, err := newPlanned(plan)
	return editor{t, p}, err
}

func (e editor) Write(ctx context.Context, edits view.Edits, create view.Create) (view.Written, error) {
	summary, obsolete, err := e.merge(ctx, edits, e.plan, create)
	if err == nil && summary.SelfRefs > 0 {
		e.env.Notify(SelfRefNotice(summary.SelfRefs))
	}
	return view.Written{Obsolete: obsolete, Cost: summary.Cost}, err
}

// emptyTable is a table that is yet to be created: an empty top directory.
type emptyTable struct {
	planned
	root view.Attr
}

// Blank returns an empty tree, and what writes the table's first version.
func Blank(env *datafile.Env, plan Plan) (datafile.Tree, view.Editor, error) {
	p, err := newPlanned(plan)
	root := view.Attr{Ino: naming.Ino(".", nil), Mode: syscall.S_IFDIR | 0o755, UID: env.UID, GID: env.GID, Links: 1, Mtime: time.Now()}
	b := emptyTable{p, root}
	return b, b, err
}

func (b emptyTable) Stat(context.Context, view.ID) (view.Attr, error)                 { return b.root, nil }
func (emptyTable) Lookup(context.Context, view.ID, string) (view.ID, error)           { return 0, syscall.ENOENT }
func (emptyTable) List(context.Context, view.ID, uint64, func(view.Entry) bool) error { return nil }
func (emptyTable) ReadAt(context.Context, view.ID, []byte, int64) (int, error) {
	return 0, syscall.EISDIR
}
func (emptyTable) Data(context.Context, view.ID, int64) (view.Range, error) {
	return view.Range{}, syscall.EISDIR
}
func (emptyTable) Readlink(context.Context, view.ID) (string, error)     { return "", syscall.EINVAL }
func (emptyTable) Xattrs(context.Context, view.ID) ([]view.Xattr, error) { return nil, nil }
func (emptyTable) Xattr(context.Context, view.ID, string) ([]byte, error) {
	return nil, syscall.ENODATA
}
func (emptyTable) Origin(context.Context, view.ID) (datafile.Origin, error) {
	return datafile.Origin{}, nil
}
func (emptyTable) Verify(context.Context, view.ID) error { return syscall.EISDIR }
func (emptyTable) Path(view.ID) (string, error)          { return ".", nil }
func (emptyTable) StoresMode(view.ID) bool               { return true }

func (b emptyTable) Write(_ context.Context, edits view.Edits, create view.Create) (view.Written, error) {
	if len(edits.Put) > 0 || len(edits.Removed) > 0 {
		return view.Written{}, errors.New("the table that the edits belong to is gone; put it back")
	}
	w, err := NewWriter(b.plan, create)
	defer w.Abort()
	if err == nil && b.plan.Holds(b.root.Mode) {
		err = w.Add(&Entry{Path: ".", Attr: b.root})
	}
	if err == nil {
		_, err = w.Close()
	}
	return view.Written{}, err
}
