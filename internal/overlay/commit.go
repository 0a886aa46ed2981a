package overlay

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/parquetfs/parquetfs/internal/view"
)

// Result is the outcome of a commit.
type Result struct {
	Changed            bool
	Compressed, Copied int64
}

// Uncommitted reports whether there are edits to commit, and when the last one
// was made.
func (o *Overlay) Uncommitted() (last time.Time, waiting bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.changedAt, o.dirty(o.changed)
}

// Commit makes the edits so far a durable version of the source. Reads and edits
// go on meanwhile. After a failure nothing is lost, and it can be called again.
func (o *Overlay) Commit() (Result, error) {
	o.committing.Lock()
	defer o.committing.Unlock()
	if o.closed {
		return Result{}, o.outcome
	}
	return o.commitAll()
}

func (o *Overlay) commitAll() (Result, error) {
	err := o.commit()
	if isFull(err) && o.punchGarbage() == nil {
		err = o.commit()
	}
	switch {
	case err == nil:
		result := o.unreported
		o.unreported = Result{}
		return result, nil
	case errors.Is(err, ErrConflict):
		return Result{}, o.conflict()
	case isFull(err):
		err = fmt.Errorf("%w: free some space", err)
	}
	return Result{}, fmt.Errorf("cannot commit %s: %w; the edits are kept in %s, and `parquetfs commit` tries again",
		o.name, err, o.staging.dir)
}

func (o *Overlay) commit() error {
	if err := o.settle(); err != nil {
		return err
	}
	var edits view.Edits
	var first uint64
	err := o.locked(func() (err error) {
		if o.dirty(o.changed) || !o.table.Exists() {
			first = o.journal.next
			edits, err = o.freeze()
		}
		return err
	})
	if err != nil || first == 0 {
		return err
	}
	// The drafts may need the space of what the last commit replaced.
	o.journal.freeing.Wait()
	p, written, err := o.write(edits)
	if err != nil {
		o.thaw()
		// A source that changed under the merge explains any failure.
		if changed := o.checkSource(o.base.Identity); errors.Is(changed, ErrConflict) {
			return changed
		}
		return err
	}
	p.First = first
	o.pending = &pending{p, Result{true, written.Compressed, written.Copied}}
	return o.settle()
}

// freeze takes the edits so far, and sends later ones to another segment.
func (o *Overlay) freeze() (edits view.Edits, err error) {
	for n := range o.removed {
		n.frozen = place{}
		if _, row, err := o.locate(n); err != nil {
			return edits, err
		} else if row != 0 {
			edits.Removed = append(edits.Removed, row)
		}
	}
	slices.Sort(edits.Removed)
	for _, n := range o.nodes {
		n.frozen, n.frozenKept = n.at, n.attr.Size
	}
	dirty := o.dirtyNodes()
	// In the order of creation, which a table may keep for new rows.
	slices.SortFunc(dirty, func(a, b *node) int { return int(a.id) - int(b.id) })
	for _, n := range dirty {
		put, err := o.putOf(n)
		if err != nil {
			return edits, err
		}
		edits.Put = append(edits.Put, put)
	}
	o.journal.frozen = true
	return edits, nil
}

// thaw lets the last segment go on after a commit has come to nothing. On a
// full disk there may be no space to start another.
func (o *Overlay) thaw() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.journal.frozen = false
}

func (o *Overlay) putOf(n *node) (put view.Put, err error) {
	put = view.Put{Path: n.at.path(), Attr: n.attr}
	if _, put.From, err = o.locate(n); err != nil {
		return put, err
	}
	if put.Xattrs, err = o.xattrsOf(n); err != nil {
		return put, err
	}
	switch {
	case n.kind() == syscall.S_IFLNK:
		put.Target, err = o.targetOf(n)
	case n.kind() == syscall.S_IFREG && o.dirty(n.rewritten):
		put.Content, err = o.contentOf(n, slices.Collect(n.staged.all()))
	}
	return put, err
}

// write makes the drafts of a new version durable.
func (o *Overlay) write(edits view.Edits) (plan, view.Written, error) {
	inFolder := o.table.Sharded() && o.table.Exists()
	d := drafts{disk: o.disk, target: o.target, dir: o.target.draftDir(inFolder)}
	keep := false
	defer func() { d.close(keep) }()
	written, err := o.table.Write(context.Background(), edits, d.create)
	if err == nil {
		err = o.disk.Sync(d.dir)
	}
	keep = err == nil
	return plan{State: written.State, Files: d.finished, Obsolete: written.Obsolete, InFolder: inFolder}, written, err
}

// pending is a commit between its drafts and its end.
type pending struct {
	plan
	result Result
}

// settle carries a pending commit through. Each step can be repeated, so a
// failure leaves it pending for the next attempt, or for recovery.
func (o *Overlay) settle() error {
	if o.pending == nil {
		return nil
	}
	p := &o.pending.plan
	if err := o.writeHead(head{o.base, p}); err != nil {
		return err
	}
	next, err := o.install(p)
	if errors.Is(err, ErrConflict) && o.abandon(p) == nil {
		o.pending = nil
		o.thaw()
	}
	if err != nil {
		return err
	}
	table, err := o.openTable(next)
	if err != nil {
		return err
	}
	if err = o.writeHead(head{Base: next}); err == nil {
		err = o.locked(func() error {
			o.rebase(table, next)
			return nil
		})
	}
	if err != nil {
		table.drop()
		return err
	}
	o.unreported.Changed = true
	o.unreported.Compressed += o.pending.result.Compressed
	o.unreported.Copied += o.pending.result.Copied
	o.pending = nil
	o.removeDrafts(p)
	_ = o.disk.Remove(o.unmergedPath())
	return nil
}

func (o *Overlay) install(p *plan) (base, error) {
	installed, err := o.target.install(o.base.Identity, p)
	return base{First: p.First, State: p.State, Identity: installed}, err
}

func (o *Overlay) draftPath(p *plan, f newFile) string {
	return filepath.Join(o.target.draftDir(p.InFolder), f.Draft)
}

func (o *Overlay) removeDrafts(p *plan) {
	for _, f := range p.Files {
		_ = o.disk.Remove(o.draftPath(p, f))
	}
}

// abandon gives up a plan of which nothing is in place. A whole new file is
// worth keeping for the user.
func (o *Overlay) abandon(p *plan) error {
	for _, f := range p.Files {
		if _, err := os.Lstat(o.draftPath(p, f)); err != nil {
			return err
		}
	}
	if err := o.writeHead(head{Base: o.base}); err != nil {
		return err
	}
	if len(p.Files) == 1 && p.Files[0].Name == "" {
		_ = o.disk.Rename(o.draftPath(p, p.Files[0]), o.unmergedPath(), true)
	}
	o.removeDrafts(p)
	return nil
}

// openTable opens the version in place, which must be b.
func (o *Overlay) openTable(b base) (*version, error) {
	table, err := o.open(b.State)
	if err != nil {
		return nil, err
	}
	if err := o.checkSource(b.Identity); err != nil {
		return nil, errors.Join(err, table.Close())
	}
	return newVersion(table), nil
}

func (o *Overlay) checkSource(want identity) error {
	found, err := o.target.identify()
	if err == nil && !maps.Equal(found, want) {
		return ErrConflict
	}
	return err
}

// rebase moves the nodes onto the version that was just committed. They find
// their rows in it when they need them.
func (o *Overlay) rebase(table *version, b base) {
	old := o.table
	o.table, o.base = table, b
	nodes := slices.Collect(maps.Values(o.nodes))
	for n := range o.removed {
		if o.nodes[n.id] == nil {
			nodes = append(nodes, n)
		}
	}
	for _, n := range nodes {
		n.vacated = nil
	}
	for _, n := range nodes {
		if n.frozen.dir != nil || n.id == view.Root {
			o.rehome(n)
		} else if !n.linked() {
			delete(o.removed, n)
			if n.home.dir != nil {
				n.home, n.outlived = place{}, old
			}
			if o.nodes[n.id] != nil {
				n.holdOpen()
			}
		}
	}
	o.journal.retire(b.First)
	o.compactAt = o.slack
	o.journal.freeing.Go(old.drop)
}

func (o *Overlay) rehome(n *node) {
	if n.id != view.Root {
		n.home, n.row = n.frozen, 0
	}
	if n.at != n.home {
		n.home.vacate()
	}
	n.kept = n.frozenKept
	n.staged.dropBefore(o.base.First)
	if !o.dirty(n.rewritten) {
		n.rewritten = 0
	}
	if !o.dirty(n.annotated) {
		n.annotated, n.xattrs = 0, nil
	}
}
