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

const pinsVersion = 1

// pins is what one version of a table shows but does not store. An entry without
// a pin has the path that it asks for, so pins never compete for a name.
type pins struct {
	// Mtime stands in for the file's own, which every commit changes.
	Mtime instant
	// Raw is set if the self-references are, since too few may be left to tell.
	Raw bool
	// Rows is sorted by cell.
	Rows []pin
	// Directories holds those that no row stands for.
	Directories []pin
}

type pin struct {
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

// find returns a slot's pin, or nil.
func (p *pins) find(g *group, i int) *pin {
	if p == nil {
		return nil
	}
	at, found := slices.BinarySearchFunc(p.Rows, g.cellOf(i), func(p pin, c cell) int { return p.Cell.compare(c) })
	if !found {
		return nil
	}
	return &p.Rows[at]
}

func (p *pins) encode() ([]byte, error) {
	slices.SortFunc(p.Rows, func(a, b pin) int { return a.Cell.compare(b.Cell) })
	slices.SortFunc(p.Directories, func(a, b pin) int { return cmp.Compare(a.Path, b.Path) })
	data := bytes.NewBuffer([]byte{pinsVersion})
	err := gob.NewEncoder(data).Encode(p)
	return data.Bytes(), err
}

// decodePins gives nil for no data. The journal has checked the data's integrity.
func decodePins(data []byte) (*pins, error) {
	if len(data) == 0 {
		return nil, nil
	}
	p := new(pins)
	isValid := func(p pin) bool { return p.Path == "." || isClean(p.Path) }
	if data[0] != pinsVersion || gob.NewDecoder(bytes.NewReader(data[1:])).Decode(p) != nil ||
		slices.ContainsFunc(slices.Concat(p.Rows, p.Directories), func(p pin) bool { return !isValid(p) }) {
		return nil, errors.New("its waiting edits were journalled by another version of parquetfs; commit them with that version")
	}
	return p, nil
}
