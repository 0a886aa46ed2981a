package overlay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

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
	if err := o.committing.take(ctx); err != nil {
		return Stale{}, err
	}
	defer o.committing.leave()
	// Edits that are half in place are no longer waiting.
	if err := o.settle(ctx); err != nil && o.pending != nil {
		return Stale{}, fmt.Errorf("a commit of %s must be finished first: %w", o.name, err)
	}
	if len(paths) == 0 || slices.Contains(paths, ".") {
		return o.discardAll(ctx)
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
		if err := o.findStored(n); stops(err) {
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
		n.attr = standIn()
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
		o.base, o.history, o.applied = next, nil, o.applied+1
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

// discardPaths journals the steps that undo some edits, as one more.
func (o *Overlay) discardPaths(ctx context.Context, paths []string, p *view.Preview) (stale Stale, err error) {
	err = o.asking(ctx, func() error {
		c := &choice{preview: p, restored: map[*node]bool{}, dropped: map[*node]bool{}}
		nodes, err := c.choose(o.editedNodes(), paths)
		if err != nil {
			return err
		}
		if err := o.findAllStored(nodes); err != nil {
			return err
		}
		for _, n := range nodes {
			stale.add(n)
		}
		steps, err := o.undoing(nodes, c.restored, now())
		if err != nil || len(steps) == 0 {
			return err
		}
		return o.perform(nil, steps...)
	})
	if err != nil {
		return Stale{}, err
	}
	return stale, o.flush()
}

// undoing returns the steps that take some nodes out, and put the restored ones back.
func (o *Overlay) undoing(nodes []*node, restored map[*node]bool, t time.Time) (steps []step, err error) {
	staysHome := func(n *node) bool { return n.isDir() && n.at == n.home }
	for _, n := range nodes {
		if n.hasOtherNames() || n.of != nil {
			return nil, errors.New("the edits of a hard link cannot be given up alone; give up all edits, or undo these by hand")
		}
		if n.linked() && !staysHome(n) {
			steps = append(steps, detach(n, t))
		}
	}
	back := slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return !restored[n] })
	slices.SortStableFunc(back, func(a, b *node) int { return cmp.Compare(len(a.homePath()), len(b.homePath())) })
	for _, n := range back {
		if !staysHome(n) {
			steps = append(steps, step{record{op: opRestore, name: n.home.name, time: t}, n, n.home.dir})
		}
	}
	for _, n := range slices.DeleteFunc(back, func(n *node) bool { return !n.isDir() }) {
		stored := o.ask(question{table: o.table, topic: aboutXattrs, row: n.row})
		if stops(stored.err) {
			return nil, stored.err
		}
		steps = append(steps, step{attrRecord(&node{attr: n.stored.attr}), n, nil}, step{record{op: opXattrs, value: encodeXattrs(stored.xattrs)}, n, nil})
	}
	return steps, o.unanswered()
}

// homePath is where a node is in the table, or "".
func (n *node) homePath() (at string) {
	for ; n.home.dir != nil; n = n.home.dir {
		at = path.Join(n.home.name, at)
	}
	return at
}

// choice finds the nodes whose edits are given up.
type choice struct {
	preview *view.Preview
	// restored go back to how the table has them, and dropped are only removed.
	restored, dropped map[*node]bool
}

func (c *choice) choose(edited []*node, paths []string) ([]*node, error) {
	isUsed := map[string]bool{}
	for _, at := range paths {
		isUsed[at] = false
	}
	// naming returns the given paths at and above one.
	naming := func(at string) (given []string) {
		for ; at != "." && at != ""; at = path.Dir(at) {
			if _, isGiven := isUsed[at]; isGiven {
				given = append(given, at)
			}
		}
		return given
	}
	along := c.spread(naming)
	for _, n := range edited {
		now, home := "", n.homePath()
		byHome := slices.Concat(naming(home), along[view.Spot{Path: home, IsStored: true}])
		if n.linked() {
			now = n.at.path()
		} else { // its folder may have moved
			byHome = append(byHome, naming(n.home.lastPath())...)
		}
		byPlace := slices.Concat(naming(now), along[view.Spot{Path: now}])
		switch {
		case len(byHome) > 0, len(byPlace) > 0 && n.inTable() && !c.preview.Backups[now]:
			c.restore(n)
		case len(byPlace) > 0:
			c.drop(n)
		}
		for _, at := range slices.Concat(byHome, byPlace) {
			isUsed[at] = true
		}
	}
	for _, at := range paths {
		if !isUsed[at] {
			return nil, errNoEdit(at, edited)
		}
	}
	chosen := slices.DeleteFunc(edited, func(n *node) bool { return !c.restored[n] && !c.dropped[n] })
	for _, n := range chosen {
		if err := c.checkRoom(n); err != nil {
			return nil, err
		}
	}
	return chosen, nil
}

// errNoEdit explains a path that has no edit of its own.
func errNoEdit(at string, edited []*node) error {
	for _, dir := range edited {
		if dir.isDir() && dir.linked() && dir.inTable() && dir.at != dir.home &&
			(strings.HasPrefix(at, dir.at.path()+"/") || strings.HasPrefix(at, dir.homePath()+"/")) {
			return errMovedWith(at, dir)
		}
	}
	return fmt.Errorf("no edit to %s is waiting; `parquetfs status` lists those that are", at)
}

func errMovedWith(at string, dir *node) error {
	return fmt.Errorf("%s was moved with its folder; to give that up, name the folder %s, or move the file back", at, dir.at.path())
}

// spread returns the files whose edits are a part of those of the named ones, each with the paths that name those.
func (c *choice) spread(naming func(string) []string) map[view.Spot][]string {
	along := map[view.Spot][]string{}
	var add func(at view.Spot, given string)
	add = func(at view.Spot, given string) {
		for _, other := range c.preview.Together[at] {
			if !slices.Contains(along[other], given) {
				along[other] = append(along[other], given)
				add(other, given)
			}
		}
	}
	for at := range c.preview.Together {
		for _, given := range naming(at.Path) {
			add(at, given)
		}
	}
	return along
}

// drop also brings back an entry that the node has replaced.
func (c *choice) drop(n *node) {
	if !c.restored[n] {
		c.dropped[n] = true
	}
	if n.linked() {
		if replaced := n.at.dir.vacated[n.at.name]; replaced != nil && !replaced.linked() {
			c.restore(replaced)
		}
	}
}

// restore also brings back the node's directory, and sends home an entry that has moved to its place.
func (c *choice) restore(n *node) {
	if c.restored[n] {
		return
	}
	c.restored[n] = true
	delete(c.dropped, n)
	c.drop(n)
	if !n.home.dir.linked() {
		c.restore(n.home.dir)
	}
	if other := n.home.dir.children[n.home.name]; other != nil && other.inTable() {
		c.restore(other)
	}
}

// checkRoom says why a node cannot go home.
func (c *choice) checkRoom(n *node) error {
	if !c.restored[n] {
		return nil
	}
	if other := n.home.dir.children[n.home.name]; other != nil && !c.restored[other] && !c.dropped[other] {
		return fmt.Errorf("%s cannot come back while a new one is in its place; name that too, or move it away", other.at.path())
	}
	for dir := n.home.dir; dir.id != view.Root; dir = dir.home.dir {
		if dir.at != dir.home && !c.restored[dir] {
			return errMovedWith(n.homePath(), dir)
		}
	}
	return nil
}
