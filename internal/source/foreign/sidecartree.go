package foreign

import (
	"cmp"
	"context"
	"encoding/binary"
	"strings"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/view"
)

// sidecarTree is a table with sidecars beside its files. A sidecar has no entry:
// its ID, name and content all follow from those of its file.
type sidecarTree struct {
	*table
	// stems is a hash table like buckets, of the first file that has each stem.
	stems []uint32
	// names and named hold the few sidecars that did not get the name they wanted.
	names map[sidecarID]string
	named map[contest]sidecarID
}

// sidecarID is a file's entry, and the number of one of the table's Sidecars.
type sidecarID struct {
	entry  uint32
	number int
}

// sidecarShift is where, in a view.ID, a sidecar has its number plus 1.
const sidecarShift = 32

func (id sidecarID) view() view.ID { return view.ID(id.number+1)<<sidecarShift | idOf(id.entry) }

func (t *sidecarTree) sidecarOf(id view.ID) (sidecarID, bool) {
	s := sidecarID{indexOf(id), int(id>>sidecarShift) - 1}
	return s, s.number >= 0 && s.number < len(t.sidecars) && int(s.entry) < len(t.entries) && t.entries[s.entry].kind == regular
}

// withSidecars gives a name to each sidecar, even a null one, so that no name
// depends on what the cells hold.
func withSidecars(table *table) *sidecarTree {
	t := &sidecarTree{table: table, stems: make([]uint32, 2*len(table.entries)), names: map[sidecarID]string{}, named: map[contest]sidecarID{}}
	for i := range t.entries {
		if e := &t.entries[i]; e.kind == regular {
			if b := t.stemBucket(e.parent, t.stemOf(e)); *b == 0 {
				*b = uint32(i)
			}
		}
	}
	attempts, row := map[contest]int{}, int64(0) // as in settle
	for i := range t.entries {
		e := &t.entries[i]
		for number := 0; e.kind == regular && number < len(t.sidecars); number++ {
			id := sidecarID{uint32(i), number}
			wanted := contest{e.parent, t.sidecarName(id)}
			if holder, _ := t.holder(wanted); holder == id.view() {
				continue
			}
			if next := t.tableRow(e); next != row {
				attempts, row = map[contest]int{}, next
			}
			for taken := true; taken; attempts[wanted]++ {
				other := contest{e.parent, naming.WithRow(wanted.name, row, attempts[wanted])}
				if _, taken = t.holder(other); !taken {
					t.names[id], t.named[other] = other.name, id
				}
			}
		}
	}
	return t
}

func (t *sidecarTree) stemOf(e *entry) string { return naming.Stem(t.nameOf(e)) }

func (t *sidecarTree) stemBucket(parent uint32, stem string) *uint32 {
	for at := t.firstProbe(parent, stem, len(t.stems)); ; at = (at + 1) % len(t.stems) {
		b := &t.stems[at]
		if e := &t.entries[*b]; *b == 0 || e.parent == parent && t.stemOf(e) == stem {
			return b
		}
	}
}

func (t *sidecarTree) sidecarName(id sidecarID) string {
	if name, found := t.names[id]; found {
		return name
	}
	return t.stemOf(&t.entries[id.entry]) + "." + t.sidecars[id.number].Extension
}

// holder returns what has a name, be it hidden or null, or 0 if that is nothing
// of this table's.
func (t *sidecarTree) holder(at contest) (id view.ID, taken bool) {
	if _, isReserved := t.reserved[at.name]; isReserved && at.parent == root || len(at.name) > view.MaxName {
		return 0, true
	}
	if i := *t.bucket(at.parent, at.name); i != 0 {
		return idOf(i), true
	}
	for number, sidecar := range t.sidecars {
		if rest, ends := strings.CutSuffix(at.name, sidecar.Extension); ends && strings.HasSuffix(rest, ".") {
			if i := *t.stemBucket(at.parent, rest[:len(rest)-1]); i != 0 {
				return sidecarID{i, number}.view(), true
			}
		}
	}
	if sidecar, found := t.named[at]; found {
		return sidecar.view(), true
	}
	return 0, false
}

// read calls use with a reader for a sidecar, and its row.
func (t *sidecarTree) read(id sidecarID, use func(r *sidecarReader, row int64) error) error {
	e := &t.entries[id.entry]
	g := t.groupOf(e)
	r := g.takeReader(int(e.slot))
	defer g.readers.Put(r)
	return use(r.sidecarReader(t.table), r.row)
}

// exists is also true of a sidecar that is damaged, so that it fails when read.
func (t *sidecarTree) exists(id sidecarID) (found bool, err error) {
	err = t.read(id, func(r *sidecarReader, row int64) (err error) {
		found, err = r.exists(id, row)
		return err
	})
	if isLasting(err) {
		return true, nil
	}
	return found, err
}

func (t *sidecarTree) open(id sidecarID) (c content, err error) {
	e := &t.entries[id.entry]
	if err := t.groupOf(e).misnamed[int(e.slot)]; err != nil {
		return nil, err
	}
	err = t.read(id, func(r *sidecarReader, row int64) (err error) {
		c, err = r.open(id, row)
		return err
	})
	if err == nil && c == nil {
		err = syscall.ENOENT
	}
	return c, err
}

func (t *sidecarTree) ino(id sidecarID) uint64 {
	return naming.Ino(t.sidecars[id.number].Extension, binary.LittleEndian.AppendUint64(nil, t.entries[id.entry].ino))
}

// Lookup implements view.Tree.
func (t *sidecarTree) Lookup(ctx context.Context, dir view.ID, name string) (view.ID, error) {
	if _, isSidecar := t.sidecarOf(dir); isSidecar {
		return 0, syscall.ENOTDIR
	}
	if err := t.checkDir(dir); err != nil {
		return 0, err
	}
	holder, _ := t.holder(contest{indexOf(dir), name})
	id, isSidecar := t.sidecarOf(holder)
	if !isSidecar || t.entries[id.entry].flags&hidden != 0 {
		return t.table.Lookup(ctx, dir, name)
	}
	if found, err := t.exists(id); !found {
		return 0, cmp.Or(err, error(syscall.ENOENT))
	}
	return holder, nil
}

// List implements view.Tree. Each entry has a position for itself, and then one
// for each sidecar.
func (t *sidecarTree) List(ctx context.Context, dir view.ID, from uint64, yield func(view.Entry) bool) error {
	if _, isSidecar := t.sidecarOf(dir); isSidecar {
		return syscall.ENOTDIR
	}
	stride := uint64(len(t.sidecars) + 1)
	var failure error
	err := t.table.List(ctx, dir, from/stride, func(e view.Entry) bool {
		if e.Next = (e.Next-1)*stride + 1; e.Next > from && !yield(e) {
			return false
		}
		for number := 0; t.entries[indexOf(e.ID)].kind == regular && number < len(t.sidecars); number++ {
			id, next := sidecarID{indexOf(e.ID), number}, e.Next+uint64(number)+1
			if next <= from {
				continue
			}
			var found bool
			if found, failure = t.exists(id); failure != nil {
				return false
			}
			if found && !yield(view.Entry{Name: t.sidecarName(id), ID: id.view(), Type: syscall.S_IFREG, Ino: t.ino(id), Next: next}) {
				return false
			}
		}
		return true
	})
	return cmp.Or(err, failure)
}

// Stat implements view.Tree. A sidecar has its file's attributes, but is no program.
func (t *sidecarTree) Stat(ctx context.Context, id view.ID) (view.Attr, error) {
	s, isSidecar := t.sidecarOf(id)
	if !isSidecar {
		return t.table.Stat(ctx, id)
	}
	c, err := t.open(s)
	if err != nil {
		return view.Attr{}, err
	}
	attr, err := t.attributes(s.entry)
	attr.Ino, attr.Size, attr.Mode = t.ino(s), c.Size(), attr.Mode&(syscall.S_IFMT|0o666)
	return attr, err
}

// ReadAt implements view.Tree.
func (t *sidecarTree) ReadAt(ctx context.Context, id view.ID, p []byte, off int64) (int, error) {
	s, isSidecar := t.sidecarOf(id)
	switch {
	case !isSidecar:
		return t.table.ReadAt(ctx, id, p, off)
	case off < 0:
		return 0, syscall.EINVAL
	}
	c, err := t.open(s)
	if err != nil {
		return 0, err
	}
	return readContent(c, p, off)
}

// Data implements view.Tree.
func (t *sidecarTree) Data(ctx context.Context, id view.ID, off int64) (view.Range, error) {
	return view.Rest(ctx, t, id, off)
}

// Readlink implements view.Tree.
func (t *sidecarTree) Readlink(ctx context.Context, id view.ID) (string, error) {
	if _, isSidecar := t.sidecarOf(id); isSidecar {
		return "", syscall.EINVAL
	}
	return t.table.Readlink(ctx, id)
}

// Xattrs implements view.Tree.
func (t *sidecarTree) Xattrs(ctx context.Context, id view.ID) ([]view.Xattr, error) {
	if _, isSidecar := t.sidecarOf(id); isSidecar {
		return nil, nil
	}
	return t.table.Xattrs(ctx, id)
}

// Xattr implements view.Tree, for stored attributes.
func (t *sidecarTree) Xattr(ctx context.Context, id view.ID, name string) ([]byte, error) {
	return datafile.StoredXattr(ctx, t, id, name)
}

// Origin implements datafile.Tree.
func (t *sidecarTree) Origin(ctx context.Context, id view.ID) (datafile.Origin, error) {
	s, isSidecar := t.sidecarOf(id)
	if !isSidecar {
		return t.table.Origin(ctx, id)
	}
	origin := datafile.Origin{TableRow: t.tableRow(&t.entries[s.entry])}
	err := t.read(s, func(r *sidecarReader, row int64) error {
		if origin.File, origin.Row = r.file.File, row; r.values[s.number] == nil {
			return nil
		}
		values, err := r.values[s.number].Row(row)
		for _, v := range values {
			origin.Column, origin.Placement = r.file.sidecars[s.number].payload, v.Placement
			origin.ContentType, origin.Checksum = v.ContentType, v.Checksum
		}
		return err
	})
	return origin, err
}

// Verify implements datafile.Tree.
func (t *sidecarTree) Verify(ctx context.Context, id view.ID) error {
	s, isSidecar := t.sidecarOf(id)
	if !isSidecar {
		return t.table.Verify(ctx, id)
	}
	origin, err := t.Origin(ctx, id)
	if err != nil {
		return err
	}
	c, err := t.open(s)
	if err != nil {
		return err
	}
	return c.Verify(origin.Checksum)
}

// StoresMode implements datafile.Tree.
func (t *sidecarTree) StoresMode(id view.ID) bool {
	if s, isSidecar := t.sidecarOf(id); isSidecar {
		id = idOf(s.entry)
	}
	return t.table.StoresMode(id)
}
