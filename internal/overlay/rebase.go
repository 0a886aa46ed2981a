package overlay

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/parquetfs/parquetfs/internal/view"
)

// rebase moves the nodes onto the version that was just committed. They find
// their rows in it when they need them, and those that only their edits kept in
// memory go.
func (o *Overlay) rebase(table *version, b base) {
	old := o.table
	o.table, o.base = table, b
	o.forgetHistory()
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
				n.home, n.orphanedIn = place{}, cmp.Or(o.pending.orphans[n], old)
			}
			if o.nodes[n.id] != nil {
				n.holdOpen()
			}
		}
	}
	for _, n := range nodes {
		o.release(n)
	}
	o.removed = maps.Collect(maps.All(o.removed))
	maps.DeleteFunc(o.begunAt, func(generation uint64, _ time.Time) bool { return !o.dirty(generation) })
	o.journal.retire(b.First)
	o.compactAt = o.slack
	o.journal.freeing.Go(old.drop)
}

// rehome makes the place that a node had when the commit began its home.
func (o *Overlay) rehome(n *node) {
	if n.id != view.Root {
		n.home, n.row = n.frozen, 0
	}
	if n.at != n.home {
		n.vacate()
	}
	n.kept, n.keptData = n.frozenKept, n.frozenData
	n.punched = slices.DeleteFunc(n.punched, func(h hole) bool { return !o.dirty(h.generation) })
	n.staged.dropBefore(o.base.First)
	if !o.dirty(n.rewritten) {
		n.rewritten = 0
	}
	if !o.dirty(n.annotated) {
		n.annotated, n.xattrs = 0, nil
	}
}
