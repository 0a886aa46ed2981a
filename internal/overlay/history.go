package overlay

import (
	"context"
	"path"
	"slices"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/view"
)

// In another writer's table, a new file may take over the row of one that it replaces.
// The overlay decides nothing about that. It only keeps how files have come, moved and
// gone since the last commit, and a replay keeps the same.

// move is a view.Step, in places that follow their directories.
type move struct {
	n          *node
	from, to   place
	generation uint64
	applied    uint64 // as in the Overlay
	xattrs     []view.Xattr
	// content is nil unless it is the removal of a file that had been written to.
	content *content
}

// noteLeaving is for a node that is about to be detached, perhaps to be attached again.
func (o *Overlay) noteLeaving(n *node, generation uint64) {
	if n.isDir() || !o.table.IsForeign() {
		return
	}
	n.lastMove = &move{n: n, from: n.at, generation: generation, applied: o.applied, xattrs: n.xattrs}
	if n.kind() == syscall.S_IFREG && o.dirty(n.rewritten) {
		n.lastMove.content = n.content()
	}
	o.history = append(o.history, n.lastMove)
}

// noteArrival is for a node that has been created or attached.
func (o *Overlay) noteArrival(n *node, generation uint64) {
	if n.isDir() || !o.table.IsForeign() {
		return
	}
	if n.lastMove == nil {
		o.history = append(o.history, &move{n: n, to: n.at, generation: generation, applied: o.applied})
		return
	}
	n.lastMove.to, n.lastMove.content, n.lastMove = n.at, nil, nil
	// A file that was saved over is not known by its bytes.
	if last := len(o.history) - 2; last >= 0 && o.history[last].from == n.at {
		o.history[last].content = nil
	}
}

// forgetHistory drops the moves that a commit has covered. The bytes of the others may
// have been in its segments.
func (o *Overlay) forgetHistory() {
	o.history = slices.DeleteFunc(slices.Clone(o.history), func(m *move) bool { return !o.dirty(m.generation) })
	for _, m := range o.history {
		m.content = nil
	}
	if len(o.history) == 0 {
		o.history = nil
	}
}

// steps is for a snapshot, which has located every node.
func (o *Overlay) steps(ctx context.Context) []view.Step {
	steps := make([]view.Step, 0, len(o.history))
	for _, m := range o.history {
		if m.applied < m.n.restoredAt {
			continue
		}
		step := view.Step{File: view.FileKey(m.n.id), Entry: m.n.row, From: m.from.lastPath(), To: m.to.lastPath(), Xattrs: m.xattrs}
		if m.content != nil {
			c := *m.content
			c.ctx, c.table, c.row = ctx, o.table, m.n.row
			step.Content, step.Size = &c, c.size
		}
		steps = append(steps, step)
	}
	return steps
}

// lastPath takes a directory that has been removed to be where it last was. It is "" for
// the zero place.
func (p place) lastPath() (at string) {
	for depth := 0; p.dir != nil && depth < view.MaxDepth; depth++ {
		at = path.Join(p.name, at)
		if p.dir.linked() {
			p = p.dir.at
		} else {
			p = p.dir.left
		}
	}
	return at
}
