package foreign

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"errors"
	"slices"
	"time"

	"github.com/parquetfs/parquetfs/internal/view"
)

const overridesVersion = 1

// overrides is what one version of a table shows but does not store. An entry
// without an override has the path that it asks for, so overrides never compete
// for a name.
//
// A journal holds it as a gob, which matches fields by name. So the names of the
// fields here and below are part of the format: see docs/format.md.
type overrides struct {
	// Mtime stands in for the file's own, which every commit changes.
	Mtime instant
	// Raw is set if the self-references are, since too few may be left to tell.
	Raw bool
	// Rows is sorted by cell.
	Rows []override
	// Directories holds those that no row stands for.
	Directories []override
}

type override struct {
	Cell       cell
	Path       string      // from the top of the tree
	Attributes *attributes // nil if they are the table's
	// Added marks a row that this mount added, and so has no labels to lose.
	Added bool
	// Numbered marks a path that was made from a row number.
	Numbered bool
}

// cell is the place of a slot in its file.
type cell struct {
	Row          int64
	Payload, Nth int
}

func (g *group) cellOf(i int) cell { return cell{g.rowOf(i), g.number, int(g.slots[i].nth)} }

func (c cell) compare(other cell) int {
	return cmp.Or(cmp.Compare(c.Row, other.Row), cmp.Compare(c.Payload, other.Payload), cmp.Compare(c.Nth, other.Nth))
}

type attributes struct {
	Mode, UID, GID uint32
	Mtime          instant
}

func attributesOf(attr view.Attr) *attributes {
	return &attributes{attr.Mode, attr.UID, attr.GID, instantOf(attr.Mtime)}
}

func (a *attributes) apply(attr *view.Attr) {
	attr.Mode, attr.UID, attr.GID, attr.Mtime = a.Mode, a.UID, a.GID, a.Mtime.time()
}

// instant is a time without a zone.
type instant struct{ Seconds, Nanoseconds int64 }

func instantOf(t time.Time) instant { return instant{t.Unix(), int64(t.Nanosecond())} }

func (i instant) time() time.Time { return time.Unix(i.Seconds, i.Nanoseconds) }

// find returns a slot's override, or nil.
func (p *overrides) find(g *group, i int) *override {
	if p == nil {
		return nil
	}
	at, found := slices.BinarySearchFunc(p.Rows, g.cellOf(i), func(p override, c cell) int { return p.Cell.compare(c) })
	if !found {
		return nil
	}
	return &p.Rows[at]
}

func (p *overrides) encode() ([]byte, error) {
	slices.SortFunc(p.Rows, func(a, b override) int { return a.Cell.compare(b.Cell) })
	slices.SortFunc(p.Directories, func(a, b override) int { return cmp.Compare(a.Path, b.Path) })
	data := bytes.NewBuffer([]byte{overridesVersion})
	err := gob.NewEncoder(data).Encode(p)
	return data.Bytes(), err
}

// decodeOverrides gives nil for no data. The journal has checked the data's integrity.
func decodeOverrides(data []byte) (*overrides, error) {
	if len(data) == 0 {
		return nil, nil
	}
	p := new(overrides)
	isValid := func(p override) bool { return p.Path == "." || isClean(p.Path) }
	if data[0] != overridesVersion || gob.NewDecoder(bytes.NewReader(data[1:])).Decode(p) != nil ||
		slices.ContainsFunc(slices.Concat(p.Rows, p.Directories), func(p override) bool { return !isValid(p) }) {
		return nil, errors.New("its waiting edits were journalled by another version of parquetfs; commit them with that version")
	}
	return p, nil
}
