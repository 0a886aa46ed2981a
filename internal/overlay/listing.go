package overlay

import (
	"context"
	"maps"
	"slices"
	"sort"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/view"
)

// addedStart is the position in a Listing from which come the entries that are
// not at home in the table.
const addedStart = 1 << 62

// Listing is a directory as it was at one moment. Its positions hold whatever
// is edited or committed later.
type Listing struct {
	of      *Overlay
	table   *version
	row     view.ID
	vacated map[string]struct{}
	inos    map[string]uint64 // where the table's own would be wrong
	added   []view.Entry
	// copied has the table's entries, once its version is about to become unreadable.
	copied atomic.Pointer[[]view.Entry]
}

// List opens a Listing, which costs only as much as the directory's edits.
func (o *Overlay) List(ctx context.Context, dir view.ID) (*Listing, error) {
	for {
		l, late, err := o.list(ctx, dir)
		if err != nil || !late {
			return l, err
		}
		if err = l.copy(ctx); err == nil || !o.isReplaced(ctx, l.table, err) {
			return l, nil // From meets what is wrong
		}
		l.Close()
	}
}

// list reports late if a commit has already copied the open listings.
func (o *Overlay) list(ctx context.Context, dir view.ID) (l *Listing, late bool, err error) {
	l = &Listing{of: o, inos: map[string]uint64{}}
	err = o.read(ctx, dir, func(n *node) (err error) {
		if !n.isDir() {
			return syscall.ENOTDIR
		}
		if l.table, l.row, err = o.locate(n); err != nil {
			return err
		}
		if !n.linked() {
			l.row = 0
		}
		l.table.hold()
		o.listings[l], late = struct{}{}, o.switching != nil
		l.vacated = maps.Clone(n.vacated)
		for name, child := range n.children {
			if child.at != child.home {
				l.added = append(l.added, view.Entry{Name: name, Type: child.kind(), Ino: child.attr.Ino})
			} else if child.changed != 0 {
				l.inos[name] = child.attr.Ino
			}
		}
		return nil
	})
	if err != nil {
		return nil, false, err
	}
	slices.SortFunc(l.added, func(a, b view.Entry) int { return strings.Compare(a.Name, b.Name) })
	return l, late, nil
}

func (l *Listing) copy(ctx context.Context) error {
	if l.row == 0 || l.copied.Load() != nil {
		return nil
	}
	entries, err := view.Entries(ctx, l.table, l.row)
	if err == nil {
		l.copied.Store(&entries)
	}
	return err
}

// stored lists the table's entries.
func (l *Listing) stored(ctx context.Context, position uint64, yield func(view.Entry) bool) error {
	if l.copied.Load() == nil {
		err := l.table.List(ctx, l.row, position, func(e view.Entry) bool {
			position = e.Next
			return yield(e)
		})
		if err == nil || l.copied.Load() == nil {
			return err
		}
	}
	entries := *l.copied.Load()
	for _, e := range entries[sort.Search(len(entries), func(i int) bool { return entries[i].Next > position }):] {
		if !yield(e) {
			break
		}
	}
	return nil
}

// From is like view.Tree's List, but its entries have no ID: Lookup gives that.
func (l *Listing) From(ctx context.Context, position uint64, yield func(view.Entry) bool) error {
	more := true
	if position < addedStart && l.row != 0 {
		err := l.stored(ctx, position, func(e view.Entry) bool {
			if _, left := l.vacated[e.Name]; left {
				return true
			}
			if ino, edited := l.inos[e.Name]; edited {
				e.Ino = ino
			}
			e.ID = 0
			more = yield(e)
			return more
		})
		if err != nil {
			return err
		}
	}
	for i := max(position, addedStart) - addedStart; more && i < uint64(len(l.added)); i++ {
		e := l.added[i]
		e.Next = addedStart + i + 1
		more = yield(e)
	}
	return nil
}

// Close ends the Listing.
func (l *Listing) Close() {
	l.of.mu.Lock()
	delete(l.of.listings, l)
	l.of.mu.Unlock()
	l.table.drop()
}
