// Package workspace is a source that is open for editing. It wires the overlay to
// the source's versions and to the store, decides when the edits are committed,
// and says who may write where.
package workspace

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/parquetfs/parquetfs/internal/overlay"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/task"
	"github.com/parquetfs/parquetfs/option"
)

const (
	defaultCommitAfter = 30 * time.Second
	// longestRetry bounds the growing pause after a timed commit fails.
	longestRetry = time.Hour
)

// Options are those of package fs that concern editing.
type Options struct {
	Read        option.Read
	Write       option.Write
	Staging     string
	CommitAfter time.Duration
	Log         *slog.Logger
}

// Workspace is an overlay together with its source.
type Workspace struct {
	*overlay.Overlay
	source  *source.Writable
	options Options
	timer   context.Context // ends with Close
	stop    context.CancelFunc
}

// Open takes a source's lock, and recovers the edits that are waiting. It creates
// a source that is missing.
func Open(ctx context.Context, location string, o Options) (*Workspace, error) {
	w, err := open(ctx, location, o, true)
	if err != nil {
		return nil, err
	}
	if _, waiting := w.Uncommitted(); waiting {
		o.Log.Info("recovered the edits that were waiting in the journal")
	}
	return w, nil
}

// Recover commits the edits that a crash or a failed commit left in a journal.
func Recover(ctx context.Context, location string, o Options) (overlay.Result, error) {
	w, err := open(ctx, location, o, false)
	if err != nil {
		return overlay.Result{}, err
	}
	result, err := w.Overlay.Close(ctx)
	return result, errors.Join(err, w.source.Close())
}

func open(ctx context.Context, location string, o Options, create bool) (w *Workspace, err error) {
	// A writer that is finishing may yet replace what OpenWritable would look at.
	if _, err := Await(location, o.Read.CacheDir); err != nil {
		return nil, err
	}
	w = &Workspace{options: o}
	if w.source, err = source.OpenWritable(location, o.Read, o.Write); err != nil {
		return nil, err
	}
	w.Overlay, err = overlay.Open(ctx, overlay.Config{
		Source: location, Open: w.source.Open, Create: create, Secret: w.source.Secret(),
		Staging: o.Staging, CacheDir: o.Read.CacheDir, Store: w.source.Store(),
	})
	if err != nil {
		return nil, errors.Join(err, w.source.Close())
	}
	w.timer, w.stop = context.WithCancel(context.Background())
	return w, nil
}

// Encrypted reports whether the source is.
func (w *Workspace) Encrypted() bool { return w.source.Secret() != nil }

// Mounted names the mount that serves the workspace, as overlay.Mounted does, and
// starts the timed commits.
func (w *Workspace) Mounted(device, dir string) error {
	if after := cmp.Or(w.options.CommitAfter, defaultCommitAfter); after > 0 {
		go w.commitWhenIdle(after)
	}
	return w.Overlay.Mounted(device, dir)
}

func (w *Workspace) commitWhenIdle(after time.Duration) {
	for pause, retry := after, after; ; {
		select {
		case <-w.timer.Done():
			return
		case <-time.After(pause):
		}
		pause = after
		b, waiting := w.Uncommitted()
		last := b.Latest
		if idle := time.Since(last); waiting && idle < after {
			pause = after - idle
		} else if waiting {
			// Close waits for this commit, and does not waste it.
			if _, err := w.Commit(context.Background()); err == nil {
				retry = after
			} else {
				retry = min(2*retry, max(after, longestRetry))
				pause = retry
			}
		}
	}
}

// Commit is the overlay's, and logs its outcome.
func (w *Workspace) Commit(ctx context.Context) (overlay.Result, error) {
	return w.logged(ctx, w.Overlay.Commit)
}

// Close makes the last commit, and releases everything.
func (w *Workspace) Close(ctx context.Context) error {
	w.stop()
	_, err := w.logged(ctx, w.Overlay.Close)
	return errors.Join(err, w.source.Close())
}

func (w *Workspace) logged(ctx context.Context, commit func(context.Context) (overlay.Result, error)) (result overlay.Result, err error) {
	err = task.Catch(func() (err error) {
		result, err = commit(ctx)
		return err
	})
	if err != nil {
		w.options.Log.Error("commit failed", "error", err)
	} else if result.Changed {
		w.options.Log.Info("committed", "compressed", result.Compressed, "copied", result.Copied)
	}
	return result, err
}
