package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/internal/bulk"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/overlay"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/view"
)

// ErrWaiting is matched by the error for a source whose journal has edits.
var ErrWaiting = errors.New("has edits waiting")

// Edit stores a request as one commit, or else changes nothing. If the request has a
// problem, the error is a *change.Refused.
func Edit(ctx context.Context, location string, o Options, request *bulk.Request) (overlay.Result, error) {
	w, err := OpenUnmounted(ctx, location, o, false)
	if err != nil {
		return overlay.Result{}, err
	}
	result, err := w.CommitDirectly(ctx, func(table view.Table, create view.Create) (view.Written, error) {
		plan, err := source.PlanBulk(ctx, table, request)
		switch {
		case err != nil, plan.Counts() == (change.Counts{}):
			return view.Written{}, err
		case len(plan.Problems) > 0:
			return view.Written{}, &change.Refused{Problems: plan.Problems}
		}
		written, err := plan.Write(create)
		for _, c := range plan.Changes {
			if c.Kind == change.Added || c.Kind == change.Renamed || c.Kind == change.Modified {
				written.Paths = append(written.Paths, c.Path)
			}
		}
		return written, err
	})
	return result, errors.Join(err, w.Close(context.WithoutCancel(ctx)))
}

// OpenUnmounted is Open for a writer with no mount, of a source that exists. Unless it
// resumes, it fails if an earlier writer has left edits, which a commit would store too.
func OpenUnmounted(ctx context.Context, location string, o Options, resumes bool) (*Workspace, error) {
	w, err := open(ctx, location, o, overlay.Config{})
	if err != nil {
		return nil, err
	}
	if _, isWaiting := w.Uncommitted(); isWaiting && !resumes {
		return nil, errors.Join(waitingError(location), w.Leave())
	}
	if err := errors.Join(w.Working(), w.source.StartHistory(ctx)); err != nil {
		return nil, errors.Join(err, w.Leave())
	}
	return w, nil
}

func waitingError(location string) error {
	name := store.Display(location)
	return fmt.Errorf("%s %w; first run `parquetfs commit %s` or `parquetfs discard %[3]s`", name, ErrWaiting, naming.ShellWord(name))
}

// Preview says what Edit would store. It takes no lock, and writes nothing.
func Preview(ctx context.Context, location string, o Options, request *bulk.Request) (change.Set, error) {
	waiting, err := WaitingUnder(ctx, location, o.Read.CacheDir)
	if err != nil {
		return change.Set{}, err
	}
	if len(waiting) > 0 {
		return change.Set{}, waitingError(waiting[0])
	}
	writable, err := source.OpenWritable(location, o.Read, o.Write)
	if err != nil {
		return change.Set{}, err
	}
	defer writable.Close()
	table, err := writable.Open(nil)
	if err != nil {
		return change.Set{}, err
	}
	defer table.Close()
	if !table.Exists() {
		return change.Set{}, fmt.Errorf("cannot edit %s: %w; check the path", store.Display(location), fs.ErrNotExist)
	}
	plan, err := source.PlanBulk(ctx, table, request)
	return plan.Set, err
}
