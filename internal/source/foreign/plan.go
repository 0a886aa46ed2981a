package foreign

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"syscall"

	"github.com/parquetfs/parquetfs/filevalue"
	"github.com/parquetfs/parquetfs/internal/view"
)

// plan is a set of edits in terms of rows.
type plan struct {
	*editable
	// outcomes holds what becomes of each entry that does not stay as it is.
	outcomes map[uint32]outcome
	// edited lists those entries by row, and dropped the rows that go, in order.
	edited  map[int64][]uint32
	dropped []int64
	added   []outcome
	// rowless holds the directories that are put but get no row.
	rowless []*view.Put
	// dropsText is set once the text payloads become binary, and so are sniffed differently.
	dropsText bool
}

// outcome is an entry as it is to be stored. put is nil if it is removed.
type outcome struct {
	put     *view.Put
	content io.ReaderAt // nil if the bytes stay
}

func (e *editable) plan(ctx context.Context, edits view.Edits) (*plan, error) {
	p := &plan{editable: e, outcomes: map[uint32]outcome{}, edited: map[int64][]uint32{}}
	vacant := map[string]uint32{}
	for _, id := range edits.Removed {
		removed, err := e.entryOf(id)
		if err != nil {
			return nil, fmt.Errorf("%s: the edits remove an entry that it does not have: %w", e.name, err)
		}
		if p.outcomes[indexOf(id)] = (outcome{}); removed.kind == regular {
			vacant[e.path(indexOf(id))] = indexOf(id)
		}
	}
	for i := range edits.Put {
		if err := p.place(ctx, &edits.Put[i], vacant); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(p.added, func(a, b outcome) int { return cmp.Compare(a.put.Path, b.put.Path) })
	for _, i := range slices.Sorted(maps.Keys(p.outcomes)) {
		if old := &e.entries[i]; e.groupOf(old) != nil {
			p.edited[e.tableRow(old)] = append(p.edited[e.tableRow(old)], i)
		}
	}
	return p, p.findDropped()
}

// place finds the row for an entry: its own, a vacant one, or a new one.
func (p *plan) place(ctx context.Context, put *view.Put, vacant map[string]uint32) error {
	f, from := outcome{put, put.Content}, indexOf(put.From)
	var own *group
	if put.From != 0 {
		old, err := p.entryOf(put.From)
		if err != nil {
			return fmt.Errorf("%s: the edits change an entry that it does not have: %w", p.name, err)
		}
		own, p.outcomes[from] = p.groupOf(old), outcome{}
	}
	fileType := put.Attr.Mode & syscall.S_IFMT
	if fileType == syscall.S_IFDIR && own == nil {
		return p.placeDirectory(put)
	}
	column, _ := p.locate(put.Path)
	heir, isVacant := vacant[put.Path]
	// An editor's temporary file is new even if a commit has given it a row.
	isNew := own == nil || own.payload != column || isVacant && p.overrideOf[from] != nil && p.overrideOf[from].Added
	if !isNew {
		p.outcomes[from] = f
		return nil
	}
	if fileType == syscall.S_IFREG && f.content == nil {
		f.content = view.Content(ctx, p, put.From, put.Attr.Size)
	}
	switch {
	case fileType == syscall.S_IFREG && isVacant:
		p.outcomes[heir] = f
	case column == nil || p.abilities[column.number].noRow != "":
		return fmt.Errorf("%s: the edits add a file where it can hold none", p.name)
	default:
		p.added = append(p.added, f)
	}
	return nil
}

// placeDirectory gives an implied directory a row only if it has something to
// store, and not merely because a change inside it moved its mtime.
func (p *plan) placeDirectory(put *view.Put) error {
	needsRow := p.storesTree()
	if needsRow && put.From != 0 && len(put.Xattrs) == 0 {
		old, err := p.attributes(indexOf(put.From))
		if err != nil {
			return err
		}
		needsRow = !sameModeAndOwner(old, put.Attr)
	}
	if needsRow {
		p.added = append(p.added, outcome{put: put})
	} else {
		p.rowless = append(p.rowless, put)
	}
	return nil
}

func sameModeAndOwner(a, b view.Attr) bool {
	return a.Mode == b.Mode && a.UID == b.UID && a.GID == b.GID
}

func (p *plan) findDropped() error {
	for _, row := range slices.Sorted(maps.Keys(p.edited)) {
		if slices.ContainsFunc(p.edited[row], func(i uint32) bool { return p.outcomes[i].put != nil }) {
			continue
		}
		count, err := p.valuesIn(row)
		if err != nil {
			return err
		}
		if count <= len(p.edited[row]) || p.entries[p.edited[row][0]].kind != regular {
			p.dropped = append(p.dropped, row)
		}
	}
	return nil
}

// successorOverrides covers every entry that might not ask for the same path in
// the successor, or not have the same attributes.
func (p *plan) successorOverrides() (*overrides, error) {
	next := &overrides{Mtime: instantOf(p.mtime), Raw: p.dialect == filevalue.Raw}
	for i := range uint32(len(p.entries)) {
		if err := p.overrideEntry(next, i); err != nil {
			return nil, err
		}
	}
	firstAdded := p.file.Rows() - int64(len(p.dropped))
	for i, f := range p.added {
		column, _ := p.locate(f.put.Path)
		at := cell{Row: firstAdded + int64(i), Payload: column.number}
		next.Rows = append(next.Rows, override{Cell: at, Path: f.put.Path, Attributes: attributesOf(f.put.Attr), Added: true})
	}
	for _, put := range p.rowless {
		next.Directories = append(next.Directories, override{Path: put.Path, Attributes: attributesOf(put.Attr)})
	}
	return next, nil
}

func (p *plan) overrideEntry(next *overrides, i uint32) error {
	e := &p.entries[i]
	f, changes := p.outcomes[i]
	if changes && f.put == nil {
		return nil
	}
	var kept override
	if old := p.overrideOf[i]; old != nil {
		kept = *old
	}
	g := p.groupOf(e)
	if g == nil {
		if p.overrideOf[i] != nil || slices.ContainsFunc(p.childrenOf(i), p.changes) {
			kept.Path = p.path(i) // it may end up empty
			next.Directories = append(next.Directories, kept)
		}
		return nil
	}
	kept.Cell = g.cellOf(int(e.slot))
	shift, _ := slices.BinarySearch(p.dropped, kept.Cell.Row)
	rowChanges, isDisplaced := p.edited[kept.Cell.Row] != nil, p.isDisplaced(i)
	kept.Numbered = e.flags&numbered != 0 || isDisplaced
	mayBeResniffed := p.dropsText && (e.claim == madeUp || e.flags&templated != 0)
	if !rowChanges && !isDisplaced && !mayBeResniffed && p.overrideOf[i] == nil && (!kept.Numbered || shift == 0) {
		return nil
	}
	kept.Cell.Row -= int64(shift)
	kept.Path = p.path(i)
	switch {
	case changes:
		kept.Numbered = kept.Numbered && f.put.Path == kept.Path
		kept.Path, kept.Attributes = f.put.Path, attributesOf(f.put.Attr)
	case rowChanges: // the files of a row may share its mtime
		attr, err := p.attributes(i)
		if err != nil {
			return err
		}
		kept.Attributes = attributesOf(attr)
	}
	if kept.Numbered && shift > 0 {
		p.env.NotifyOnce("renumbered", p.name+": names made from row numbers hold until unmount; the next mount will number them differently")
	}
	next.Rows = append(next.Rows, kept)
	return nil
}

func (p *plan) changes(i uint32) bool {
	_, changes := p.outcomes[i]
	return changes
}

// isDisplaced reports whether an entry or a directory above it lost its name.
func (t *table) isDisplaced(i uint32) bool {
	for i != root && t.entries[i].flags&displaced == 0 {
		i = t.entries[i].parent
	}
	return i != root
}

// notifyIfTemporary gives the notice for what the successor shows but cannot store.
func (p *plan) notifyIfTemporary(edits view.Edits) {
	if p.storesTree() {
		return
	}
	filled := map[string]bool{".": true}
	for _, put := range edits.Put {
		filled[path.Dir(put.Path)] = true
		usual := view.Attr{Mode: syscall.S_IFREG | p.fileMode, UID: p.env.UID, GID: p.env.GID}
		if put.Attr.Mode&syscall.S_IFMT == syscall.S_IFDIR {
			usual.Mode = syscall.S_IFDIR | dirMode
		}
		if !sameModeAndOwner(usual, put.Attr) {
			p.notifyTemporary()
		}
	}
	for _, put := range p.rowless {
		stays := func(i uint32) bool { return !p.changes(i) }
		if !filled[put.Path] && !p.isFolder(put.From) && (put.From == 0 || !slices.ContainsFunc(p.childrenOf(indexOf(put.From)), stays)) {
			p.notifyTemporary()
		}
	}
}
