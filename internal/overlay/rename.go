package overlay

import (
	"slices"
	"syscall"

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

// Rename moves an entry, atomically. It stages no content.
func (o *Overlay) Rename(fromDir view.ID, fromName string, toDir view.ID, toName string, mode RenameMode) error {
	return o.edit(func() error {
		from, n, err := o.find(fromDir, fromName)
		defer o.releaseBelow(n)
		if err != nil {
			return err
		}
		to, other, err := o.find(toDir, toName)
		defer o.releaseBelow(other)
		switch {
		case err != nil:
			return err
		case n == nil, other == nil && mode == Exchange:
			return syscall.ENOENT
		case other != nil && mode == NoReplace:
			return syscall.EEXIST
		case other == n:
			return nil
		case to.dir.under(n), mode == Exchange && from.dir.under(other):
			return syscall.EINVAL
		case other != nil && from.dir.under(other):
			return syscall.ENOTEMPTY
		}
		t := now()
		steps := []step{detach(n, t), attach(n, to, t)}
		if other != nil {
			steps = slices.Insert(steps, 0, detach(other, t))
			if mode == Exchange {
				steps = append(steps, attach(other, from, t))
				err = o.movable(other, from)
			} else {
				err = o.removable(other, n.isDir())
			}
		}
		if err == nil {
			err = o.movable(n, to)
		}
		if err != nil {
			return err
		}
		return o.perform(nil, steps...)
	})
}

// movable checks the move of n and of everything below it, which it loads.
func (o *Overlay) movable(n *node, to place) error {
	if err := o.loadBelow(n); err != nil {
		return err
	}
	var check func(n *node, to place, depth int) error
	check = func(n *node, to place, depth int) error {
		if depth > view.MaxDepth {
			return syscall.ENAMETOOLONG
		}
		if err := o.allow(view.Move, n, to); stops(err) {
			return err
		}
		for name, child := range n.children {
			if err := check(child, place{&node{at: to}, name}, depth+1); stops(err) {
				return err
			}
		}
		return o.unanswered()
	}
	return check(n, to, to.dir.depth()+1)
}
