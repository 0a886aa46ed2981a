package overlay

import (
	"context"
	"maps"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/parquetfs/parquetfs/internal/view"
)

// Attr is what stat reports of a node.
type Attr struct {
	view.Attr
	ID    view.ID
	Ctime time.Time
}

func (n *node) stat() Attr {
	a := Attr{n.attr, n.id, n.ctime}
	if !n.linked() {
		a.Links = 0
	}
	return a
}

// Lookup finds a name. The node's ID is valid until it has been forgotten as
// often as Lookup and Create have returned it.
func (o *Overlay) Lookup(dir view.ID, name string) (a Attr, err error) {
	err = o.locked(func() error {
		_, n, err := o.find(dir, name)
		if err != nil {
			return err
		}
		if n == nil {
			return syscall.ENOENT
		}
		n.lookups++
		a = n.stat()
		return nil
	})
	return a, err
}

// find returns a place and what is there, if anything.
func (o *Overlay) find(dir view.ID, name string) (place, *node, error) {
	parent, err := o.directory(dir)
	if err == nil {
		err = checkName(name)
	}
	if err != nil {
		return place{}, nil, err
	}
	p := place{parent, name}
	n, err := o.child(p)
	return p, n, err
}

// Forget takes back count lookups.
func (o *Overlay) Forget(id view.ID, count uint64) {
	_ = o.with(id, func(n *node) error {
		n.lookups -= min(count, n.lookups)
		o.release(n)
		return nil
	})
}

func (o *Overlay) with(id view.ID, use func(*node) error) error {
	return o.locked(func() error {
		n, err := o.node(id)
		if err != nil {
			return err
		}
		return use(n)
	})
}

// Stat returns a node's attributes.
func (o *Overlay) Stat(id view.ID) (a Attr, err error) {
	err = o.with(id, func(n *node) error {
		a = n.stat()
		return nil
	})
	return a, err
}

// Path returns where a node is now, or ENOENT if it has been removed.
func (o *Overlay) Path(id view.ID) (path string, err error) {
	err = o.with(id, func(n *node) error {
		if !n.linked() {
			return syscall.ENOENT
		}
		path = n.at.path()
		return nil
	})
	return path, err
}

// contentOf describes the bytes of n, given those of its extents that matter.
func (o *Overlay) contentOf(n *node, staged []extent) (c *content, err error) {
	c = &content{size: n.attr.Size, staged: staged, kept: n.kept}
	if c.kept > 0 {
		c.table, c.row, err = o.locate(n)
	}
	return c, err
}

// ReadAt fills p, short only at the end of the file. Edits and other reads do
// not wait for it.
func (o *Overlay) ReadAt(ctx context.Context, id view.ID, p []byte, off int64) (int, error) {
	var c *content
	err := o.with(id, func(n *node) (err error) {
		if err := requireFile(n, off); err != nil {
			return err
		}
		p = p[:max(0, min(int64(len(p)), n.attr.Size-off))]
		if len(p) == 0 {
			return nil
		}
		if c, err = o.contentOf(n, n.staged.within(off, off+int64(len(p)))); err != nil {
			return err
		}
		for r := range c.resources {
			r.hold()
		}
		return nil
	})
	if err != nil || c == nil {
		return 0, err
	}
	defer func() {
		for r := range c.resources {
			r.drop()
		}
	}()
	return c.ReadAt(p, off)
}

func requireFile(n *node, off int64) error {
	switch {
	case n.isDir():
		return syscall.EISDIR
	case n.kind() != syscall.S_IFREG || off < 0:
		return syscall.EINVAL
	}
	return nil
}

// Readlink returns the target of a symbolic link.
func (o *Overlay) Readlink(ctx context.Context, id view.ID) (target string, err error) {
	err = o.with(id, func(n *node) (err error) {
		target, err = o.targetOf(n)
		return err
	})
	return target, err
}

func (o *Overlay) targetOf(n *node) (string, error) {
	if n.kind() != syscall.S_IFLNK {
		return "", syscall.EINVAL
	}
	if n.target != "" {
		return n.target, nil
	}
	table, row, err := o.locate(n)
	if err != nil {
		return "", err
	}
	return table.Readlink(context.TODO(), row)
}

// Xattrs returns the stored extended attributes, which the caller must not
// change.
func (o *Overlay) Xattrs(ctx context.Context, id view.ID) (xattrs []view.Xattr, err error) {
	err = o.with(id, func(n *node) (err error) {
		xattrs, err = o.xattrsOf(n)
		return err
	})
	return xattrs, err
}

func (o *Overlay) xattrsOf(n *node) ([]view.Xattr, error) {
	if n.annotated != 0 || !n.inTable() {
		return n.xattrs, nil
	}
	table, row, err := o.locate(n)
	if err != nil {
		return nil, err
	}
	return table.Xattrs(context.TODO(), row)
}

func indexOf(xattrs []view.Xattr, name string) int {
	return slices.IndexFunc(xattrs, func(x view.Xattr) bool { return x.Name == name })
}

// Xattr returns a stored or an unlisted attribute. The unlisted ones describe
// what is in the table, so an edit hides them until it is committed.
func (o *Overlay) Xattr(ctx context.Context, id view.ID, name string) (value []byte, err error) {
	err = o.with(id, func(n *node) error {
		if n.inTable() && n.annotated == 0 && n.rewritten == 0 {
			table, row, err := o.locate(n)
			if err == nil {
				value, err = table.Xattr(ctx, row, name)
			}
			return err
		}
		xattrs, err := o.xattrsOf(n)
		if err != nil {
			return err
		}
		i := indexOf(xattrs, name)
		if i < 0 {
			return syscall.ENODATA
		}
		value = xattrs[i].Value
		return nil
	})
	return value, err
}

// addedStart is the position in a Listing from which come the entries that are
// not at home in the table.
const addedStart = 1 << 62

// Listing is a directory as it was at one moment. Its positions hold whatever
// is edited or committed later.
type Listing struct {
	table   *version
	row     view.ID
	vacated map[string]struct{}
	inos    map[string]uint64 // where the table's own would be wrong
	added   []view.Entry
}

// List opens a Listing, which costs only as much as the directory's edits.
func (o *Overlay) List(dir view.ID) (*Listing, error) {
	l := &Listing{inos: map[string]uint64{}}
	err := o.with(dir, func(n *node) (err error) {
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
		return nil, err
	}
	slices.SortFunc(l.added, func(a, b view.Entry) int { return strings.Compare(a.Name, b.Name) })
	return l, nil
}

// From is like view.Tree's List, but its entries have no ID: Lookup gives that.
func (l *Listing) From(position uint64, yield func(view.Entry) bool) error {
	more := true
	if position < addedStart && l.row != 0 {
		err := l.table.List(context.TODO(), l.row, position, func(e view.Entry) bool {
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
func (l *Listing) Close() { l.table.drop() }
