package overlay

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/view"
)

// ErrConflict is matched by the error for a source that someone else changed.
var ErrConflict = errors.New("changed by someone else")

func (o *Overlay) unmergedPath() string {
	return filepath.Join(o.target.DraftDir(false), unmergedName)
}

// rootAt makes commits replace files in the folder in which the source has a path.
func (o *Overlay) rootAt(inRoot string) (err error) {
	root := o.staging.Source
	for rest := path.Clean(inRoot); rest != "."; rest = path.Dir(rest) {
		root = store.Parent(root)
	}
	drafts := o.staging.Home // on the source's own disk
	if o.remote {
		drafts = o.staging.dir
	}
	o.target, err = o.config.NewCommitter(publish.Config{Store: o.config.Store, Location: root, Dir: drafts, Disk: o.disk})
	return err
}

// conflict says where both versions are, and how to go on.
func (o *Overlay) conflict(cause error) error {
	if c, isNameConflict := errors.AsType[*nameConflict](cause); isNameConflict {
		return o.explainNameConflict(c)
	}
	if present, err := exists(o.staging.Source); !o.remote && !present && err == nil {
		return fmt.Errorf("%s was %w: it has been moved or removed. Your edits are kept in %s. To store them, put it back and run "+
			"`parquetfs commit %[4]s`. To give them up, run `parquetfs discard %[4]s`", o.name, ErrConflict, o.staging.dir, naming.ShellWord(o.name))
	}
	ours := ""
	if present, _ := exists(o.unmergedPath()); present {
		ours = ", and the old version with your edits is " + o.unmergedPath()
	}
	return fmt.Errorf("%s was %w, and has been left as it is. Your edits are kept in %s%s. "+
		"To apply them to the new version, run %v. To give them up, run `parquetfs discard %s`",
		o.name, ErrConflict, o.staging.dir, ours, setting.Reapply.In("commit", naming.ShellWord(o.name)), naming.ShellWord(o.name))
}

// inDoubt says how to go on from a commit that may have landed.
func (o *Overlay) inDoubt(doubt *publish.InDoubtError) error {
	name := naming.ShellWord(o.name)
	return fmt.Errorf("%s: %w. Look for them there. If it has them, run `parquetfs discard %s`, which also gives up any edits made since. If not, remove %s and run %v",
		o.name, doubt, name, naming.ShellWord(doubt.Note), setting.Reapply.In("commit", name))
}

// recover opens the source with whatever edits an earlier writer left.
func (o *Overlay) recover(ctx context.Context) error {
	found, err := generations(o.staging.dir)
	if err != nil {
		return err
	}
	needsEdits := len(found) > 0 && !o.config.Discard
	h, err := o.readHead()
	if err != nil && needsEdits {
		return o.unrecoverable(err)
	} else if err != nil {
		h = head{}
	}
	o.base = h.Base
	if err := o.rootAt(o.base.InRoot); err != nil {
		return err
	}
	if h.Next != nil {
		err := o.finishCommit(ctx, h.Next)
		if _, isInDoubt := errors.AsType[*publish.InDoubtError](err); isInDoubt && !needsEdits {
			err = nil
		}
		// The journal is about to change, or the user will change it, so the drafts are of no use.
		_, isNameConflict := errors.AsType[*nameConflict](err)
		if needsEdits && (isNameConflict || o.config.Inspect && errors.Is(err, ErrConflict)) && o.abandon(h.Next, err) == nil {
			err = nil
		}
		if err != nil && (!errors.Is(err, ErrConflict) || needsEdits && !o.config.Reapply) {
			return o.unrecoverable(err)
		}
	}
	current := slices.DeleteFunc(slices.Clone(found), func(generation uint64) bool { return !o.dirty(generation) })
	if len(current) == 0 || o.config.Discard {
		if o.config.Discard {
			_ = o.disk.Remove(o.unmergedPath())
		}
		return o.startAfresh(ctx, found)
	}
	if err := o.resume(ctx, current); err != nil {
		return err
	}
	return o.removeLeftovers(found)
}

// finishCommit puts in place the version that an earlier writer had written.
func (o *Overlay) finishCommit(ctx context.Context, written *successor) error {
	next, _, err := o.install(ctx, written)
	if errors.Is(err, publish.ErrUntouched) {
		return o.abandon(written, err) // the journal still has the edits
	}
	if err != nil {
		return err
	}
	o.base, o.unreported.Changed = next, written.writesAnything()
	return o.writeHead(head{Base: next})
}

// resume replays the segments of some generations.
func (o *Overlay) resume(ctx context.Context, current []uint64) error {
	err := publish.Resume(ctx, o.target, o.base.Identity, o.config.Reapply)
	if err == nil {
		err = o.checkSource(ctx, o.base.Identity)
	}
	if err == nil && o.config.IsOvertaken {
		err = ErrConflict
	}
	reapplies := (o.config.Reapply || o.config.Inspect) && errors.Is(err, ErrConflict)
	o.isTrial = reapplies && o.config.Inspect
	if reapplies {
		err = o.adoptTheirs(ctx)
	}
	movesRoot := o.base.InRoot != o.config.InRoot // a card has come or gone, or the journal is of a format without InRoot
	if err == nil && movesRoot {
		err = o.moveRoot(ctx)
	}
	if err == nil {
		err = o.start(ctx)
	}
	if err == nil {
		err = o.replay(current)
	}
	if err == nil && reapplies {
		o.findPartlyWritten()
	}
	if err == nil && len(o.mergeConflicts) > 0 && !o.isTrial {
		return o.errMergeConflicts(reapplies)
	}
	if cause, cannotApply := errors.AsType[notApplicable](err); cannotApply && reapplies {
		return fmt.Errorf("the edits in %s cannot be applied to the new version of %s (%w). They are kept: "+
			"put the old version back and commit, or give them up with `parquetfs discard %s`", o.staging.dir, o.name, cause, naming.ShellWord(o.name))
	}
	if o.isTrial && (err != nil || !o.table.Exists()) {
		return o.conflict(ErrConflict)
	}
	if err == nil && (reapplies || movesRoot) && !o.isTrial {
		err = o.recordBase()
	}
	if err != nil {
		return o.unrecoverable(err)
	}
	return nil
}

func (o *Overlay) recordBase() error {
	if err := o.target.Sync(o.base.Identity); err != nil {
		return err
	}
	return o.writeHead(head{Base: o.base})
}

// adoptTheirs makes someone else's version the base, as the user has asked.
func (o *Overlay) adoptTheirs(ctx context.Context) error {
	theirs, err := o.target.Identify(ctx)
	if err != nil {
		return err
	}
	changed := []string{}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(theirs)), slices.Collect(maps.Keys(o.base.Identity))) {
		inSource, isInSource := o.inSource(name)
		if isInSource && theirs[name] != o.base.Identity[name] {
			changed = append(changed, inSource)
		}
	}
	o.base.Identity = theirs
	if o.config.Rebase != nil {
		o.base.State, err = o.config.Rebase(o.base.State, changed)
	}
	return err
}

func (o *Overlay) moveRoot(ctx context.Context) (err error) {
	o.base.InRoot = o.config.InRoot
	if err := o.rootAt(o.base.InRoot); err != nil {
		return err
	}
	o.base.Identity, err = o.target.Identify(ctx)
	return err
}

func (o *Overlay) unrecoverable(err error) error {
	if doubt, ok := errors.AsType[*publish.InDoubtError](err); ok {
		return o.inDoubt(doubt)
	}
	switch {
	case errors.Is(err, ErrConflict):
		return o.conflict(err)
	case errors.Is(err, corrupt.Err), errors.Is(err, os.ErrNotExist):
		return fmt.Errorf("cannot recover the edits to %s: %w. Restore %s from a copy, or move it away to go on from the last commit",
			o.name, err, o.staging.folders())
	}
	return fmt.Errorf("cannot recover the edits to %s: %w", o.name, err)
}

// start opens the base.
func (o *Overlay) start(ctx context.Context) (err error) {
	o.target.Distrust()
	o.table, err = o.openTable(ctx, o.base.State, o.base.Identity)
	if err != nil {
		return err
	}
	if o.base.State == nil {
		o.base.State = o.table.State()
	}
	o.journal.next, o.tableSize = o.base.First, o.table.LargestShard()
	root := found{row: view.Root}
	root.attr, root.err = o.table.Stat(ctx, view.Root)
	_, err = o.load(place{}, root)
	return err
}

// startAfresh starts a journal in place of one whose edits are all committed.
func (o *Overlay) startAfresh(ctx context.Context, committed []uint64) error {
	if err := o.removeLeftovers(committed); err != nil {
		return err
	}
	if err := o.rootAt(o.config.InRoot); err != nil {
		return err
	}
	if err := publish.Resume(ctx, o.target, nil, true); err != nil {
		return err
	}
	found, err := o.target.Identify(ctx)
	if err == nil {
		err = o.target.Sync(found)
	}
	if err != nil {
		return err
	}
	o.base = base{First: 1, Identity: found, InRoot: o.config.InRoot}
	if err := o.start(ctx); errors.Is(err, ErrConflict) {
		return fmt.Errorf("%s was %w while it was being opened: try again", o.name, err)
	} else if err != nil {
		return err
	}
	return o.writeHead(head{Base: o.base})
}

// removeLeftovers durably removes what recovery had no use for.
func (o *Overlay) removeLeftovers(found []uint64) error {
	// The newest first, so that a crash leaves no gap.
	for _, generation := range slices.Backward(found) {
		if !slices.ContainsFunc(o.journal.segments, func(s *segment) bool { return s.generation == generation }) {
			if err := o.disk.Remove(segmentPath(o.staging.dir, generation)); err != nil {
				return err
			}
			if err := o.disk.Sync(o.staging.dir); err != nil {
				return err
			}
		}
	}
	sweep(o.disk, o.staging.dir)
	publish.Sweep(o.disk, o.target.DraftDir(false))
	publish.Sweep(o.disk, o.target.DraftDir(true))
	return o.disk.Sync(o.staging.dir)
}
