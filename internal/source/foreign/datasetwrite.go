package foreign

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"path"
	"slices"
	"syscall"

	"github.com/parquetfs/parquetfs/filevalue"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/view"
)

const (
	// maxUnstored bounds the bytes that only pins hold, which are in memory.
	maxUnstored = 256 << 20
	mostRemarks = 50
)

// Write implements view.Editor.
func (d *dataset) Write(ctx context.Context, edits view.Edits, create view.Create) (written view.Written, err error) {
	r, err := d.revise(ctx, edits)
	if err != nil {
		return written, err
	}
	next, err := r.successorPins()
	if err == nil {
		written.State, err = next.encode()
	}
	if err != nil {
		return written, err
	}
	sizes := map[*shardEditor]int64{}
	for _, e := range d.editors() {
		if len(r.edited[e])+len(r.arrivals[e]) == 0 && r.classes[e] == nil {
			continue
		}
		if sizes[e], err = r.writeShard(e, create, &written.Cost); err != nil {
			return written, err
		}
	}
	if err := r.writeCard(sizes, create); err != nil {
		return written, err
	}
	r.noteTemporary()
	for _, remark := range r.remarks[:min(len(r.remarks), mostRemarks)] {
		d.env.Notify(remark)
	}
	if more := len(r.remarks) - mostRemarks; more > 0 {
		d.env.Notify(fmt.Sprintf("%s: notices about other files, which are left out: %d", d.name, more))
	}
	return written, nil
}

func (d *dataset) editors() (all []*shardEditor) {
	for _, p := range d.parts {
		for _, s := range p.shards {
			all = append(all, p.editors[s])
		}
	}
	return all
}

// dropped lists, in order, the rows that leave a shard.
func (r *revision) dropped(e *shardEditor) []int64 {
	return slices.DeleteFunc(slices.Clone(r.edited[e]), func(row int64) bool { return !r.rows[rowKey{e, row}].leavesShard() })
}

// writeShard returns the new file's length.
func (r *revision) writeShard(e *shardEditor, create view.Create, cost *view.Cost) (int64, error) {
	// The old version must stay readable once this file has lost its name.
	if err := store.KeepReadable(e.file.Object); err != nil {
		return 0, err
	}
	out, err := create()
	if err != nil {
		return 0, err
	}
	w, err := e.newWriter(out)
	if err != nil {
		return 0, err
	}
	defer w.Abort()
	if e.file.HasDigests() {
		e.options.StoreIn(w.Writer)
	}
	if err := r.writeClasses(e, w.Writer); err != nil {
		return 0, fmt.Errorf("%s: a class cannot be added: %w; move the files out of its folder", e.file.Name(), err)
	}
	c := &commit{plan: &plan{editable: e.editable, dropped: r.dropped(e)}, writer: w}
	err = c.writeOldRows(r.ctx, slices.Clone(r.edited[e]), func(_ context.Context, row int64) (rowChange, error) {
		return r.rows[rowKey{e, row}].rowChange, nil
	})
	if err == nil {
		err = r.writeArrivals(e, c)
	}
	if err == nil {
		err = w.Close()
	}
	if err != nil {
		return 0, err
	}
	cost.Add(view.Cost{Compressed: w.Stats().Compressed, Copied: w.Stats().Copied})
	return w.Stats().Size, out.Finish(e.stored)
}

func (r *revision) writeArrivals(e *shardEditor, c *commit) error {
	splitter := e.options.RowGroups()
	copiers := map[*shardEditor]*commit{e: c}
	for _, row := range r.arrivals[e] {
		if err := c.startRow(r.ctx); err != nil {
			return err
		}
		if copiers[row.from] == nil {
			// Its external files go beside the shard that it comes to.
			from := *row.from.editable
			from.stored = e.stored
			copiers[row.from] = &commit{plan: &plan{editable: &from}, writer: row.from.copier(c.Writer, c.values)}
		}
		var placed filevalue.Placed
		var size int64
		var err error
		if row.isNew {
			placed, err = copiers[row.from].writeNewRow(row.files[0].placed.payload, row.rowChange, row.value)
			size = row.value.put.Attr.Size
		} else if err = copiers[row.from].copyRows(row.row, 1, row.rowChange); row.files != nil {
			_, g, at := r.nodes[row.files[0].old].slotOf()
			size, _ = g.size(at) // this and the sum only decide where row groups end
			placed.Sum = sha256.Sum256([]byte(row.files[0].home))
		}
		if err == nil && splitter.Add(size, placed.Sum) {
			splitter.Reset()
			err = c.EndRowGroup()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// pinner makes the pins of the successor.
type pinner struct {
	*revision
	next    *pins
	dropped map[*shardEditor][]int64
	// arrived has the new number of each row that comes to a shard.
	arrived map[*rowEdit]int64
	// renumbered has the shards after one whose count of rows changes.
	renumbered map[*shardEditor]bool
	unstored   int64
}

// successorPins covers every entry that its row might not give the same path,
// bytes and attributes in the successor.
func (r *revision) successorPins() (*pins, error) {
	p := &pinner{
		revision: r, next: &pins{Times: r.pins.Times, Raw: map[string]bool{}},
		dropped: map[*shardEditor][]int64{}, arrived: map[*rowEdit]int64{}, renumbered: map[*shardEditor]bool{},
	}
	shifts := map[*part]bool{}
	for _, e := range r.editors() {
		p.dropped[e], p.renumbered[e] = r.dropped(e), shifts[e.part]
		shifts[e.part] = shifts[e.part] || len(p.dropped[e]) != len(r.arrivals[e])
		for i, row := range r.arrivals[e] {
			p.arrived[row] = e.file.Rows() - int64(len(p.dropped[e])) + int64(i)
		}
		if e.dialect == filevalue.Raw {
			p.next.Raw[e.stored] = true
		}
	}
	for i := range uint32(len(r.nodes)) {
		_, isTouched := r.touched[i]
		switch n := &r.nodes[i]; {
		case n.role == folderRole && n.pin != nil && !isTouched:
			p.next.Folders = append(p.next.Folders, *n.pin)
		case n.role == fileRole && r.fileEditOf[i] == nil:
			if err := p.pinUntouched(i); err != nil {
				return nil, err
			}
		}
	}
	for _, put := range r.folders {
		p.next.Folders = append(p.next.Folders, pin{Path: put.Path, Attributes: attributesOf(put.Attr)})
	}
	for _, f := range r.fileEdits {
		if err := p.pinFile(f, true); err != nil {
			return nil, err
		}
	}
	for _, it := range r.loose {
		kept, err := p.pinItem(it, true)
		if err != nil {
			return nil, err
		}
		p.next.Loose = append(p.next.Loose, kept)
	}
	return p.next, nil
}

func (p *pinner) pinUntouched(i uint32) error {
	n := &p.nodes[i]
	e, g, at := n.slotOf()
	row := g.rowOf(at)
	shift, _ := slices.BinarySearch(p.dropped[e], row)
	isRenumbered := n.part.entries[n.entry].flags&numbered != 0 && (shift > 0 || p.renumbered[e])
	rowChanges := p.rows[rowKey{e, row}] != nil
	if n.pin == nil && !n.unsteady && !isRenumbered && !rowChanges {
		return nil
	}
	if isRenumbered {
		p.env.NotifyOnce("renumbered", p.name+": names made from row numbers hold until unmount; the next mount will number them differently")
	}
	f := &fileEdit{old: i, item: p.itemOf(i), home: n.home(), sidecars: map[int]*item{}, row: p.rows[rowKey{e, row}]}
	f.item.isUnstored = n.hasOwnContent()
	for _, child := range n.children {
		s, it := &p.nodes[child], p.itemOf(child)
		if it.isUnstored = s.hasOwnContent(); it.isUnstored {
			it.valid = s.pin.Valid
		}
		f.sidecars[s.number] = it
	}
	return p.pinFile(f, rowChanges)
}

func (p *pinner) pinFile(f *fileEdit, rowChanges bool) error {
	if f.item == nil {
		return nil
	}
	kept, err := p.pinItem(f.item, f.item.isUnstored)
	if err != nil {
		return err
	}
	if f.home != kept.Path {
		kept.Home = f.home
	}
	e := f.placed.to
	if n := &p.nodes[f.old]; f.old == 0 {
		kept.Cell.Payload, kept.Added = f.placed.payload.number, true
	} else {
		var g *group
		var at int
		e, g, at = n.slotOf()
		kept.Cell, kept.Hidden, kept.Added = g.cellOf(at), n.hidden, n.isAdded()
		shift, _ := slices.BinarySearch(p.dropped[e], kept.Cell.Row)
		kept.Cell.Row -= int64(shift)
	}
	if kept.Shard = e.stored; f.row != nil && (f.row.isNew || f.row.to != e) {
		kept.Shard, kept.Cell.Row = f.row.to.stored, p.arrived[f.row]
	}
	for number, s := range p.sidecars {
		it := f.sidecars[number]
		if it == nil {
			continue
		}
		// JSON has the path in it, and text goes on showing what it did.
		own, err := p.pinItem(it, it.isUnstored || s.Column == "" || rowChanges && e.filesOf(number) == nil)
		if err != nil {
			return err
		}
		own.Number, own.Stray, own.Valid = number, it.isStray, it.valid
		kept.Sidecars = append(kept.Sidecars, own)
	}
	p.next.Files = append(p.next.Files, kept)
	return nil
}

func (p *pinner) pinItem(it *item, withContent bool) (kept pin, err error) {
	var attr view.Attr
	if it.put != nil {
		attr = it.put.Attr
	} else if attr, err = p.attributes(&p.nodes[it.from]); err != nil {
		return kept, err
	}
	if kept = (pin{Path: it.path, Attributes: attributesOf(attr), HasContent: withContent}); !withContent {
		return kept, nil
	}
	value, err := p.contentOf(it)
	if err != nil {
		return kept, err
	}
	if p.unstored += value.put.Attr.Size; p.unstored > maxUnstored {
		return kept, fmt.Errorf("sidecars that were edited, and files that belong to no row, are over the limit of %d MiB; "+
			"remove the editors' files and the sidecars of removed files", maxUnstored>>20)
	}
	kept.Content, err = io.ReadAll(io.NewSectionReader(value.content, 0, value.put.Attr.Size))
	return kept, err
}

// noteTemporary gives the notice for directories and attributes that no row holds.
func (r *revision) noteTemporary() {
	filled, isTemporary := map[string]bool{}, false
	for _, f := range r.fileEdits {
		if f.item == nil || f.item.put == nil {
			continue
		}
		for at := path.Dir(f.item.path); at != "." && !filled[at]; at = path.Dir(at) {
			filled[at] = true
		}
		usual := view.Attr{Mode: syscall.S_IFREG | 0o644, UID: r.env.UID, GID: r.env.GID}
		onlyTouched := f.item.put.Content == nil && f.item.path == r.nodes[f.old].path && f.item.put.Xattrs == nil
		isTemporary = isTemporary || onlyTouched || !sameModeAndOwner(usual, f.item.put.Attr)
	}
	for _, put := range r.folders {
		isTemporary = isTemporary || put.From == 0 && !filled[put.Path]
	}
	if isTemporary {
		r.env.NotifyOnce("temporary", r.name+": empty directories, modes, owners and times last only until unmount")
	}
}
