package overlay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/view"
)

// Result is the outcome of a commit.
type Result struct {
	Changed bool
	view.Cost
	// Counts are those of the last version that was written.
	Counts change.Counts
}

// Backlog is what waits to be committed.
type Backlog struct {
	// Oldest and Latest are when edits were made, or recovered.
	Oldest, Latest time.Time
	// Bytes is about the least that a commit will write.
	Bytes int64
}

// Uncommitted reports whether there are edits to commit.
func (o *Overlay) Uncommitted() (b Backlog, waiting bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	b = Backlog{o.changedAt, o.changedAt, o.tableSize + o.journal.size()}
	for _, begun := range o.begunAt {
		if begun.Before(b.Oldest) {
			b.Oldest = begun
		}
	}
	return b, o.dirty(o.changed)
}

// Commit makes the edits so far a durable version of the source. Reads and edits
// go on meanwhile. It gives up when ctx ends. After a failure nothing is lost, and
// it can be called again. The message is for a place that keeps a history, and may be "".
func (o *Overlay) Commit(ctx context.Context, message string) (Result, error) {
	if err := o.committing.lock(ctx); err != nil {
		return Result{}, fmt.Errorf("waiting for another commit of %s: %w", o.name, err)
	}
	defer o.committing.unlock()
	if o.closed {
		return Result{}, o.outcome
	}
	o.message = cmp.Or(message, o.message)
	return o.commitAll(ctx)
}

func (o *Overlay) commitAll(ctx context.Context) (Result, error) {
	err := o.commit(ctx)
	if sys.IsFull(err) {
		freedGarbage := o.punchGarbage(false) == nil
		freedBallast := o.freeBallast(maxBallast)
		if freedGarbage || freedBallast {
			err = o.commit(ctx)
		}
	}
	o.freeReplaced(ctx)
	switch {
	case err == nil:
		result := o.unreported
		o.unreported, o.message = Result{}, ""
		return result, nil
	case errors.Is(err, ErrConflict):
		return Result{}, o.conflict(err)
	case sys.IsFull(err):
		err = fmt.Errorf("%w: free some space", err)
	}
	if doubt, ok := errors.AsType[*publish.InDoubtError](err); ok {
		return Result{}, o.inDoubt(doubt)
	}
	if _, isRefused := errors.AsType[*change.Refused](err); isRefused {
		return Result{}, fmt.Errorf("cannot commit %s: %w; the edits are kept, and `parquetfs status %s` lists them", o.name, err, naming.ShellWord(o.name))
	}
	if failure, ok := errors.AsType[*store.Error](err); !ok || failure.Location != o.name {
		err = fmt.Errorf("%s: %w", o.name, err)
	}
	if errors.Is(err, corrupt.Err) { // trying again would fail again
		return Result{}, fmt.Errorf("cannot commit %w; the edits are kept in %s", err, o.staging.dir)
	}
	return Result{}, fmt.Errorf("cannot commit %w; the edits are kept in %s, and `parquetfs commit %s` tries again",
		err, o.staging.dir, naming.ShellWord(o.name))
}

// freeReplaced frees what commits have replaced but something still holds, and then
// fills the ballast up.
func (o *Overlay) freeReplaced(ctx context.Context) {
	o.copyListings(ctx, func(v *version) bool { return v != o.table })
	o.moveOrphanedData(ctx)
	_ = o.locked(func() error {
		if !o.closing && (o.ballast.lacking || o.ballast.size < min(o.tableSize, maxBallast)) {
			o.fillBallast()
		}
		o.shrink()
		return nil
	})
}

func (o *Overlay) commit(ctx context.Context) error {
	if err := o.finishPending(ctx); err != nil {
		return err
	}
	restartAt := o.restartAt
	for {
		err := o.writePending(ctx, restartAt)
		if err == nil {
			return o.finishPending(ctx)
		}
		if !errors.Is(err, errRestart) {
			return err
		}
		restartAt += min(restartAt, math.MaxInt64-restartAt) // doubles it, short of overflowing
	}
}

// writePending makes a pending commit of the edits so far, if there are any.
func (o *Overlay) writePending(ctx context.Context, restartAt int64) error {
	a := newAttempt(ctx, o.disk, restartAt)
	defer a.cancel(nil)
	var s *snapshot
	err := o.asking(ctx, func() (err error) {
		if o.dirty(o.changed) || !o.table.Exists() {
			s, err = o.freeze(a)
		}
		return err
	})
	if s == nil {
		return err
	}
	defer func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.attempt = nil
	}()
	defer a.report(o.progress)()
	// The drafts may need the space of what the last commit replaced.
	o.journal.freeing.Wait()
	p, written, err := o.write(a, s)
	if err != nil {
		o.thaw()
		if cause := context.Cause(a.ctx); errors.Is(cause, errRestart) {
			return cause
		}
		// A source that changed under the merge explains any failure.
		if changed := o.checkSource(ctx, o.base.Identity); errors.Is(changed, ErrConflict) {
			return changed
		}
		return err
	}
	p.First, p.intact = s.first, s.intact
	o.pending = &pending{p, Result{p.writesAnything(), written.Cost, written.Counts}, map[*node]*version{}}
	return nil
}

// write makes the drafts of a new version durable.
func (o *Overlay) write(a *attempt, s *snapshot) (next successor, written view.Written, err error) {
	if err := s.complete(a.ctx, o.table); err != nil {
		return next, written, err
	}
	return o.draft(a, func(create view.Create) (view.Written, error) { return o.table.Write(a.ctx, s.Edits, create) })
}

// draft makes the files that write creates durable.
func (o *Overlay) draft(a *attempt, write func(view.Create) (view.Written, error)) (next successor, written view.Written, err error) {
	inFolder := o.table.Sharded() && o.table.Exists() || o.base.InRoot != ""
	drafts, keep := publish.NewDrafts(a, o.target, inFolder), false
	defer func() { drafts.Close(keep) }()
	written, err = write(drafts.Create)
	if err == nil {
		err = o.disk.Sync(o.target.DraftDir(inFolder))
	}
	keep, next = err == nil, successor{State: written.State, Change: drafts.Change(), paths: written.Paths}
	next.Obsolete, next.Card, next.Message = written.Obsolete, written.Card, o.message
	next.PullRequest = o.config.Store.UsesPullRequest(o.config.Source)
	for _, renamed := range written.Renamed {
		next.Renamed = append(next.Renamed, publish.Rename(renamed))
	}
	return next, written, err
}

// pending is a commit between its drafts and its end.
type pending struct {
	successor
	result  Result
	orphans map[*node]*version
}

// finishPending carries a pending commit through. Each step can be repeated, so a
// failure leaves it pending for the next attempt, or for recovery.
func (o *Overlay) finishPending(ctx context.Context) error {
	if o.pending == nil {
		return nil
	}
	p := &o.pending.successor
	if err := o.writeHead(head{o.base, p}); err != nil {
		return err
	}
	o.copyWhatIsInUse(ctx)
	defer o.endSwitch()
	next, published, err := o.install(ctx, p)
	if errors.Is(err, ErrConflict) || errors.Is(err, publish.ErrUntouched) {
		// If it cannot be abandoned either, it stays pending.
		if abandonErr := o.abandon(p, err); abandonErr == nil {
			o.endPending()
			o.thaw()
		}
	}
	if err != nil {
		return err
	}
	table, err := o.openTable(ctx, next.State, published)
	if err != nil {
		return err
	}
	size := table.LargestShard()
	err = o.writeHead(head{Base: next})
	if err == nil {
		err = o.locked(func() error {
			o.tableSize = size
			o.rebase(table, next)
			return nil
		})
	}
	if err != nil {
		table.drop()
		return err
	}
	if o.pending.result.Changed {
		o.unreported.Changed, o.unreported.Counts = true, o.pending.result.Counts
	}
	o.unreported.Add(o.pending.result.Cost)
	o.endPending()
	o.removeDrafts(p)
	_ = o.disk.Remove(o.unmergedPath())
	return nil
}

func (o *Overlay) endPending() {
	for _, r := range o.pending.orphans {
		r.drop()
	}
	o.pending = nil
}

// install publishes a successor. It also returns what is in place, which may have another writer's changes too.
func (o *Overlay) install(ctx context.Context, p *successor) (next base, published publish.Identity, err error) {
	next = base{First: p.First, State: p.State, Identity: o.base.Identity, InRoot: o.base.InRoot}
	if !p.writesAnything() {
		return next, next.Identity, nil
	}
	guarded, conflict := p.Change, ErrConflict
	guarded.Guard = func(theirs publish.Identity, revision string) error {
		taken, err := o.findTaken(ctx, p, theirs, revision)
		if taken == "" && err == nil {
			return nil
		}
		conflict = &nameConflict{taken, err}
		return cmp.Or(ctx.Err(), store.ErrConflict)
	}
	published, err = o.target.Publish(ctx, o.base.Identity, guarded)
	if errors.Is(err, store.ErrConflict) {
		err = conflict
	}
	if err == nil {
		next.Identity = p.Seen(o.base.Identity, published)
	}
	return next, published, err
}

func (o *Overlay) draftPath(p *successor, f publish.NewFile) string {
	return filepath.Join(o.target.DraftDir(p.InFolder), f.Draft)
}

func (o *Overlay) removeDrafts(p *successor) {
	for _, f := range p.Files {
		_ = o.disk.Remove(o.draftPath(p, f))
	}
}

// abandon gives up a successor of which nothing is in place. After a conflict, a whole
// new file is worth keeping for the user.
func (o *Overlay) abandon(p *successor, cause error) error {
	isConflict := errors.Is(cause, ErrConflict)
	for _, f := range p.Files {
		if _, err := os.Lstat(o.draftPath(p, f)); err != nil && isConflict {
			return err
		}
	}
	if err := o.writeHead(head{Base: o.base}); err != nil {
		return err
	}
	if isConflict && len(p.Files) == 1 && p.Files[0].Name == "" {
		_ = o.disk.Rename(o.draftPath(p, p.Files[0]), o.unmergedPath(), true)
	}
	o.removeDrafts(p)
	return nil
}

// openTable opens the version in place, which must be want.
func (o *Overlay) openTable(ctx context.Context, state []byte, want publish.Identity) (*version, error) {
	table, err := o.config.Open(state)
	if err != nil {
		return nil, err
	}
	if err := o.checkSource(ctx, want); err != nil {
		return nil, errors.Join(err, table.Close())
	}
	return newVersion(table), nil
}

func (o *Overlay) checkSource(ctx context.Context, want publish.Identity) error {
	isCurrent, err := publish.IsCurrent(ctx, o.target, want)
	if err == nil && !isCurrent {
		return ErrConflict
	}
	return err
}
