package overlay

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/view"
)

// ErrConflict is matched by the error for a source that someone else changed.
var ErrConflict = errors.New("changed by someone else")

func (o *Overlay) unmergedPath() string {
	return filepath.Join(o.target.DraftDir(false), unmergedName)
}

func (o *Overlay) reapplyPath() string { return filepath.Join(o.staging.dir, reapplyName) }

// conflict says where both versions are, and how to go on.
func (o *Overlay) conflict() error {
	ours := ""
	if present, _ := exists(o.unmergedPath()); present {
		ours = ", and the old version with your edits is " + o.unmergedPath()
	}
	return fmt.Errorf("%s was %w, and has been left as it is. Your edits are kept in %s%s. "+
		"To apply them to the new version, `umount` the mount if it is still there, then run `touch %s` and `parquetfs commit %[1]s`. "+
		"To give them up, remove %[6]s", o.name, ErrConflict, o.staging.dir, ours, o.reapplyPath(), o.staging.folders())
}

// recover opens the source with whatever edits an earlier writer left.
func (o *Overlay) recover(ctx context.Context) error {
	found, err := generations(o.staging.dir)
	if err != nil {
		return err
	}
	h, err := o.readHead()
	if err != nil && len(found) > 0 {
		return o.unrecoverable(err)
	}
	reapply, _ := exists(o.reapplyPath())
	if o.base = h.Base; err == nil && h.Next != nil {
		next, err := o.install(ctx, h.Next)
		if err == nil {
			o.base, o.unreported.Changed = next, true
			err = o.writeHead(head{Base: next})
		}
		if errors.Is(err, publish.ErrUntouched) {
			err = o.abandon(h.Next, err) // the journal still has the edits
		}
		if err != nil && (!errors.Is(err, ErrConflict) || len(found) > 0 && !reapply) {
			return o.unrecoverable(err)
		}
	}
	current := slices.DeleteFunc(slices.Clone(found), func(generation uint64) bool { return !o.dirty(generation) })
	if len(current) == 0 {
		return o.startAfresh(ctx, found)
	}

	err = o.checkSource(ctx, o.base.Identity)
	if reapply = reapply && errors.Is(err, ErrConflict); reapply {
		o.base.State = nil
		o.base.Identity, err = o.target.Identify(ctx)
	}
	if err == nil {
		err = o.start(ctx)
	}
	if err == nil {
		err = o.replay(current)
	}
	if err == nil && reapply {
		err = o.rebaseOnTheirs()
	}
	if reapply && errors.Is(err, errMisfit) {
		return fmt.Errorf("the edits in %s cannot be applied to the new version of %s (%w): "+
			"put the old version back and commit, or remove %s to give them up", o.staging.dir, o.name, err, o.staging.folders())
	}
	if err != nil {
		return o.unrecoverable(err)
	}
	return o.tidy(found)
}

func (o *Overlay) unrecoverable(err error) error {
	switch {
	case errors.Is(err, ErrConflict):
		return o.conflict()
	case errors.Is(err, corrupt.Err), errors.Is(err, os.ErrNotExist):
		return fmt.Errorf("cannot recover the edits to %s: %w. Restore %s from a copy, or move it away to go on from the last commit",
			o.name, err, o.staging.folders())
	}
	return fmt.Errorf("cannot recover the edits to %s: %w", o.name, err)
}

// start opens the base.
func (o *Overlay) start(ctx context.Context) (err error) {
	o.target.Distrust()
	if o.table, err = o.openTable(ctx, o.base); err != nil {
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
	if err := o.tidy(committed); err != nil {
		return err
	}
	found, err := o.target.Identify(ctx)
	if err == nil {
		err = o.target.Sync(found)
	}
	if err != nil {
		return err
	}
	o.base = base{First: 1, Identity: found}
	if err := o.start(ctx); errors.Is(err, ErrConflict) {
		return fmt.Errorf("%s was %w while it was being opened: try again", o.name, err)
	} else if err != nil {
		return err
	}
	return o.writeHead(head{Base: o.base})
}

// rebaseOnTheirs makes someone else's version the base, as the user has asked.
func (o *Overlay) rebaseOnTheirs() error {
	for _, n := range o.dirtyNodes() {
		if n.kind() == syscall.S_IFREG && n.rewritten != 0 && n.kept > 0 {
			return fmt.Errorf("%w: it changes part of a file, and the rest may differ now", errMisfit)
		}
	}
	if err := o.target.Sync(o.base.Identity); err != nil {
		return err
	}
	return o.writeHead(head{Base: o.base})
}

// tidy durably removes what recovery had no use for.
func (o *Overlay) tidy(found []uint64) error {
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
	if err := removeIfPresent(o.disk, o.reapplyPath()); err != nil {
		return err
	}
	sweep(o.disk, o.staging.dir)
	publish.Sweep(o.disk, o.target.DraftDir(false))
	publish.Sweep(o.disk, o.target.DraftDir(true))
	return o.disk.Sync(o.staging.dir)
}
