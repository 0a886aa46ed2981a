package edit

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"syscall"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/view"
)

// maxLoose bounds the bytes of the files that no row holds, which are kept in memory.
const maxLoose = 256 << 20

// pinner works out the state under which the next version shows the tree as it is now.
type pinner struct {
	*resolution
	pinned map[string]pin
	gone   map[string]bool
	tables map[string]*tableState
	// touched follows tables.
	touched map[string]*roaring64.Bitmap
	// numbers has the new number of each row that comes to a table.
	numbers map[*row]int64
	loose   int64
}

func (r *resolution) successor(p *plan) (*state, error) {
	n := &pinner{
		resolution: r, pinned: make(map[string]pin, len(r.pins.all)), gone: maps.Clone(r.pins.gone),
		tables: map[string]*tableState{}, touched: map[string]*roaring64.Bitmap{}, numbers: map[*row]int64{},
	}
	n.followShards(p)
	for _, step := range []func() error{n.touchRows, n.keepPins, n.pinFiles, n.pinFolders} {
		if err := cmp.Or(r.ctx.Err(), step()); err != nil {
			return nil, err
		}
	}
	n.noteTemporary()
	next := &state{Pins: slices.Collect(maps.Values(n.pinned)), Gone: slices.Sorted(maps.Keys(n.gone))}
	for _, dir := range slices.Sorted(maps.Keys(n.tables)) {
		var err error
		n.tables[dir].Touched, err = n.touched[dir].ToBytes()
		if err != nil {
			return nil, err
		}
		next.Tables = append(next.Tables, *n.tables[dir])
	}
	return next, nil
}

// followShards numbers the rows of the next version's shards.
func (n *pinner) followShards(p *plan) {
	for _, out := range p.outputs {
		if out.dir == "" {
			continue
		}
		t := n.tableState(out.dir)
		next := shardState{Name: out.name, IsRaw: out.like.dialect == filevalue.Raw}
		if out.old != nil {
			var leaving []int64
			for _, r := range out.edited {
				if r.leavesShard() {
					leaving = append(leaving, r.index)
				}
			}
			next.Numbers, next.Mtime = out.old.numbers.without(leaving), instantOf(out.old.mtime)
		}
		for _, r := range out.arrivals {
			n.numbers[r] = t.NextNumber
			n.touched[out.dir].Add(uint64(t.NextNumber))
			next.Numbers = next.Numbers.add(t.NextNumber, 1)
			t.NextNumber++
		}
		t.Shards = append(t.Shards, next)
		for _, g := range p.groups {
			isRenamed := !slices.Equal(g.old, g.names[:len(g.old)])
			if isRenamed && t.FirstClasses[g.column] == nil && slices.Contains(g.shards, out.old) {
				t.FirstClasses = with(t.FirstClasses, g.column, g.old)
			}
		}
	}
}

func with(m map[string][]string, key string, value []string) map[string][]string {
	more := map[string][]string{key: value}
	maps.Copy(more, m)
	return more
}

// tableState starts the state of a table that has shards in the next version.
func (n *pinner) tableState(dir string) *tableState {
	if n.tables[dir] != nil {
		return n.tables[dir]
	}
	next, touched := tableState{Path: dir, IsNew: true}, roaring64.New()
	if t := n.tableAt[dir]; t != nil {
		next, touched = *t.tableState, t.touched.Clone()
		next.Shards, next.Reserved, next.IsReplaced = nil, slices.Clip(next.Reserved), false
		if t.names != nil {
			next.Renamed = t.names.Renamed()
		}
	}
	n.tables[dir], n.touched[dir] = &next, touched
	return &next
}

// touchRows takes each row that the edits concern out of its table's names. All its
// files are pinned instead.
func (n *pinner) touchRows() error {
	rows := map[rowID]bool{}
	for _, r := range n.rows {
		if !r.isNew {
			rows[rowID{r.shard.table.Path, r.number}] = true
		}
	}
	for _, f := range n.files {
		if f.old != nil && f.old.HasRow && (f.put != nil || f.path == "") {
			rows[f.old.Address.rowID()] = true
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(rows), rowID.compare) {
		if err := cmp.Or(n.ctx.Err(), n.touchRow(n.tableAt[id.table], id.number)); err != nil {
			return err
		}
	}
	return nil
}

func (a rowID) compare(b rowID) int {
	return cmp.Or(cmp.Compare(a.table, b.table), cmp.Compare(a.number, b.number))
}

func (n *pinner) touchRow(t *table, number int64) error {
	shown, err := n.shownEntriesOf(n.ctx, t, number)
	if err != nil {
		return err
	}
	for _, e := range shown {
		if e.Kind != folderKind {
			n.include(e)
		}
	}
	next := n.tables[t.Path]
	if t.isTouched(number) || next == nil {
		return nil
	}
	n.touched[t.Path].Add(uint64(number))
	entries, err := n.entriesOf(t, number)
	for _, e := range entries {
		if e.Kind != folderKind {
			next.Reserved = append(next.Reserved, below(e.Path, t.Path))
		}
	}
	return err
}

// keepPins carries over those that the edits do not concern.
func (n *pinner) keepPins() error {
	isEdited := map[view.ID]bool{}
	for _, id := range n.edits.Removed {
		isEdited[id] = true
	}
	for _, put := range n.edits.Put {
		isEdited[put.From] = true
	}
	for i, p := range n.pins.all {
		if !isEdited[pinID(i)] && n.fileOf[pinID(i)] == nil {
			n.pinned[p.Path] = p
		}
	}
	vacated, err := n.vacatedFolders()
	maps.Copy(n.gone, vacated)
	return err
}

// addressOf says where a file of a row is in the next version.
func (n *pinner) addressOf(r *row, at slot) address {
	a := address{Table: r.to.dir, Row: r.number, Column: at.column.Node.Path(), Nth: at.nth}
	if number, arrives := n.numbers[r]; arrives {
		a.Row = number
	}
	return a
}

func (n *pinner) pinFiles() error {
	for i := 0; i < len(n.files); i++ { // finding a sidecar's file may add one
		f := n.files[i]
		if f.path == "" {
			continue
		}
		p, err := n.pinFile(f)
		if err != nil {
			return err
		}
		n.pinned[f.path] = p
	}
	return nil
}

// pinOf describes an entry as it shows.
func (v *Version) pinOf(ctx context.Context, e *entry) (pin, error) {
	p := e.pin
	attr, err := v.Stat(ctx, e.id)
	if err != nil {
		return p, err
	}
	p.Attr = attributesOf(attr)
	if p.fileType() == syscall.S_IFLNK {
		p.Target, err = v.Readlink(ctx, e.id)
	}
	if err != nil {
		return p, err
	}
	p.Xattrs, err = v.Xattrs(ctx, e.id)
	return p, err
}

func pinOfPut(put *view.Put) pin {
	return pin{Path: put.Path, Attr: attributesOf(put.Attr), Target: put.Target, Xattrs: ordinaryXattrs(put)}
}

func (n *pinner) pinFile(f *file) (p pin, err error) {
	if f.put != nil {
		p = pinOfPut(f.put)
	} else {
		p, err = n.pinOf(n.ctx, f.old)
	}
	if err != nil {
		return p, err
	}
	// A name stays made up for as long as it keeps its stem.
	if was := f.role.entry; was != nil && naming.Stem(path.Base(was.Path)) == naming.Stem(path.Base(f.path)) {
		p.IsMadeUp, p.IsDisplaced = was.IsMadeUp, was.IsDisplaced
	}
	if f.hasRow() {
		return n.pinRowFile(f, p)
	}
	return n.pinOther(f, p)
}

// placeOf returns the next address of a row's file.
func (n *pinner) placeOf(f *file) (address, *row) {
	if f.row != nil {
		return n.addressOf(f.row, f.slot), f.row
	}
	a := f.role.entry.Address
	at, _ := n.locate(a) // it shows, so it has a row
	if r := n.rowAt[storedRow{at.shard, at.row}]; r != nil {
		return n.addressOf(r, at.slot), r
	}
	return a, nil
}

func (n *pinner) pinRowFile(f *file, p pin) (pin, error) {
	p.Kind, p.HasRow = fileKind, true
	p.Address, _ = n.placeOf(f)
	was := f.role.entry
	isAdded := !f.role.is(fileKind) || was.IsNew
	p.IsNew = isAdded && !n.isGiven[f] && p.fileType() == syscall.S_IFREG
	for _, at := range f.role.paths {
		if isBackupName(f.path, at) {
			p.Former = at
		}
	}
	if f.old != nil && f.old.Kind == fileKind && f.old.HasContent && !f.isWritten() {
		p.HasContent, p.Content = true, f.old.Content
	}
	return p, nil
}

// pinOther pins a sidecar, or a file that no row holds.
func (n *pinner) pinOther(f *file, p pin) (pin, error) {
	owner, err := n.sidecarOwner(f)
	if err != nil {
		return p, err
	}
	p.Kind, p.HasRow, p.HasContent, p.Content = looseKind, false, false, nil
	if owner != nil {
		var r *row
		p.Kind, p.HasRow, p.Sidecar = sidecarKind, true, f.sidecar
		p.Address, r = n.placeOf(owner)
		if n.showsItsColumn(f, r) {
			return p, nil
		}
	}
	bytes, err := n.contentOf(f)
	if err != nil {
		return p, err
	}
	if owner == nil {
		n.loose += bytes.size
	}
	if n.loose > maxLoose {
		return p, fmt.Errorf("the files that belong to no row are over the limit of %d MiB; "+
			"remove the sidecars of the files that you removed, and any that editors have left", maxLoose>>20)
	}
	p.HasContent = true
	p.Content, err = io.ReadAll(bytes.reader())
	return p, err
}

// sidecarOwner returns the file whose sidecar another is after the commit, or nil.
func (n *pinner) sidecarOwner(f *file) (*file, error) {
	if f.kind == sidecarKind {
		return f.owner, nil
	}
	owner, err := n.fileOfSidecar(f.role)
	if owner == nil || f.role.own != f || f.isWritten() || n.sidecarsOf[owner][f.old.Sidecar] != nil {
		return nil, err
	}
	f.sidecar = f.old.Sidecar
	return owner, nil
}

// showsItsColumn reports whether reading a sidecar from its row gives what it holds now.
// JSON has its file's old path, and text may have a newline that the column loses.
func (n *pinner) showsItsColumn(f *file, r *row) bool {
	if r != nil && r.shard.sidecarColumn(f.sidecar) != nil {
		return f.isWritten() || !f.old.HasContent || f.kind == sidecarKind
	}
	isOwn := f.old != nil && f.kind != sidecarKind && !f.old.HasContent
	return isOwn && !n.isJSON(f.sidecar) && (r == nil || len(r.cells)+len(r.leaves) == 0 && len(n.labels) == 0)
}

// pinFolders pins those that have changed, and every one above a pin or a removed entry.
func (n *pinner) pinFolders() error {
	for _, f := range n.folders {
		p := pinOfPut(f.put)
		if f.row != nil {
			p.HasRow, p.Address = true, n.addressOf(f.row, f.slot)
		}
		n.pinned[p.Path] = p
		delete(n.gone, p.Path)
	}
	needed := slices.Collect(maps.Keys(n.pinned))
	for _, f := range n.files {
		if f.old != nil {
			needed = append(needed, f.old.Path)
		}
	}
	for _, at := range needed {
		if err := n.pinAbove(at); err != nil {
			return err
		}
	}
	return nil
}

func (n *pinner) pinAbove(at string) error {
	for dir := path.Dir(at); ; dir = path.Dir(dir) {
		if _, isPinned := n.pinned[dir]; isPinned {
			return nil
		}
		if n.gone[dir] {
			continue
		}
		id, err := view.Resolve(n.ctx, n.Version, dir)
		if err != nil {
			return err
		}
		e, err := n.entry(id)
		if err != nil {
			return err
		}
		n.pinned[dir], err = n.pinOf(n.ctx, e)
		if err != nil {
			return err
		}
	}
}

// noteTemporary says what the tree shows and the next mount will not.
func (n *pinner) noteTemporary() {
	isFilled := map[string]bool{}
	var isTemporary bool
	for _, f := range n.files {
		for dir := path.Dir(f.path); f.path != "" && dir != "." && !isFilled[dir]; dir = path.Dir(dir) {
			isFilled[dir] = true
		}
		if f.put == nil || f.kind != fileKind {
			continue
		}
		usual := view.Attr{Mode: syscall.S_IFREG | 0o644, UID: n.env.UID, GID: n.env.GID}
		isOnlyTouched := !f.isWritten() && f.path == f.old.Path && f.put.Xattrs == nil
		if isOnlyTouched {
			attr, _ := n.Stat(n.ctx, f.old.id) // if it is lost, it differs
			isOnlyTouched = !attr.Mtime.Equal(f.put.Attr.Mtime)
		}
		losesMode := f.slot.column.Mode == nil && !hasModeAndOwner(usual, f.put.Attr)
		isTemporary = isTemporary || losesMode || isOnlyTouched && f.slot.column.Mtime == nil
		if f.slot.column.TreePath == nil && f.hasMoved && naming.Safe(f.path) != f.path {
			n.env.NotifyOnce("unsafe name", n.source.Name+": a new name, such as one with a backslash, is stored as it is, but the next mount will show it changed")
		}
	}
	for _, f := range n.folders {
		isTemporary = isTemporary || f.old == nil && f.row == nil && !isFilled[f.put.Path]
	}
	if isTemporary {
		n.env.NotifyOnce("temporary", n.source.Name+": empty directories, and modes, owners and times that it has no column for, last only until unmount")
	}
	isRenumbering := func(f *file) bool {
		return f.role.is(fileKind) && f.role.entry.IsMadeUp && f.row != nil && f.row.isMoved()
	}
	isGone := func(r *role) bool { return r.is(fileKind) && r.entry.IsMadeUp && r.holder == nil }
	if slices.ContainsFunc(n.files, isRenumbering) || slices.ContainsFunc(n.roles, isGone) {
		n.env.NotifyOnce("renumbered", n.source.Name+": names made from row numbers hold only while a mount lasts; whatever opens the table next will number them differently")
	}
}
