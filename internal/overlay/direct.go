package overlay

import (
	"context"
	"errors"
	"fmt"

	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/view"
)

// CommitDirectly puts a version in place that write makes from the table itself. No edit
// may be waiting, and only Close may follow.
//
// Nothing goes through the journal, so a crash leaves no edit behind: the source is as it
// was, or is marked as half replaced, and whoever opens it next finishes that.
func (o *Overlay) CommitDirectly(ctx context.Context, write func(view.Table, view.Create) (view.Written, error)) (Result, error) {
	if err := o.committing.lock(ctx); err != nil {
		return Result{}, err
	}
	defer o.committing.unlock()
	if err := o.target.CheckWritable(ctx, o.base.Identity); err != nil {
		return Result{}, err
	}
	a := newAttempt(ctx, o.disk, o.restartAt)
	defer a.cancel(nil)
	defer a.report(o.progress)()
	next, written, err := o.draft(a, func(create view.Create) (view.Written, error) { return write(o.table.Table, create) })
	if err != nil {
		return Result{}, err
	}
	_, _, err = o.install(ctx, &next)
	if _, isHalfDone := errors.AsType[*publish.UnfinishedError](err); !isHalfDone {
		o.removeDrafts(&next)
	}
	if errors.Is(err, ErrConflict) || errors.Is(err, store.ErrChanged) {
		return Result{}, fmt.Errorf("%s was %w meanwhile, and has been left as it is; make the edit again", o.name, ErrConflict)
	}
	return Result{next.writesAnything(), written.Cost, written.Counts}, err
}
