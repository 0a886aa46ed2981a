package overlay

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sort"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/view"
)

// addedStart is the position in a Listing from which come the entries that are
// not at home in the table.
const addedStart = 1 << 62

// Listing is a directory as it was at one moment. Its positions hold whatever
// is edited or committed later.
type Listing struct {
	of      *Overlay
	dir     *node
	row     view.ID
	vacated map[string]*node
	added   []view.Entry
	damage  atomic.Pointer[error] // that the table's entries have ended in

	// The entries of the table are copied once its version is replaced. Both are
	// guarded by Overlay.mu.
	table  *version
	copied *copiedListing
}

type copiedListing struct {
	entries []view.Entry
	damage  error // that ended them
}

// List opens a Listing, which costs only as much as the directory's edits.
func (o *Overlay) List(ctx context.Context, dir view.ID) (*Listing, error) {
	for {
		l, late, err := o.list(ctx, dir)
		if err != nil || late == nil {
			return l, err
		}
		err = l.copy(ctx)
		if err == nil || !o.isReplaced(ctx, late, err) {
			return l, nil // From meets what is wrong
		}
		l.Close()
	}
}

// list returns the listing's version if a commit has already copied the open
// listings.
func (o *Overlay) list(ctx context.Context, dir view.ID) (l *Listing, late *version, err error) {
	l = &Listing{of: o}
	err = o.read(ctx, dir, func(n *node) error {
		if !n.isDir() {
			return syscall.ENOTDIR
		}
		table, row, err := o.locate(n)
		if err != nil {
			return err
		}
		l.dir = n
		if n.linked() && row != 0 {
			table.hold()
			l.table, l.row, o.listings[l] = table, row, struct{}{}
			if o.switching != nil {
				late = table
			}
		}
		l.vacated = maps.Clone(n.vacated)
		for name, child := range n.children {
			if child.at != child.home {
				l.added = append(l.added, view.Entry{Name: name, Type: child.kind(), Ino: child.file().attr.Ino})
			}
		}
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	slices.SortFunc(l.added, func(a, b view.Entry) int { return strings.Compare(a.Name, b.Name) })
	return l, late, nil
}

// copyListings lets the open listings of some versions do without them. One that
// cannot be copied goes on reading its version.
func (o *Overlay) copyListings(ctx context.Context, of func(*version) bool) {
	o.mu.Lock()
	listings := slices.DeleteFunc(slices.Collect(maps.Keys(o.listings)), func(l *Listing) bool { return !of(l.table) })
	o.mu.Unlock()
	for _, l := range listings {
		_ = l.copy(ctx)
	}
}

// holdTable returns the version, which the caller drops, or nil once the Listing is
// copied or closed.
func (l *Listing) holdTable() *version {
	l.of.mu.Lock()
	defer l.of.mu.Unlock()
	if l.table != nil {
		l.table.hold()
	}
	return l.table
}

func (l *Listing) copy(ctx context.Context) error {
	table := l.holdTable()
	if table == nil {
		return nil
	}
	defer table.drop()
	c := new(copiedListing)
	c.damage = table.List(ctx, l.row, 0, func(e view.Entry) bool {
		c.entries = append(c.entries, e)
		return true
	})
	if c.damage != nil && !errors.Is(c.damage, corrupt.Err) {
		return c.damage
	}
	l.leaveTable(c)
	return nil
}

func (l *Listing) leaveTable(c *copiedListing) {
	l.of.mu.Lock()
	table := l.table
	l.table, l.copied = nil, c
	delete(l.of.listings, l)
	l.of.mu.Unlock()
	if table != nil {
		table.drop()
	}
}

// stored lists the table's entries.
func (l *Listing) stored(ctx context.Context, position uint64, yield func(view.Entry) bool) (err error) {
	if table := l.holdTable(); table != nil {
		defer table.drop()
		err = table.List(ctx, l.row, position, func(e view.Entry) bool {
			position = e.Next
			return yield(e)
		})
		if err == nil {
			return nil
		}
	}
	l.of.mu.Lock()
	c := l.copied
	l.of.mu.Unlock()
	if c == nil {
		return err
	}
	for _, e := range c.entries[sort.Search(len(c.entries), func(i int) bool { return c.entries[i].Next > position }):] {
		if !yield(e) {
			return nil
		}
	}
	return c.damage
}

// inodeOf is the number that a Lookup of an entry of the table would give.
func (l *Listing) inodeOf(e view.Entry) uint64 {
	l.of.mu.Lock()
	defer l.of.mu.Unlock()
	if n := l.dir.children[e.Name]; n != nil {
		return n.file().attr.Ino
	}
	if file := l.of.byLink[e.Link]; file != nil {
		return file.attr.Ino
	}
	return l.of.freeInode(e.Ino)
}

// From is like view.Tree's List, but its entries have no ID: Lookup gives that.
// Damage is reported after the last entry.
func (l *Listing) From(ctx context.Context, position uint64, yield func(view.Entry) bool) error {
	more := true
	if position < addedStart && l.row != 0 {
		err := l.stored(ctx, position, func(e view.Entry) bool {
			if _, left := l.vacated[e.Name]; left {
				return true
			}
			e.ID, e.Ino = 0, l.inodeOf(e)
			more = yield(e)
			return more
		})
		if errors.Is(err, corrupt.Err) {
			l.damage.Store(&err)
		} else if err != nil {
			return err
		}
	}
	for i := max(position, addedStart) - addedStart; more && i < uint64(len(l.added)); i++ {
		e := l.added[i]
		e.Next = addedStart + i + 1
		more = yield(e)
	}
	if damage := l.damage.Load(); more && damage != nil {
		return *damage
	}
	return nil
}

// Close ends the Listing.
func (l *Listing) Close() { l.leaveTable(nil) }
