package edit

import (
	"context"
	"fmt"
	"path"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/foreign"
	"github.com/parquetfs/parquetfs/internal/view"
)

// An ID is the index of a pin plus 1, or else has the index of a table plus 1 above
// the ID that the table's names give.

func pinID(index int) view.ID { return view.ID(index) + view.Root }

func (t *table) idOf(own view.ID) view.ID { return view.ID(t.index+1)<<datafile.IDBits | own }

// split returns a pin, or else a table and the ID that it knows.
func (v *Version) split(id view.ID) (p *pin, t *table, own view.ID, err error) {
	index, own := int(id>>datafile.IDBits)-1, id&(1<<datafile.IDBits-1)
	switch {
	case index < 0 && own >= view.Root && int(own) <= len(v.pins.all):
		return &v.pins.all[own-view.Root], nil, 0, nil
	case index >= 0 && index < len(v.tables) && v.tables[index].names != nil:
		return nil, v.tables[index], own, nil
	}
	return nil, nil, 0, syscall.ENOENT
}

// entry is something that a version shows. Of one that is not pinned, the pin lacks
// the attributes.
type entry struct {
	pin
	id       view.ID
	isHidden bool // by --where
}

func (v *Version) entry(id view.ID) (*entry, error) {
	p, t, own, err := v.split(id)
	if err != nil {
		return nil, err
	}
	if p != nil {
		return &entry{pin: *p, id: id}, nil
	}
	return t.entry(own)
}

func (t *table) entry(own view.ID) (*entry, error) {
	described, err := t.names.Describe(own)
	if err != nil {
		return nil, err
	}
	inTable, err := t.names.Path(own)
	if err != nil {
		return nil, err
	}
	e := &entry{id: t.idOf(own), isHidden: described.Hidden}
	e.Path = path.Join(t.Path, inTable)
	e.Attr.Mode = described.Type
	e.IsMadeUp, e.IsDisplaced = described.MadeUp, described.Displaced
	e.HasRow, e.Address = described.HasRow, t.addressOf(described.Address)
	switch {
	case described.Type == syscall.S_IFDIR:
		e.Kind = folderKind
	case described.Sidecar >= 0:
		e.Kind, e.Sidecar = sidecarKind, described.Sidecar
	default:
		e.Kind = fileKind
	}
	return e, nil
}

func (t *table) addressOf(a foreign.Address) address { return address{t.Path, a.Row, a.Column, a.Nth} }

func (p *pin) fileType() uint32 { return p.Attr.Mode & syscall.S_IFMT }

// settledPath is the path that a file's columns were last made to agree with.
func (p *pin) settledPath() string {
	if p.Former != "" && naming.IsJunk(p.Path) {
		return p.Former
	}
	return p.Path
}

// stored is where an address leads in the present shards.
type stored struct {
	shard *shard
	row   int64
	slot
}

func (v *Version) locate(a address) (stored, error) {
	if t := v.tableAt[a.Table]; t != nil {
		s, row := t.spans.find(a.Row)
		if s != nil && s.column(a.Column) != nil {
			return stored{s, row, slot{s.column(a.Column), a.Nth}}, nil
		}
	}
	return stored{}, v.errNoSuchRow()
}

func (v *Version) errNoSuchRow() error {
	return fmt.Errorf("%s: its journal names a row that it does not have; put back the version that was edited, or give up the edits with `parquetfs discard`", v.source.Name)
}

// holder returns what has a name, even if --where hides it or it is a null sidecar, or nil.
func (v *Version) holder(at string) (*entry, error) {
	if index, isPinned := v.pins.byPath[at]; isPinned {
		return v.entry(pinID(index))
	}
	t := v.tableAround(path.Dir(at))
	if t == nil || v.pins.gone[at] {
		return nil, nil
	}
	own, found, err := t.find(at)
	if !found || err != nil {
		return nil, err
	}
	return t.untouched(own)
}

// untouched returns nil for a file or a sidecar whose row a commit has touched.
func (t *table) untouched(own view.ID) (*entry, error) {
	e, err := t.entry(own)
	if err != nil || e.Kind != folderKind && t.isTouched(e.Address.Row) {
		return nil, err
	}
	return e, nil
}

// fileWithStem returns the file whose sidecars have a path and an extension, or nil.
func (v *Version) fileWithStem(stem string) (*entry, error) {
	if index, isPinned := v.pins.byStem[stem]; isPinned {
		return v.entry(pinID(index))
	}
	t := v.tableAround(path.Dir(stem))
	if t == nil {
		return nil, nil
	}
	dir, found, err := t.find(path.Dir(stem))
	if !found || err != nil {
		return nil, err
	}
	own, found, err := t.names.WithStem(dir, path.Base(stem))
	if !found || err != nil {
		return nil, err
	}
	return t.untouched(own)
}

// entriesOf returns a row's files and sidecars. Unless the row is pinned, those
// include the hidden and the null ones.
func (v *Version) entriesOf(t *table, number int64) (entries []*entry, err error) {
	if t.isTouched(number) {
		for _, index := range v.pins.byRow[rowID{t.Path, number}] {
			entries = append(entries, &entry{pin: v.pins.all[index], id: pinID(index)})
		}
		return entries, nil
	}
	ids, err := t.names.EntriesOf(number)
	if err != nil {
		return nil, err
	}
	for _, own := range ids {
		e, err := t.entry(own)
		if err != nil {
			return nil, err
		}
		entries = append(entries, e)
	}
	return entries, nil
}

// shownEntriesOf is entriesOf without those that the tree does not show.
func (v *Version) shownEntriesOf(ctx context.Context, t *table, number int64) (shown []*entry, err error) {
	entries, err := v.entriesOf(t, number)
	if err != nil || t.isTouched(number) {
		return entries, err
	}
	for _, e := range entries {
		if e.Kind == sidecarKind {
			_, err := view.Resolve(ctx, v, e.Path)
			if view.IsAnswer(err) {
				continue
			} else if err != nil {
				return nil, err
			}
		}
		if !e.isHidden {
			shown = append(shown, e)
		}
	}
	return shown, nil
}
