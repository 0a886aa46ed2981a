package foreign

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sort"

	"github.com/parquetfs/parquetfs/internal/source/names"
	"github.com/parquetfs/parquetfs/internal/view"
)

// What an editor needs of a table. Nothing here reads a shard.

// Address names a value for as long as its row keeps its number.
type Address struct {
	Row    int64  // as in a Numbering
	Column string // the payload's dotted path
	Nth    int    // the position among the row's entries of that column
}

// Entry is what the name index knows of a file, a sidecar, a link or a directory.
type Entry struct {
	// Address is set if HasRow is. A sidecar has that of its file.
	Address
	HasRow bool
	Type   uint32 // the S_IFMT bits of its mode
	// Sidecar counts among those of the selection, and is -1 for anything else.
	Sidecar int
	// MadeUp is set if some part of the path is a row number, a position or a ~N mark.
	MadeUp bool
	// Displaced is set if the name that it asked for went to another.
	Displaced bool
	// Hidden is set if --where leaves it out, or it only holds a name for Past.Reserved
	// or for another table.
	Hidden bool
}

// Describe says what an entry is.
func (t *Table) Describe(id view.ID) (Entry, error) {
	n, err := t.node(id)
	if err != nil {
		return Entry{}, err
	}
	e := Entry{HasRow: n.HasRow(), Type: n.fileType(), Sidecar: n.sidecar, Hidden: !t.isShown(n.number, &n.Entry)}
	if e.HasRow {
		e.Address = Address{n.Row, t.outline.Columns[n.Column].Path, int(n.Nth)}
	}
	e.Displaced = n.Flags&names.Displaced != 0
	if n.isSidecar() {
		_, e.Displaced = t.sidecarName(&n.Entry, n.sidecar)
	}
	e.MadeUp, err = t.isMadeUp(&n, names.Numbered|names.Positional)
	return e, err
}

// isMadeUp reports whether an entry has one of some flags, or a mark in its path.
func (t *Table) isMadeUp(n *node, flags names.Flags) (bool, error) {
	if n.isSidecar() {
		if _, isDisplaced := t.sidecarName(&n.Entry, n.sidecar); isDisplaced {
			return true, nil
		}
	}
	for e := n.Entry; e.Flags&(flags|names.Displaced) == 0; {
		if e.Parent == names.Root {
			return false, nil
		}
		parent, err := t.names.Entry(e.Parent)
		if err != nil {
			return false, err
		}
		e = parent
	}
	return true, nil
}

// EntriesOf returns a row's files and links, each file followed by its sidecars, even
// those that are null or hidden.
func (t *Table) EntriesOf(row int64) ([]view.ID, error) {
	shard, stored, ok := t.firstRows.find(row)
	if !ok {
		return nil, nil
	}
	sections := t.report.Sections
	sections = sections[sort.Search(len(sections), func(i int) bool { return sections[i].Shard >= shard }):]
	var ids []view.ID
	for ; len(sections) > 0 && sections[0].Shard == shard; sections = sections[1:] {
		number, err := t.firstEntryOf(sections[0], stored)
		if err != nil {
			return nil, err
		}
		for ; number < sections[0].End; number++ {
			e, err := t.names.Entry(number)
			if err != nil {
				return nil, err
			}
			if e.FirstRow != row {
				break
			}
			if !e.IsDir() {
				ids = append(ids, idOf(number, -1))
			}
			for nth := range t.sidecarsOf(&e) {
				ids = append(ids, idOf(number, nth))
			}
		}
	}
	return ids, nil
}

// firstEntryOf searches for a row by where it was stored, which is the entries' order.
func (t *Table) firstEntryOf(s section, stored int64) (uint32, error) {
	var failure error
	before := sort.Search(int(s.End-s.First), func(i int) bool {
		e, err := t.names.Entry(s.First + uint32(i))
		if err != nil {
			failure = err
		}
		_, row, _ := t.firstRows.find(e.FirstRow)
		return row >= stored
	})
	return s.First + uint32(before), failure
}

// Holder returns what has a name, even if it is hidden or a null sidecar.
func (t *Table) Holder(dir view.ID, name string) (view.ID, bool, error) {
	d, err := t.directory(dir)
	if err != nil {
		return 0, false, err
	}
	holder, found, err := t.names.Find(d.number, name)
	if !found {
		return 0, false, err
	}
	return idOf(holder.Entry, holder.Sidecar), true, nil
}

// WithStem returns the file that has the first claim to a stem's sidecar names. Without
// sidecars there is none.
func (t *Table) WithStem(dir view.ID, stem string) (view.ID, bool, error) {
	d, err := t.directory(dir)
	if err != nil {
		return 0, false, err
	}
	number, found, err := t.names.FindStem(d.number, stem)
	if !found {
		return 0, false, err
	}
	return idOf(number, -1), true, nil
}

// Flaw says why the tree does not stand for every row exactly, or is nil.
func (t *Table) Flaw() error {
	switch {
	case t.report.Flaw != "":
		return errors.New(t.report.Flaw)
	case t.filter != nil && len(t.filter.undecided) > 0:
		return t.filter.undecided[slices.Min(slices.Collect(maps.Keys(t.filter.undecided)))]
	case t.report.RepeatsDirectory:
		return fmt.Errorf("%s: two of its rows stand for one directory", t.name)
	}
	return nil
}

// Renamed lists the directories that gave way to other tables. It must not be changed.
func (t *Table) Renamed() []Renamed { return t.report.Renamed }

// Numbering is never nil for a table that has shards. It must not be changed.
func (t *Table) Numbering() Numbering { return t.rows.numbering }

// Next returns the same names, IDs and verdicts of --where over other shards, and must be
// closed too. A nil numbering is that of t.
//
// A shard with the same Location, Version and Adaptation keeps what was cached of it, so
// the file that its earlier Read gave must stay open. A row that the numbering lacks is
// still listed, without sidecars, and cannot be read.
func (t *Table) Next(shards []Shard, numbering Numbering) *Table {
	next := t.newTable(shards)
	next.rows = t.rows
	if numbering != nil {
		next.rows = newRowMap(numbering)
	}
	earlier := map[string]source{}
	for _, s := range t.sources {
		earlier[s.Location] = s
	}
	for i := range next.sources {
		s := &next.sources[i]
		s.indexedAs = -1
		old, found := earlier[s.Location]
		if !found || s.Info.Version == "" || old.Info.Version != s.Info.Version || old.Adaptation != s.Adaptation {
			continue
		}
		s.indexedAs = old.indexedAs
		if !t.outline.HasDuplicates { // which would be looked for in the old shards
			s.key = old.key
		}
	}
	return next
}

// Without returns a view in which Lookup and List leave out the files, links and sidecars
// of some rows, before they touch a shard. Directories stay. Closing either closes both.
func (t *Table) Without(rows func(number int64) bool) *Table {
	other := *t
	other.leavesOut = rows
	return &other
}
