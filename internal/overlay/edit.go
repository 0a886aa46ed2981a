package overlay

import (
	"context"
	"errors"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/view"
)

// Limits on edits, such that whatever is accepted can be committed.
const (
	maxTarget     = 4095
	maxXattrValue = 64 << 10
	maxXattrNames = 64 << 10  // what listxattr can return
	maxXattrs     = 256 << 10 // the names and values of one entry
	maxWrite      = 16 << 20

	// A table's inode numbers are below freshInodes.
	freshInodes = 1 << 63
	permissions = 0o7777
)

// Refusal is an edit that was turned down for a reason that Errno alone does
// not tell.
type Refusal struct {
	Errno  syscall.Errno
	reason error
}

func (r *Refusal) Error() string { return r.reason.Error() }
func (r *Refusal) Unwrap() error { return r.reason }

// refuse makes a Refusal of an error that wraps an errno.
func refuse(err error) error {
	var errno syscall.Errno
	if errors.As(err, &errno) {
		return &Refusal{errno, err}
	}
	return err
}

func checkName(name string) error {
	switch {
	case len(name) > view.MaxName:
		return syscall.ENAMETOOLONG
	case !view.IsName(name):
		return syscall.EINVAL
	}
	return nil
}

func checkKind(mode uint32, target string) error {
	switch kind := mode & syscall.S_IFMT; {
	case kind != syscall.S_IFREG && kind != syscall.S_IFDIR && kind != syscall.S_IFLNK:
		return syscall.EPERM
	case len(target) > maxTarget:
		return syscall.ENAMETOOLONG
	case (kind == syscall.S_IFLNK) != (target != ""):
		return syscall.EINVAL
	}
	return nil
}

// storable brings a time into the years that every Parquet reader can show, as
// other filesystems do for their own range.
func storable(t time.Time) time.Time {
	const year1, year10000 = -62135596800, 253402300800
	if sec := t.Unix(); sec < year1 || sec >= year10000 {
		return time.Unix(min(max(sec, year1), year10000-1), 0)
	}
	return t.Round(0)
}

// edit runs a change, which must have no effect if it fails.
func (o *Overlay) edit(change func() error) error { return o.editOrFree(false, change) }

// editOrFree lets a change that frees space draw on the ballast.
func (o *Overlay) editOrFree(frees bool, change func() error) error {
	ctx := context.Background() // an interrupt never cancels a change
	var needsCompaction, needsSpace bool
	try := func() error {
		if o.closing {
			return syscall.EROFS
		}
		if o.ballast.lacking && !frees && o.attempt == nil {
			o.fillBallast()
		}
		err := change()
		needsCompaction, needsSpace = o.journal.size() > o.compactAt, o.isWorthReclaiming()
		return err
	}
	isFull := func(err error) bool { return sys.IsFull(err) && !view.IsAnswer(err) }
	err := o.asking(ctx, try)
	if isFull(err) {
		o.reclaim()
		err = o.asking(ctx, try)
	}
	for frees && isFull(err) && o.freeBallast(ballastStep) {
		err = o.asking(ctx, try)
	}
	if needsSpace {
		o.reclaim()
	}
	if needsCompaction {
		// The journal is whole without it, and a later edit tries again.
		_ = o.whenNotCommitting(o.compact)
	}
	return err
}

func (o *Overlay) editNode(id view.ID, change func(*node) error) error {
	return o.edit(o.on(id, change))
}

// allow asks the table about a change that leaves n at a place.
func (o *Overlay) allow(action view.Action, n *node, at place) error {
	return o.propose(view.Proposal{Action: action}, n, at)
}

func (o *Overlay) propose(proposal view.Proposal, n *node, at place) error {
	action := proposal.Action
	if action != view.Add && !n.linked() {
		return nil
	}
	if n.damage != nil && action != view.Remove && action != view.Rewrite {
		return n.damage
	}
	_, row, err := o.locate(n)
	if err != nil {
		return err
	}
	proposal.Path, proposal.From, proposal.Type = at.path(), row, n.kind()
	return o.ask(question{table: o.table, topic: aboutProposal, proposal: proposal}).err
}

// New describes an entry to create.
type New struct {
	Mode     uint32 // type and permission bits
	UID, GID uint32
	Target   string // of a symbolic link
}

// Create makes a file, a directory or a symbolic link. It counts as a Lookup.
func (o *Overlay) Create(dir view.ID, name string, spec New) (a Attr, err error) {
	err = o.edit(func() error {
		p, taken, err := o.find(dir, name)
		defer o.release(taken)
		switch {
		case err != nil:
			return err
		case taken != nil:
			return syscall.EEXIST
		case p.dir.depth() >= view.MaxDepth:
			return syscall.ENAMETOOLONG
		}
		if err := checkKind(spec.Mode, spec.Target); err != nil {
			return err
		}
		r := record{op: opCreate, name: name, mode: spec.Mode, uid: spec.UID, gid: spec.GID, value: spec.Target, time: now()}
		n := o.newNode(r.mode)
		if p.dir.attr.Mode&syscall.S_ISGID != 0 {
			r.gid = p.dir.attr.GID
			if n.isDir() {
				r.mode |= syscall.S_ISGID
			}
		}
		if err := o.allow(view.Add, n, p); err != nil {
			return err
		}
		if err := o.perform(nil, step{r, n, p.dir}); err != nil {
			return err
		}
		n.lookups++
		a = n.stat()
		return nil
	})
	return a, err
}

// Remove unlinks a file or a link or, if isDir, removes an empty directory.
// Whoever still knows the node can go on using it.
func (o *Overlay) Remove(dir view.ID, name string, isDir bool) error {
	return o.editOrFree(true, func() error {
		_, n, err := o.find(dir, name)
		defer o.release(n)
		if err != nil {
			return err
		}
		if n == nil {
			return syscall.ENOENT
		}
		if err := o.removable(n, isDir); err != nil {
			return err
		}
		visited, err := o.loadOtherName(n)
		defer o.releaseAll(visited)
		if err != nil {
			return err
		}
		err = o.perform(nil, leaving(n, now()))
		n.isRemovedDir = isDir && err == nil
		return err
	})
}

func (o *Overlay) removable(n *node, asDir bool) error {
	switch {
	case asDir && !n.isDir():
		return syscall.ENOTDIR
	case !asDir && n.isDir():
		return syscall.EISDIR
	case asDir:
		if err := o.requireEmpty(n); err != nil {
			return err
		}
	}
	return o.allow(view.Remove, n, n.at)
}

// rewritable checks a change to the bytes of n that reaches size bytes past off.
func (o *Overlay) rewritable(n *node, off, size int64) error {
	if err := requireFile(n, off); err != nil {
		return err
	}
	if n.damage != nil && (off > 0 || size > 0) {
		return n.damage
	}
	if off > o.table.MaxFileSize()-size {
		return syscall.EFBIG
	}
	if o.dirty(n.rewritten) {
		// The table has agreed to this already.
		return nil
	}
	return o.allow(view.Rewrite, n, n.at)
}

// WriteAt writes all of p, or nothing.
func (o *Overlay) WriteAt(id view.ID, p []byte, off int64) error {
	if len(p) > maxWrite {
		return syscall.EINVAL
	}
	return o.editNode(id, func(n *node) error {
		if err := o.rewritable(n, off, int64(len(p))); err != nil || len(p) == 0 {
			return err
		}
		return o.perform(p, step{record{op: opWrite, offset: off, time: now()}, n, nil})
	})
}

// Change lists the attributes to set. Nil leaves one as it is.
type Change struct {
	Mode, UID, GID *uint32
	Size           *int64 // also sets the modification time to now, unless given
	Mtime          *time.Time
	// DropPrivileges clears the set-user-ID bit, and the set-group-ID bit of a
	// file that its group may execute.
	DropPrivileges bool
}

func set[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}

// SetAttr changes attributes, all or none.
func (o *Overlay) SetAttr(id view.ID, c Change) (a Attr, err error) {
	empties := c.Size != nil && *c.Size == 0
	err = o.editOrFree(empties, o.on(id, func(n *node) (err error) {
		r := attrRecord(n)
		if c.DropPrivileges {
			r.mode &^= syscall.S_ISUID
			if r.mode&0o010 != 0 {
				r.mode &^= syscall.S_ISGID
			}
		}
		set(&r.mode, c.Mode)
		set(&r.uid, c.UID)
		set(&r.gid, c.GID)
		set(&r.time, c.Mtime)
		r.mode, r.time = n.kind()|r.mode&permissions, storable(r.time)
		if r.mode != n.attr.Mode || r.uid != n.attr.UID || r.gid != n.attr.GID || c.Size == nil && c.Mtime != nil {
			if err := o.allow(view.SetAttr, n, n.at); err != nil {
				return err
			}
		} else if c.Size == nil {
			// There is nothing to store, and so no reason for a commit.
			a = n.stat()
			return nil
		}
		if c.Size != nil {
			if err := o.rewritable(n, *c.Size, 0); err != nil {
				return err
			}
			r.offset = *c.Size
			if c.Mtime == nil {
				r.time = now()
			}
		}
		steps := []step{{r, n, nil}}
		if empties {
			steps, err = o.emptying(n, r)
		}
		if err == nil {
			err = o.perform(nil, steps...)
		}
		a = n.stat()
		return err
	}))
	return a, err
}

// XattrMode says whether an extended attribute must exist beforehand.
type XattrMode uint8

// The ways to change an extended attribute.
const (
	XattrSet XattrMode = iota
	XattrCreate
	XattrReplace
	XattrRemove
)

// SetXattr sets or removes an extended attribute.
func (o *Overlay) SetXattr(id view.ID, name string, value []byte, mode XattrMode) error {
	switch {
	case name == "" || len(name) > view.MaxName:
		return syscall.ERANGE
	case len(value) > maxXattrValue:
		return syscall.E2BIG
	}
	return o.editNode(id, func(n *node) error {
		xattrs, err := o.xattrsOf(n)
		if err != nil {
			return err
		}
		present := indexOf(xattrs, name) >= 0
		switch {
		case present && mode == XattrCreate:
			return syscall.EEXIST
		case !present && (mode == XattrReplace || mode == XattrRemove):
			return syscall.ENODATA
		}
		xattrs = slices.DeleteFunc(slices.Clone(xattrs), func(x view.Xattr) bool { return x.Name == name })
		if mode != XattrRemove {
			xattrs = append(xattrs, view.Xattr{Name: name, Value: value})
			if !xattrsFit(xattrs) {
				return syscall.ENOSPC
			}
		}
		proposal := view.Proposal{Action: view.SetXattr, Xattr: name, Value: string(value), Removes: mode == XattrRemove}
		if err := o.propose(proposal, n, n.at); err != nil {
			return err
		}
		slices.SortFunc(xattrs, func(a, b view.Xattr) int { return strings.Compare(a.Name, b.Name) })
		return o.perform(nil, step{record{op: opXattrs, value: encodeXattrs(xattrs)}, n, nil})
	})
}

func xattrsFit(xattrs []view.Xattr) bool {
	var names, values int
	for _, x := range xattrs {
		names, values = names+len(x.Name)+1, values+len(x.Value)
	}
	return names <= maxXattrNames && names+values <= maxXattrs
}
