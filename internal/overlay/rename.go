package overlay

import (
	"errors"
	"slices"
	"strings"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/view"
)

// RenameMode says what a rename does about an entry at its destination.
type RenameMode uint8

// The ways to rename.
const (
	Replace RenameMode = iota
	NoReplace
	Exchange
)

// Rename moves an entry, atomically. It stages no content, and leaves the new
// paths of what lies below a directory to the commit.
func (o *Overlay) Rename(fromDir view.ID, fromName string, toDir view.ID, toName string, mode RenameMode) error {
	return o.edit(func() error {
		from, n, err := o.find(fromDir, fromName)
		defer o.release(n)
		if err != nil {
			return err
		}
		to, other, err := o.find(toDir, toName)
		defer o.release(other)
		switch {
		case err != nil:
			return err
		case n == nil, other == nil && mode == Exchange:
			return syscall.ENOENT
		case other != nil && mode == NoReplace:
			return syscall.EEXIST
		case other != nil && other.file() == n.file():
			return nil
		case to.dir.under(n), mode == Exchange && from.dir.under(other):
			return syscall.EINVAL
		case other != nil && from.dir.under(other):
			return syscall.ENOTEMPTY
		}
		if err := o.renamable(n, other, to, mode); err != nil {
			return err
		}
		visited, err := o.loadOtherName(n, other)
		defer o.releaseAll(visited)
		if err != nil {
			return err
		}
		t := now()
		steps := []step{leaving(n, t), arriving(n, to, t)}
		if other != nil {
			steps = slices.Insert(steps, 0, leaving(other, t))
			if mode == Exchange {
				steps = append(steps, arriving(other, from, t))
			} else if !o.table.IsForeign() { // whose editor goes by the history
				steps = append(steps, inheritColumns(n.file(), other.file())...)
			}
		}
		err = o.perform(nil, steps...)
		if other != nil {
			other.isRemovedDir = other.isDir() && !other.linked()
		}
		return err
	})
}

// renamable checks the move of n, and what becomes of any other entry in its way.
func (o *Overlay) renamable(n, other *node, to place, mode RenameMode) (err error) {
	// Letting go of what is below one may let go of a hard link to the other.
	n.lookups++
	defer func() { n.lookups-- }()
	var replaced *node
	if other != nil {
		other.lookups++
		defer func() { other.lookups-- }()
		if mode == Exchange {
			err = o.movable(other, n.at, nil)
		} else {
			replaced, err = other, o.removable(other, n.isDir())
		}
	}
	if err != nil {
		return err
	}
	return o.movable(n, to, replaced)
}

// movable checks the move of n and of everything below it. replaced may be nil.
func (o *Overlay) movable(n *node, to place, replaced *node) (err error) {
	depth := to.dir.depth() + 1
	if depth > view.MaxDepth {
		return syscall.ENAMETOOLONG
	}
	proposal := view.Proposal{Action: view.Move, Before: n.at.path(), Replaces: replaced != nil}
	if replaced != nil {
		_, proposal.Replaced, err = o.locate(replaced)
		if err != nil {
			return err
		}
	}
	if err := o.propose(proposal, n, to); err != nil || !n.isDir() {
		return err
	}
	can, err := o.canMove(view.Root, view.MaxDepth)
	if can && depth > n.depth() {
		can, err = o.fits(n, view.MaxDepth-depth, true)
	}
	if can || err != nil {
		return err
	}
	defer o.releaseBelow(n)
	err = o.loadBelow(n)
	if err == nil {
		err = o.allowBelow(n, to, depth)
	}
	if to == n.home && errors.Is(err, corrupt.Err) {
		// The way out of a commit that has met damage in a renamed directory.
		return nil
	}
	return err
}

func (o *Overlay) canMove(row view.ID, room int) (bool, error) {
	a := o.ask(question{table: o.table, topic: aboutMove, row: row, limit: room})
	return a.yes, a.err
}

// fits reports whether what is below dir surely takes at most room levels. The
// table speaks for the top one, and for each that has been moved into it.
func (o *Overlay) fits(dir *node, room int, isTop bool) (bool, error) {
	if dir.inTable() && (isTop || dir.at != dir.home) {
		_, row, err := o.locate(dir)
		can := false
		if err == nil {
			can, err = o.canMove(row, room)
		}
		if isFailure(err) || err == nil && !can {
			return false, err
		}
	}
	if room == 0 && len(dir.children) > 0 {
		return false, nil
	}
	for _, child := range dir.children {
		if !child.isDir() {
			continue
		}
		if can, err := o.fits(child, room-1, false); isFailure(err) || err == nil && !can {
			return false, err
		}
	}
	err := o.unanswered()
	return err == nil, err
}

// allowBelow asks about each entry below n, all of which are in memory.
func (o *Overlay) allowBelow(n *node, to place, depth int) error {
	for name, child := range n.children {
		if depth == view.MaxDepth {
			return syscall.ENAMETOOLONG
		}
		at := place{&node{at: to}, name}
		if err := o.allow(view.Move, child, at); isFailure(err) {
			return err
		}
		if err := o.allowBelow(child, at, depth+1); isFailure(err) {
			return err
		}
	}
	return o.unanswered()
}

// inheritColumns lets a new file that is saved over another keep the columns that
// were set on that one and are not yet committed, as it keeps the rest of the row.
func inheritColumns(n, replaced *node) []step {
	xattrs := slices.Clone(n.xattrs)
	for _, x := range replaced.xattrs {
		if strings.HasPrefix(x.Name, view.ColumnXattr) && indexOf(xattrs, x.Name) < 0 {
			xattrs = append(xattrs, x)
		}
	}
	if n.inTable() || len(xattrs) == len(n.xattrs) || !xattrsFit(xattrs) {
		return nil
	}
	slices.SortFunc(xattrs, func(a, b view.Xattr) int { return strings.Compare(a.Name, b.Name) })
	return []step{{record{op: opXattrs, value: encodeXattrs(xattrs)}, n, nil}}
}
