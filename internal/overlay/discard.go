package overlay

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/view"
)

// Stale is what others may have cached of entries whose edits are given up.
type Stale struct {
	Names []Name
	Nodes []view.ID
}

// Name is a name in a directory.
type Name struct {
	Dir  view.ID
	Name string
}

// add is for a node that is about to be put back, or dropped.
func (s *Stale) add(n *node) {
	s.Nodes = append(s.Nodes, n.id)
	if n.at == n.home {
		return
	}
	for _, p := range []place{n.at, n.home} {
		if p.dir != nil {
			s.Names, s.Nodes = append(s.Names, Name{p.dir.id, p.name}), append(s.Nodes, p.dir.id)
		}
	}
}

// Discard gives up the edits that are waiting: those at or below some paths, or without
// any, all of them. A path may be the one that an entry has now, or the one that it had.
func (o *Overlay) Discard(ctx context.Context, paths []string) (Stale, error) {
	if err := o.committing.lock(ctx); err != nil {
		return Stale{}, err
	}
	defer o.committing.unlock()
	// Edits that are half in place are no longer waiting.
	if err := o.finishPending(ctx); err != nil && o.pending != nil {
		return Stale{}, fmt.Errorf("nothing was discarded, because a commit of %s is half done; run `parquetfs commit %s` to finish it: %w",
			o.name, naming.ShellWord(o.name), err)
	}
	if len(paths) == 0 || slices.Contains(paths, ".") {
		return o.discardAll(ctx)
	}
	if len(o.mergeConflicts) > 0 {
		return o.discardMergeConflicts(ctx, paths)
	}
	p, err := o.preview(ctx)
	if err != nil {
		return Stale{}, err
	}
	p.table.drop()
	return o.discardPaths(ctx, paths, p.Preview)
}

// editedNodes returns those that are changed or removed, the deepest first.
func (o *Overlay) editedNodes() []*node {
	nodes := o.dirtyNodes()
	for n := range o.removed {
		if n.home.dir != nil {
			nodes = append(nodes, n)
		}
	}
	slices.SortFunc(nodes, func(a, b *node) int { return cmp.Or(b.depth()-a.depth(), cmp.Compare(a.id, b.id)) })
	return nodes
}

// findStored asks the table what it has of a node.
func (o *Overlay) findStored(n *node) error {
	if n.isPlaceholder {
		n.stored = &found{attr: view.Attr{Mode: n.attr.Mode, Links: 1}}
		return nil
	}
	_, row, err := o.locate(n)
	if err != nil {
		return err
	}
	a := o.ask(question{table: o.table, topic: aboutAttributes, row: row})
	if a.err != nil {
		return a.err
	}
	if f := a.entries[0]; f.err != nil && !f.isDamagedFile {
		return f.err
	}
	n.stored = &a.entries[0]
	return nil
}

func (o *Overlay) findAllStored(nodes []*node) error {
	for _, n := range nodes {
		if !n.inTable() || n.of != nil {
			continue
		}
		if err := o.findStored(n); isFailure(err) {
			return err
		}
	}
	return o.unanswered()
}

// restore puts a node that has been taken out back at home, with what is stored of it. Of
// a directory it leaves the attributes, which its entries change.
func (o *Overlay) restore(n *node) {
	if o.nodes[n.id] != n {
		n.attr.Ino = o.freeInode(n.attr.Ino)
	}
	if n.isRemovedDir && n.lookups > 0 {
		// The kernel uses no directory again that it has seen removed.
		delete(o.nodes, n.id)
		o.lastID++
		n.id, n.lookups, n.bound = o.lastID, 0, 0
	}
	delete(o.removed, n)
	delete(n.home.dir.vacated, n.home.name)
	n.home.fill(n)
	n.frozen, n.lastMove, n.isRemovedDir = n.home, nil, false
	n.restoredAt = o.applied
	if !n.isDir() {
		o.reset(n)
	}
	o.remember(n)
}

// reset gives a node the attributes and the bytes that are stored.
func (o *Overlay) reset(n *node) {
	delete(o.byLink, n.attr.Link)
	ino := n.attr.Ino
	n.attr, n.damage = n.stored.attr, n.stored.err
	if n.damage != nil {
		n.attr = placeholder()
	}
	n.attr.Ino = ino
	for e := range n.staged.all() {
		o.garbage += e.size
	}
	n.staged, n.punched, n.xattrs = extents{}, nil, nil
	n.rewritten, n.annotated, n.altered = 0, 0, 0
	n.kept, n.keptData = n.attr.Size, n.attr.Size-n.attr.Holes
	n.frozenKept, n.frozenData = n.kept, n.keptData
	n.keep(nil)
}

// discardAll starts a new journal, which takes no room.
func (o *Overlay) discardAll(ctx context.Context) (stale Stale, err error) {
	err = o.asking(ctx, func() error {
		nodes := o.editedNodes()
		if err := o.findAllStored(nodes); err != nil {
			return err
		}
		next := o.base
		next.First = o.journal.next
		if err := o.writeHead(head{Base: next}); err != nil {
			return err
		}
		for _, n := range nodes {
			stale.add(n)
		}
		o.undoAll(nodes)
		o.base, o.history = next, nil
		o.applied++
		clear(o.removed)
		clear(o.begunAt)
		for _, n := range slices.Collect(maps.Values(o.nodes)) {
			if !n.linked() {
				n.holdOpen()
			}
			o.release(n)
		}
		o.journal.retire(next.First)
		o.journal.frozen = false
		return nil
	})
	_ = o.disk.Remove(o.unmergedPath())
	return stale, err
}

func (o *Overlay) undoAll(nodes []*node) {
	for _, n := range nodes {
		if n.id != view.Root && n.linked() {
			delete(n.at.dir.children, n.at.name)
			n.at = place{}
		}
	}
	for _, n := range nodes {
		switch {
		case n.of != nil: // a further name is read from the table again
			if n.home.dir != nil {
				delete(n.home.dir.vacated, n.home.name)
			}
			delete(n.of.aliases, n)
			delete(o.nodes, n.id)
			delete(o.inodes, n.attr.Ino)
		case !n.inTable():
			n.frozen = place{}
		case n.id == view.Root:
			o.reset(n)
		default:
			o.restore(n)
			o.reset(n)
			o.remember(n)
		}
		n.touch(n.changed)
	}
}
