package overlay

import (
	"maps"
	"runtime/debug"

	"github.com/parquetfs/parquetfs/internal/view"
)

const (
	// Below worthShrinking nodes, the maps are left as large as they have been.
	worthShrinking = 1 << 10
	// From worthReturning nodes on, their memory goes back to the system at once. An
	// idle process would keep it for many minutes.
	worthReturning = 1 << 14
)

// remember adds a node to those in memory.
func (o *Overlay) remember(n *node) {
	o.nodes[n.id], o.mostNodes = n, max(o.mostNodes, len(o.nodes)+1)
	if n.attr.Link != 0 {
		o.byLink[n.attr.Link] = n
	}
	if n.attr.Ino < freshInodes {
		o.inodes[n.attr.Ino] = struct{}{}
	}
}

func (o *Overlay) discard(n *node) {
	delete(o.nodes, n.id)
	delete(o.inodes, n.attr.Ino)
	if o.byLink[n.attr.Link] == n {
		delete(o.byLink, n.attr.Link)
	}
	if n.of != nil {
		delete(n.of.aliases, n)
		o.release(n.of)
	}
}

// freeInode returns a table's inode number, or the next one that no node has. A
// node keeps its number for as long as it is in memory, through moves and
// commits, and meanwhile the table may give that number to another entry.
func (o *Overlay) freeInode(ino uint64) uint64 {
	for {
		if _, taken := o.inodes[ino]; !taken {
			return ino
		}
		ino = max((ino+1)%freshInodes, 1)
	}
}

// release drops n from memory, and then its parents, if nothing needs them.
func (o *Overlay) release(n *node) {
	for n != nil && n.id != view.Root && n.lookups == 0 && o.nodes[n.id] == n {
		if !n.linked() {
			o.discard(n)
			for e := range n.staged.all() {
				o.garbage += e.size
			}
			n.staged = extents{}
			n.keep(nil)
			return
		}
		if o.dirty(n.changed) || len(n.children) > 0 || len(n.aliases) > 0 {
			return
		}
		o.discard(n)
		delete(n.at.dir.children, n.at.name)
		n = n.at.dir
	}
}

// releaseBelow releases everything below n, but not n.
func (o *Overlay) releaseBelow(n *node) {
	n.lookups++
	for _, child := range n.children {
		o.releaseBelow(child)
		o.release(child)
	}
	n.lookups--
}

// shrink makes the maps again once most nodes have gone, since a map never gives
// memory back.
func (o *Overlay) shrink() {
	if o.mostNodes < worthShrinking || len(o.nodes) > o.mostNodes/4 {
		return
	}
	o.nodes, o.inodes = maps.Collect(maps.All(o.nodes)), maps.Collect(maps.All(o.inodes))
	o.byLink = maps.Collect(maps.All(o.byLink))
	for _, n := range o.nodes {
		if n.children != nil {
			n.children = maps.Collect(maps.All(n.children))
		}
	}
	if o.mostNodes >= worthReturning {
		go debug.FreeOSMemory()
	}
	o.mostNodes = len(o.nodes)
}
