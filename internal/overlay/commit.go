package overlay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/view"
)

// Result is the outcome of a commit.
type Result struct {
	Changed bool
	view.Cost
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
func (o *Overlay) Commit(ctx context.Context) (Result, error) {
	o.committing.Lock()
	defer o.committing.Unlock()
	if o.closed {
		return Result{}, o.outcome
	}
	return o.commitAll(ctx)
}

func (o *Overlay) commitAll(ctx context.Context) (Result, error) {
	err := o.commit(ctx)
	if sys.IsFull(err) && o.punchGarbage() == nil {
		err = o.commit(ctx)
	}
	switch {
	case err == nil:
		result := o.unreported
		o.unreported = Result{}
		return result, nil
	case errors.Is(err, ErrConflict):
		return Result{}, o.conflict()
	case sys.IsFull(err):
		err = fmt.Errorf("%w: free some space", err)
	}
	return Result{}, fmt.Errorf("cannot commit %s: %w; the edits are kept in %s, and `parquetfs commit` tries again",
		o.name, err, o.staging.dir)
}

func (o *Overlay) commit(ctx context.Context) error {
	if err := o.settle(ctx); err != nil {
		return err
	}
	var edits view.Edits
	var first uint64
	var unread []int
	err := o.asking(ctx, func() (err error) {
		if o.dirty(o.changed) || !o.table.Exists() {
			first = o.journal.next
			edits, unread, err = o.freeze(ctx)
		}
		return err
	})
	if err != nil || first == 0 {
		return err
	}
	// The drafts may need the space of what the last commit replaced.
	o.journal.freeing.Wait()
	p, written, err := o.write(ctx, edits, unread)
	if err != nil {
		o.thaw()
		// A source that changed under the merge explains any failure.
		if changed := o.checkSource(ctx, o.base.Identity); errors.Is(changed, ErrConflict) {
			return changed
		}
		return err
	}
	p.First = first
	o.pending = &pending{p, Result{true, written.Cost}, map[*node]*version{}}
	return o.settle(ctx)
}

// freeze takes the edits so far, and sends later ones to another segment. unread
// lists the Puts that keep the extended attributes of their rows. These are read
// afterwards, since a steady writer could bring new questions for ever.
func (o *Overlay) freeze(ctx context.Context) (edits view.Edits, unread []int, err error) {
	dirty := o.dirtyNodes()
	for _, n := range slices.AppendSeq(slices.Clip(dirty), maps.Keys(o.removed)) {
		if _, _, err := o.locate(n); stops(err) {
			return edits, nil, err
		}
	}
	if err := o.unanswered(); err != nil {
		return edits, nil, err
	}
	for n := range o.removed {
		if n.frozen = (place{}); n.row != 0 {
			edits.Removed = append(edits.Removed, n.row)
		}
	}
	slices.Sort(edits.Removed)
	for _, n := range o.nodes {
		n.frozen, n.frozenKept = n.at, n.attr.Size
	}
	// In the order of creation, which a table may keep for new rows.
	slices.SortFunc(dirty, func(a, b *node) int { return int(a.id) - int(b.id) })
	for i, n := range dirty {
		put := view.Put{Path: n.at.path(), From: n.row, Attr: n.attr, Target: n.target, Xattrs: n.xattrs}
		if n.annotated == 0 && n.inTable() {
			unread = append(unread, i)
		}
		if n.kind() == syscall.S_IFREG && o.dirty(n.rewritten) {
			c := &content{ctx, n.attr.Size, slices.Collect(n.staged.all()), o.table, n.row, n.kept}
			put.Content, put.Unchanged = c, c.unchanged()
		}
		edits.Put = append(edits.Put, put)
	}
	o.journal.frozen = true
	return edits, unread, nil
}

// thaw lets the last segment go on after a commit has come to nothing. On a
// full disk there may be no space to start another.
func (o *Overlay) thaw() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.journal.frozen = false
}

// completePuts adds what freeze left in the table.
func (o *Overlay) completePuts(ctx context.Context, puts []view.Put, unread []int) (err error) {
	for _, i := range unread {
		if puts[i].Xattrs, err = o.table.Xattrs(ctx, puts[i].From); err != nil {
			return err
		}
	}
	for i, put := range puts {
		if put.Attr.Mode&syscall.S_IFMT == syscall.S_IFLNK && put.Target == "" {
			if puts[i].Target, err = o.table.Readlink(ctx, put.From); err != nil {
				return err
			}
		}
	}
	return nil
}

// write makes the drafts of a new version durable.
func (o *Overlay) write(ctx context.Context, edits view.Edits, unread []int) (next successor, written view.Written, err error) {
	if err := o.completePuts(ctx, edits.Put, unread); err != nil {
		return next, written, err
	}
	inFolder := o.table.Sharded() && o.table.Exists()
	drafts, keep := store.NewDrafts(o.disk, o.target, inFolder), false
	defer func() { drafts.Close(keep) }()
	if written, err = o.table.Write(ctx, edits, drafts.Create); err == nil {
		err = o.disk.Sync(o.target.DraftDir(inFolder))
	}
	keep, next = err == nil, successor{State: written.State, Change: drafts.Change()}
	next.Obsolete = written.Obsolete
	return next, written, err
}

// pending is a commit between its drafts and its end.
type pending struct {
	successor
	result Result
	relics map[*node]*version
}

// settle carries a pending commit through. Each step can be repeated, so a
// failure leaves it pending for the next attempt, or for recovery.
func (o *Overlay) settle(ctx context.Context) error {
	if o.pending == nil {
		return nil
	}
	p := &o.pending.successor
	if err := o.writeHead(head{o.base, p}); err != nil {
		return err
	}
	o.copyWhatIsInUse(ctx)
	defer o.endSwitch()
	next, err := o.install(ctx, p)
	if errors.Is(err, ErrConflict) && o.abandon(p) == nil {
		o.endPending()
		o.thaw()
	}
	if err != nil {
		return err
	}
	table, err := o.openTable(ctx, next)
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
	o.unreported.Add(o.pending.result.Cost)
	o.endPending()
	o.removeDrafts(p)
	_ = o.disk.Remove(o.unmergedPath())
	return nil
}

func (o *Overlay) endPending() {
	for _, r := range o.pending.relics {
		r.drop()
	}
	o.pending = nil
}

func (o *Overlay) install(ctx context.Context, p *successor) (base, error) {
	installed, err := o.target.Publish(ctx, o.base.Identity, p.Change)
	if errors.Is(err, store.ErrConflict) {
		err = ErrConflict
	}
	return base{First: p.First, State: p.State, Identity: installed}, err
}

func (o *Overlay) draftPath(p *successor, f store.NewFile) string {
	return filepath.Join(o.target.DraftDir(p.InFolder), f.Draft)
}

func (o *Overlay) removeDrafts(p *successor) {
	for _, f := range p.Files {
		_ = o.disk.Remove(o.draftPath(p, f))
	}
}

// abandon gives up a successor of which nothing is in place. A whole new file is
// worth keeping for the user.
func (o *Overlay) abandon(p *successor) error {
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
func (o *Overlay) openTable(ctx context.Context, b base) (*version, error) {
	table, err := o.open(b.State)
	if err != nil {
		return nil, err
	}
	if err := o.checkSource(ctx, b.Identity); err != nil {
		return nil, errors.Join(err, table.Close())
	}
	return newVersion(table), nil
}

func (o *Overlay) checkSource(ctx context.Context, want store.Identity) error {
	found, err := o.target.Identify(ctx)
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
				n.home, n.outlived = place{}, cmp.Or(o.pending.relics[n], old)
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
