package overlay

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/view"
)

// Discarding some paths is one more edit in the journal, which undoes the earlier ones.

// discardPaths journals the steps that undo some edits, as one more.
func (o *Overlay) discardPaths(ctx context.Context, paths []string, p *view.Preview) (stale Stale, err error) {
	err = o.asking(ctx, func() error {
		c := &choice{source: o.name, preview: p, restored: map[*node]bool{}, dropped: map[*node]bool{}}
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
			return nil, fmt.Errorf("%s is a hard link, so its edits cannot be given up alone; undo them by hand, or name no path to give up all edits",
				cmp.Or(n.at.lastPath(), n.homePath()))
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
	for _, n := range slices.DeleteFunc(back, func(n *node) bool { return !n.isDir() || n.isPlaceholder }) {
		stored := o.ask(question{table: o.table, topic: aboutXattrs, row: n.row})
		if isFailure(stored.err) {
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
	source  string // for messages
	preview *view.Preview
	// restored go back to how the table has them, and dropped are only removed.
	restored, dropped map[*node]bool
}

// choose returns the edited nodes that some paths name, and those that must go with them.
func (c *choice) choose(edited []*node, paths []string) ([]*node, error) {
	isUsed := map[string]bool{}
	for _, at := range paths {
		isUsed[at] = false
	}
	// namedBy returns the given paths at and above one.
	namedBy := func(at string) (given []string) {
		for ; at != "." && at != ""; at = path.Dir(at) {
			if _, isGiven := isUsed[at]; isGiven {
				given = append(given, at)
			}
		}
		return given
	}
	along := c.spread(namedBy)
	for _, n := range edited {
		now, home := "", n.homePath()
		byHome := slices.Concat(namedBy(home), along[view.FileRef{Path: home, IsStored: true}])
		if n.linked() {
			now = n.at.path()
		} else { // its folder may have moved
			byHome = append(byHome, namedBy(n.home.lastPath())...)
		}
		byPlace := slices.Concat(namedBy(now), along[view.FileRef{Path: now}])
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
			return nil, c.errNoEdit(at, edited)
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
func (c *choice) errNoEdit(at string, edited []*node) error {
	for _, dir := range edited {
		if dir.isDir() && dir.linked() && dir.inTable() && dir.at != dir.home &&
			(strings.HasPrefix(at, dir.at.path()+"/") || strings.HasPrefix(at, dir.homePath()+"/")) {
			return errMovedWith(at, dir)
		}
	}
	return fmt.Errorf("no edit to %s is waiting; `parquetfs status %s` lists those that are", at, naming.ShellWord(c.source))
}

func errMovedWith(at string, dir *node) error {
	return fmt.Errorf("%s was moved with its folder; to give that up, name the folder %s, or move the file back", at, dir.at.path())
}

// spread returns the files whose edits are a part of those of the named ones, each with the paths that name those.
func (c *choice) spread(namedBy func(string) []string) map[view.FileRef][]string {
	along := map[view.FileRef][]string{}
	var add func(at view.FileRef, given string)
	add = func(at view.FileRef, given string) {
		for _, other := range c.preview.Together[at] {
			if !slices.Contains(along[other], given) {
				along[other] = append(along[other], given)
				add(other, given)
			}
		}
	}
	for at := range c.preview.Together {
		for _, given := range namedBy(at.Path) {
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
