package overlay

import (
	"context"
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
	// Damage, unless nil, is why these are only the attributes of a placeholder.
	Damage error
	// WasRead says that some of it has been read since it was first looked up.
	WasRead bool
}

func (n *node) stat() Attr {
	a := Attr{n.attr, n.id, n.ctime, n.damage, n.wasRead}
	if n.kind() == syscall.S_IFREG {
		// tar takes a file without blocks for all zeros, though a mapping may hold more.
		a.Holes = max(a.Size-max(n.data(), 1), 0)
	}
	if !n.linked() {
		a.Links = 0
	}
	return a
}

// Lookup finds a name. The node's ID is valid until it has been forgotten as
// often as Lookup and Create have returned it.
func (o *Overlay) Lookup(ctx context.Context, dir view.ID, name string) (a Attr, err error) {
	err = o.asking(ctx, func() error {
		_, n, err := o.find(dir, name)
		if err != nil {
			return err
		}
		if n == nil {
			return syscall.ENOENT
		}
		file := n.file()
		file.lookups++
		a = file.stat()
		o.release(n)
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
	short := false
	_ = o.with(id, func(n *node) error {
		n.lookups -= min(count, n.lookups)
		o.release(n)
		o.shrink()
		short = o.isWorthReclaiming()
		return nil
	})
	if short {
		o.reclaim()
	}
}

// on adapts use to locked and asking.
func (o *Overlay) on(id view.ID, use func(*node) error) func() error {
	return func() error {
		n, err := o.node(id)
		if err != nil {
			return err
		}
		return use(n)
	}
}

// with is for what needs no table, and read for what may.
func (o *Overlay) with(id view.ID, use func(*node) error) error { return o.locked(o.on(id, use)) }

func (o *Overlay) read(ctx context.Context, id view.ID, use func(*node) error) error {
	return o.asking(ctx, o.on(id, use))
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

// contentOf describes a range of the bytes of n, and holds what they are read from.
func (o *Overlay) contentOf(ctx context.Context, n *node, from, to int64) (c *content, err error) {
	if n.damage != nil {
		return nil, n.damage
	}
	c = &content{ctx: ctx, size: n.attr.Size, staged: n.staged.within(from, to), punched: n.punched.within(from, to), kept: n.kept}
	if c.kept > 0 {
		c.table, c.row, err = o.locate(n)
		if err != nil {
			return nil, err
		}
	}
	for r := range c.resources {
		r.hold()
	}
	return c, nil
}

// ReadAt fills p, short only at the end of the file. Edits and other reads do
// not wait for it.
func (o *Overlay) ReadAt(ctx context.Context, id view.ID, p []byte, off int64) (int, error) {
	for {
		if n, table, err := o.readOnce(ctx, id, p, off); !o.isReplaced(ctx, table, err) {
			return n, err
		}
	}
}

// readOnce also returns the version that was in place.
func (o *Overlay) readOnce(ctx context.Context, id view.ID, p []byte, off int64) (_ int, table *version, err error) {
	var c *content
	err = o.read(ctx, id, func(n *node) (err error) {
		table = o.table
		if err := requireFile(n, off); err != nil {
			return err
		}
		p = p[:max(0, min(int64(len(p)), n.attr.Size-off))]
		if len(p) == 0 {
			return nil
		}
		n.wasRead = true
		c, err = o.contentOf(ctx, n, off, off+int64(len(p)))
		return err
	})
	if err != nil || c == nil {
		return 0, nil, err
	}
	defer c.drop()
	n, err := c.ReadAt(p, off)
	return n, table, err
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
	err = o.read(ctx, id, func(n *node) (err error) {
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
	a := o.ask(question{table: table, topic: aboutTarget, row: row})
	return string(a.value), a.err
}

// Xattrs returns the stored extended attributes, which the caller must not
// change.
func (o *Overlay) Xattrs(ctx context.Context, id view.ID) (xattrs []view.Xattr, err error) {
	err = o.read(ctx, id, func(n *node) (err error) {
		xattrs, err = o.xattrsOf(n)
		return err
	})
	return xattrs, err
}

func (o *Overlay) xattrsOf(n *node) ([]view.Xattr, error) {
	if n.annotated != 0 || !n.inTable() || n.damage != nil {
		return n.xattrs, n.damage
	}
	table, row, err := o.locate(n)
	if err != nil {
		return nil, err
	}
	a := o.ask(question{table: table, topic: aboutXattrs, row: row})
	return a.xattrs, a.err
}

func indexOf(xattrs []view.Xattr, name string) int {
	return slices.IndexFunc(xattrs, func(x view.Xattr) bool { return x.Name == name })
}

// Xattr returns a stored or an unlisted attribute. The unlisted ones describe
// what is in the table, so an edit hides them until it is committed, but for the
// columns, which have the values that a commit would store.
func (o *Overlay) Xattr(ctx context.Context, id view.ID, name string) (value []byte, err error) {
	if column, isColumn := strings.CutPrefix(name, view.ColumnXattr); isColumn && o.mayChangeAnyColumn(id) {
		return o.previewColumn(ctx, id, column)
	}
	err = o.read(ctx, id, func(n *node) error {
		if !n.inTable() || n.annotated != 0 || n.rewritten != 0 || n.damage != nil {
			xattrs, err := o.xattrsOf(n)
			if err != nil {
				return err
			}
			if i := indexOf(xattrs, name); i >= 0 {
				value = xattrs[i].Value
				return nil
			}
			if !n.inTable() || !strings.HasPrefix(name, view.ColumnXattr) {
				return syscall.ENODATA
			}
		}
		table, row, err := o.locate(n)
		if err == nil {
			a := o.ask(question{table: table, topic: aboutXattr, row: row, name: name})
			value, err = a.value, a.err
		}
		return err
	})
	return value, err
}

// XattrBeforeEdits returns an attribute of the entry that the table itself has at a path.
func (o *Overlay) XattrBeforeEdits(ctx context.Context, path, name string) ([]byte, error) {
	var table *version
	err := o.asking(ctx, func() error {
		table = o.table
		table.hold()
		return nil
	})
	if err != nil {
		return nil, err
	}
	defer table.drop()
	id, _, err := view.Follow(ctx, table, path, false)
	if err != nil {
		return nil, err
	}
	return table.Xattr(ctx, id, name)
}
