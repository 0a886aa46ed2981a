package foreign

import (
	"cmp"
	"errors"
	"fmt"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/source/names"
	"github.com/parquetfs/parquetfs/internal/view"
)

// node is what an ID stands for: an entry of the index, or a sidecar of one.
type node struct {
	names.Entry
	number  uint32
	sidecar int // -1 for the entry itself

	// The rest is set by findSlot. group stays nil unless a row stands for the entry.
	group *group
	slot  int
	// fault is why its bytes must not be given: its name is lost, or --where is in doubt.
	fault error
}

// sidecarShift is where an ID has a sidecar's number plus 1. Below is the entry's plus 1.
const sidecarShift = 32

func idOf(number uint32, sidecar int) view.ID {
	return view.ID(sidecar+1)<<sidecarShift | (view.ID(number) + view.Root)
}

func (n *node) id() view.ID { return idOf(n.number, n.sidecar) }

func (n *node) isSidecar() bool { return n.sidecar >= 0 }

func (n *node) fileType() uint32 {
	switch {
	case n.IsDir():
		return syscall.S_IFDIR
	case n.Kind == names.Symlink:
		return syscall.S_IFLNK
	}
	return syscall.S_IFREG
}

// node reads no shard.
func (t *Table) node(id view.ID) (node, error) {
	n := node{number: uint32(id - view.Root), sidecar: int(id>>sidecarShift) - 1}
	if n.number >= t.names.Len() {
		return n, syscall.ENOENT
	}
	var err error
	n.Entry, err = t.names.Entry(n.number)
	if err == nil && (n.HasRow() && int(n.Column) >= len(t.outline.Columns) || n.Kind == names.Generated && t.metadata == nil) {
		err = names.ErrDamaged
	}
	if errors.Is(err, names.ErrDamaged) {
		t.names.Discard()
		return n, fmt.Errorf("%s: %w", t.name, err)
	}
	if err == nil && n.sidecar >= t.sidecarsOf(&n.Entry) {
		err = syscall.ENOENT
	}
	return n, err
}

func (t *Table) directory(id view.ID) (node, error) {
	n, err := t.node(id)
	if err == nil && !n.IsDir() {
		err = syscall.ENOTDIR
	}
	return n, err
}

// locate is node, with findSlot.
func (t *Table) locate(id view.ID) (node, error) {
	n, err := t.node(id)
	if err == nil {
		err = t.findSlot(&n)
	}
	return n, err
}

// findRow returns where an entry's row is stored now, or nil if it is gone.
func (t *Table) findRow(e *names.Entry) (_ *payload, row int64, _ error) {
	nth, row, ok := t.rows.find(e.Row)
	if !ok || nth >= len(t.sources) {
		return nil, 0, nil
	}
	s, err := t.shard(nth)
	if err != nil {
		return nil, 0, err
	}
	for _, p := range s.payloads {
		if p.id == t.outline.Columns[e.Column] && row < s.Rows() {
			return p, row, nil
		}
	}
	return nil, 0, t.mismatch(nth)
}

func (t *Table) findSlot(n *node) error {
	if n.Kind == names.Placeholder {
		return syscall.ENOENT
	}
	if !n.HasRow() {
		return nil
	}
	p, row, err := t.findRow(&n.Entry)
	switch {
	case err != nil:
		return err
	case p == nil && n.IsDir():
		return nil
	case p == nil:
		return syscall.ENOENT
	}
	g := p.groups[p.file.RowGroupOf(row)]
	if err := g.restore(); err != nil {
		return err
	}
	slot, found := g.slotOf(row, n.Nth)
	if !found {
		nth, _, _ := t.rows.find(n.Row)
		return t.mismatch(nth)
	}
	n.group, n.slot, n.fault = g, slot, t.misnamed[n.number]
	if t.filter != nil {
		n.fault = cmp.Or(n.fault, t.filter.undecided[n.Row])
	}
	return nil
}

// size is for a file that has been located.
func (n *node) size() (int64, error) {
	if n.fault != nil {
		return 0, n.fault
	}
	return n.group.size(n.slot)
}
