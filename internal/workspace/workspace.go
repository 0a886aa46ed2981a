// Package workspace is a source that is open for editing. It wires the overlay to
// the source's versions and to the store, decides when the edits are committed,
// and says who may write where.
//
// A mount or a server calls [Open], edits through the embedded overlay, and ends with
// [Workspace.Close], which commits, or [Workspace.Leave], which keeps the edits in the
// journal. [Status], [Recover] and [Discard] work on a journal that was left so, or by a
// crash. [Edit] needs no journal.
package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/overlay"
	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/source/catalog"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/task"
	"github.com/parquetfs/parquetfs/option"
)

// Options are those of package fs that concern editing.
type Options struct {
	Read        option.Read
	Write       option.Write
	Staging     string
	CommitAfter time.Duration
	Progress    func(bytes int64)
	Reapply     bool
	Log         *slog.Logger
}

// Workspace is an overlay together with its source.
type Workspace struct {
	*overlay.Overlay
	source   *source.Writable
	location string
	options  Options
	remote   bool
	notifier *notifier
	timer    context.Context // ends with Close
	stop     context.CancelFunc
}

// Open takes a source's lock, and recovers the edits that are waiting. It creates
// a source that is missing.
func Open(ctx context.Context, location string, o Options) (*Workspace, error) {
	if err := publish.CheckHistory(location); err != nil && o.Write.History {
		return nil, err
	}
	w, err := open(ctx, location, o, overlay.Config{Create: true})
	if err != nil {
		return nil, err
	}
	if err := w.source.StartHistory(ctx); err != nil {
		return nil, errors.Join(err, w.Leave())
	}
	if w.Created() {
		w.notifier.say(fmt.Sprintf("there was no table at %s, so an empty one was created, which stays even if you add nothing", store.Display(location)))
	}
	if w.IsForeign() {
		w.source.MentionHistory()
	}
	if _, waiting := w.Uncommitted(); waiting {
		o.Log.Info("recovered the edits that were waiting in the journal")
	}
	return w, nil
}

// Recover commits the edits that a crash or a failed commit left in a journal.
func Recover(ctx context.Context, location string, o Options) (overlay.Result, error) {
	result, err := commitJournal(ctx, location, o, overlay.Config{})
	// Rows that were only appended leave the edits on their own version, until one has the name of ours.
	if o.Reapply && errors.Is(err, overlay.ErrTaken) {
		return commitJournal(ctx, location, o, overlay.Config{IsOvertaken: true})
	}
	return result, err
}

func commitJournal(ctx context.Context, location string, o Options, c overlay.Config) (overlay.Result, error) {
	w, err := open(ctx, location, o, c)
	if err != nil {
		return overlay.Result{}, err
	}
	if err := cmp.Or(w.source.StartHistory(ctx), w.source.CheckMessage(o.Write.Message)); err != nil {
		return overlay.Result{}, errors.Join(err, w.Leave())
	}
	result, err := w.Overlay.Close(ctx)
	return result, w.release(err)
}

// Status says what Recover would store.
func Status(ctx context.Context, location string, o Options) (change.Set, error) {
	w, err := open(ctx, location, o, overlay.Config{Inspect: true})
	if err != nil {
		return change.Set{}, err
	}
	set, err := w.Overlay.Status(ctx) // opening it has checked the source
	return set, errors.Join(err, w.Leave())
}

// Discard gives up the edits in a journal: those of some paths or, without any, all.
func Discard(ctx context.Context, location string, o Options, paths []string) error {
	isAll := len(paths) == 0 || slices.Contains(paths, ".")
	w, err := open(ctx, location, o, overlay.Config{Discard: isAll, Inspect: !isAll})
	if err != nil {
		return err
	}
	if !isAll {
		_, err = w.Discard(ctx, paths)
	}
	return errors.Join(err, w.Leave())
}

// open completes c, which says only how to open the overlay.
func open(ctx context.Context, location string, o Options, c overlay.Config) (w *Workspace, err error) {
	o, err = o.withoutHubTimer(location)
	if err != nil {
		return nil, err
	}
	// A writer that is finishing may yet replace what OpenWritable would look at.
	waiting, err := Await(location, o.Read.CacheDir)
	if err != nil {
		return nil, err
	}
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	w = &Workspace{location: location, options: o, remote: store.IsRemote(location), notifier: &notifier{notify: o.Read.Notify}}
	o.Read.Notify = w.notifier.say
	w.source, err = source.OpenWritable(location, o.Read, o.Write)
	if err != nil {
		if waiting && !w.remote && errors.Is(err, catalog.ErrShared) { // an earlier release may have let it be edited
			resolved := Resolved(location)
			err = fmt.Errorf("%w. To save the edits that are waiting, copy %s and the folder .%s.parquetfs beside it to another folder, and commit the copy",
				err, resolved, filepath.Base(resolved))
		}
		return nil, err
	}
	c.Source, c.InRoot, c.Open, c.Rebase = location, w.source.InRoot(), w.source.Open, w.source.Rebase
	c.WrittenPaths, c.FindTaken = w.source.WrittenPaths, w.source.FindTaken
	c.Secret, c.Store, c.NewCommitter = w.source.Secret(), w.source.Store(), w.source.NewCommitter
	c.Staging, c.CacheDir, c.Progress, c.Reapply, c.Message = o.Staging, o.Read.CacheDir, o.Progress, o.Reapply, o.Write.Message
	w.Overlay, err = overlay.Open(ctx, c)
	if err != nil {
		return nil, errors.Join(err, w.source.Close())
	}
	w.timer, w.stop = context.WithCancel(context.Background())
	return w, nil
}

// Encrypted reports whether the source is.
func (w *Workspace) Encrypted() bool { return w.source.Secret() != nil }

// Mounted names the mount that serves the workspace, as overlay.Mounted does, and
// starts the timed commits. Another writer's table has none unless they are asked for,
// since what an edit means may depend on the next one.
func (w *Workspace) Mounted(device, dir string) error {
	if after := w.options.CommitAfter; after > 0 || after == 0 && !w.IsForeign() {
		go newSchedule(w.options.CommitAfter, w.remote).run(w.timer, timed{w})
	}
	return w.Overlay.Mounted(device, dir)
}

// Status says what a commit would store. If another writer has changed the source, that is
// the first problem, or a notice if no edit is waiting.
func (w *Workspace) Status(ctx context.Context) (change.Set, error) {
	isOutdated := w.IsOutdated(ctx)
	set, err := w.Overlay.Status(ctx)
	_, isWaiting := w.Uncommitted()
	name := store.Display(w.location)
	switch {
	case !isOutdated:
	case err != nil:
		err = fmt.Errorf("%s was %w, so its edits cannot be listed (%w); to apply them to the new version, run %v",
			name, ErrConflict, err, setting.Reapply.In("commit", naming.ShellWord(name)))
	case isWaiting:
		message := fmt.Sprintf("was %v after it was opened; apply your edits to the new version with %v", ErrConflict, setting.Reapply.In("commit", naming.ShellWord(name)))
		set.Problems = slices.Concat([]change.Problem{{Path: ".", Message: message}}, set.Problems)
	default:
		w.notifier.say(fmt.Sprintf("%s was %v after it was opened; open it again before you edit it", name, ErrConflict))
	}
	return set, err
}

// Commit is the overlay's, and logs its outcome. It repeats the notices of the
// timed commits since the last one.
func (w *Workspace) Commit(ctx context.Context, message string) (overlay.Result, error) {
	defer w.notifier.repeat()
	if err := w.source.CheckMessage(cmp.Or(message, w.options.Write.Message)); err != nil {
		return overlay.Result{}, err
	}
	return w.commit(ctx, message)
}

func (w *Workspace) commit(ctx context.Context, message string) (overlay.Result, error) {
	return w.logged(ctx, func(ctx context.Context) (overlay.Result, error) { return w.Overlay.Commit(ctx, message) })
}

// Close makes the last commit, and releases everything.
func (w *Workspace) Close(ctx context.Context) error {
	w.stop()
	_, err := w.logged(ctx, w.Overlay.Close)
	return w.release(err)
}

// Leave releases everything without a commit. Any edits stay in the journal.
func (w *Workspace) Leave() error {
	w.stop()
	return errors.Join(w.Overlay.Leave(), w.source.Close())
}

// release closes the source after the last commit, and names the files that were not stored.
func (w *Workspace) release(outcome error) error {
	const few = 10
	if lost := w.Unstored(); outcome == nil && len(lost) > 0 {
		list := ""
		if !w.Encrypted() { // notices go to a log
			list = ": " + strings.Join(lost[:min(len(lost), few)], ", ")
		}
		w.notifier.say(fmt.Sprintf("temporary files that editors left, and the sidecars of removed files, were not stored (%d)%s", len(lost), list))
	}
	return errors.Join(outcome, w.source.Close())
}

func (w *Workspace) logged(ctx context.Context, commit func(context.Context) (overlay.Result, error)) (result overlay.Result, err error) {
	err = task.Catch(func() (err error) {
		result, err = commit(ctx)
		return err
	})
	switch {
	case err != nil && ctx.Err() != nil:
		w.options.Log.Info("a commit was interrupted")
	case err != nil:
		w.options.Log.Error("commit failed", "error", err)
	case result.Changed:
		w.options.Log.Info("committed", "compressed", result.Compressed, "copied", result.Copied)
	}
	return result, err
}
