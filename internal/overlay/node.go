package overlay

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/parquetfs/parquetfs/internal/view"
)

// version is a Table that stays open for as long as something reads it.
type version struct {
	shared
	view.Table
}

func newVersion(t view.Table) *version {
	v := &version{Table: t}
	v.closer = t
	return v
}

// place is a name in a directory. The zero place is nowhere.
type place struct {
	dir  *node
	name string
}

// node is an entry that the caller knows or that has been edited, or a
// directory above one. All other entries are only in the table.
type node struct {
	id      view.ID
	attr    view.Attr
	ctime   time.Time
	lookups uint64
	damage  error // why attr is only a placeholder

	at     place // where it is now
	home   place // where it is in the table
	frozen place // where it is in the version that is being committed

	left     place // where it was when it was last detached
	lastMove *move // while it is detached
	// restoredAt counts the steps that had been applied when its edits were last given up.
	restoredAt uint64
	// isRemovedDir is set if a caller has seen it removed.
	isRemovedDir bool
	// isPlaceholder is set if the journal names it and the table lacks it: see merge.go.
	isPlaceholder bool

	// stored is what the table has of it, once its edits are about to be given up.
	stored *found

	row view.ID // its ID in the table; 0 until locate has looked for it
	// A node that is gone from the tree, but still in use, outlives the table and
	// the segments that its bytes are in. orphanedIn is an orphan that has a copy of them, or
	// failing that the whole version.
	orphanedIn *version
	holds      []*shared

	children map[string]*node // those in memory
	vacated  map[string]*node // the entries of the table that have left, by their names there

	of      *node              // of an alias: the file that it is a further name of
	aliases map[*node]struct{} // those in memory

	// The last generations of the journal in which the node had a number, and in
	// which anything, anything but its names, its bytes and its extended attributes
	// changed.
	bound, changed, altered, rewritten, annotated uint64

	kept, frozenKept int64 // how much of the bytes at home, and at frozen, show
	// The most data, as opposed to holes, that there is in those bytes.
	keptData, frozenData int64
	punched              holes
	staged               extents
	wasRead              bool
	target               string // of a link made here
	xattrs               []view.Xattr
}

func (n *node) kind() uint32  { return n.attr.Mode & syscall.S_IFMT }
func (n *node) isDir() bool   { return n.kind() == syscall.S_IFDIR }
func (n *node) linked() bool  { return n.at.dir != nil || n.id == view.Root }
func (n *node) inTable() bool { return n.home.dir != nil || n.id == view.Root || n.orphanedIn != nil }

func (n *node) depth() (depth int) {
	for ; n.at.dir != nil; n = n.at.dir {
		depth++
	}
	return depth
}

// under reports whether n is top or lies below it.
func (n *node) under(top *node) bool {
	for n != nil && n != top {
		n = n.at.dir
	}
	return n != nil
}

func (p place) path() string {
	if p.dir == nil {
		return "."
	}
	var parts []string
	for ; p.dir != nil; p = p.dir.at {
		parts = append(parts, p.name)
	}
	slices.Reverse(parts)
	return strings.Join(parts, "/")
}

func (p place) fill(n *node) {
	if p.dir.children == nil {
		p.dir.children = map[string]*node{}
	}
	p.dir.children[p.name], n.at = n, p
}

// vacate notes that n is not at home.
func (n *node) vacate() {
	if n.home.dir.vacated == nil {
		n.home.dir.vacated = map[string]*node{}
	}
	n.home.dir.vacated[n.home.name] = n
}

func (o *Overlay) node(id view.ID) (*node, error) {
	if n := o.nodes[id]; n != nil {
		return n, nil
	}
	return nil, syscall.ESTALE
}

// directory returns a directory that is still in the tree.
func (o *Overlay) directory(id view.ID) (*node, error) {
	n, err := o.node(id)
	switch {
	case err != nil:
		return nil, err
	case !n.isDir():
		return nil, syscall.ENOTDIR
	case !n.linked():
		return nil, syscall.ENOENT
	}
	return n, nil
}

// locate finds a node in its table. The ID is 0 for a node that is in none.
func (o *Overlay) locate(n *node) (*version, view.ID, error) {
	if n.orphanedIn != nil {
		return n.orphanedIn, n.row, nil
	}
	if n.row == 0 && n.home.dir != nil && !n.isPlaceholder {
		_, dir, err := o.locate(n.home.dir)
		if err != nil {
			return nil, 0, err
		}
		a := o.ask(question{table: o.table, topic: aboutChild, row: dir, name: n.home.name})
		if a.err != nil {
			return nil, 0, fmt.Errorf("finding an entry in the version last committed: %w", a.err)
		}
		n.row = a.entries[0].row
	}
	return o.table, n.row, nil
}

// child returns the node at a place, or nil if there is none. The caller
// releases it.
func (o *Overlay) child(p place) (*node, error) {
	if n := p.dir.children[p.name]; n != nil {
		return n, nil
	}
	if _, left := p.dir.vacated[p.name]; left || !p.dir.inTable() || p.dir.isPlaceholder {
		return nil, nil
	}
	table, dir, err := o.locate(p.dir)
	if err != nil {
		return nil, err
	}
	a := o.ask(question{table: table, topic: aboutChild, row: dir, name: p.name})
	if a.err == syscall.ENOENT { //nolint:errorlint // a wrapped errno is a fault
		return nil, nil
	}
	if a.err != nil {
		return nil, a.err
	}
	return o.load(p, a.entries[0])
}

// load makes a node of an entry of the table that is at home.
func (o *Overlay) load(p place, f found) (*node, error) {
	if f.err != nil && !f.isDamagedFile {
		return nil, f.err
	}
	attr := f.attr
	if file := o.byLink[attr.Link]; file != nil && file.linked() && f.err == nil {
		alias := o.newAlias(file, p)
		alias.home, alias.frozen, alias.row = p, p, f.row
		return alias, nil
	}
	o.lastID++
	attr.Ino = o.freeInode(attr.Ino)
	if f.isDamagedFile {
		attr = placeholder()
		attr.Ino = freshInodes + uint64(o.lastID)
	}
	n := &node{
		id: o.lastID, attr: attr, ctime: attr.Mtime, damage: f.err,
		home: p, frozen: p, row: f.row, kept: attr.Size, frozenKept: attr.Size,
		keptData: attr.Size - attr.Holes, frozenData: attr.Size - attr.Holes,
	}
	o.remember(n)
	if p.dir != nil {
		p.fill(n)
	}
	return n, nil
}

// unloaded lists the entries of a directory that are only in the table.
func (o *Overlay) unloaded(dir *node, q question) (entries []found, err error) {
	q.table, q.row, err = o.locate(dir)
	if err != nil || q.row == 0 {
		return nil, err
	}
	a := o.ask(q)
	for _, f := range a.entries {
		if _, left := dir.vacated[f.name]; !left && dir.children[f.name] == nil {
			entries = append(entries, f)
		}
	}
	return entries, unlessComplete(a.err)
}

// loadBelow brings everything below n into memory.
func (o *Overlay) loadBelow(n *node) error {
	if !n.isDir() {
		return nil
	}
	entries, err := o.unloaded(n, question{topic: aboutEntries})
	if isFailure(err) {
		return err
	}
	for _, f := range entries {
		if _, err := o.load(place{n, f.name}, f); err != nil {
			return err
		}
	}
	for _, child := range n.children {
		if err := o.loadBelow(child); isFailure(err) {
			return err
		}
	}
	return o.unanswered()
}

// requireEmpty gives ENOTEMPTY for a directory with entries.
func (o *Overlay) requireEmpty(dir *node) error {
	if len(dir.children) > 0 {
		return syscall.ENOTEMPTY
	}
	entries, err := o.unloaded(dir, question{topic: aboutNames, limit: len(dir.vacated) + 1})
	if len(entries) > 0 {
		return syscall.ENOTEMPTY
	}
	return err
}

// keep replaces what n holds open.
func (n *node) keep(resources []*shared) {
	for _, r := range resources {
		r.hold()
	}
	for _, r := range n.holds {
		r.drop()
	}
	n.holds = resources
}

// holdOpen lets a node that is gone from the tree outlive what it reads from.
func (n *node) holdOpen() {
	var resources []*shared
	if n.orphanedIn != nil {
		resources = append(resources, &n.orphanedIn.shared)
	}
	for e := range n.staged.all() {
		if !slices.Contains(resources, &e.segment.shared) {
			resources = append(resources, &e.segment.shared)
		}
	}
	n.keep(resources)
}

// dirty reports whether a generation's edits are yet to be committed.
func (o *Overlay) dirty(generation uint64) bool { return generation >= o.base.First }
