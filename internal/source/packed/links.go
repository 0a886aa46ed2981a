package packed

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/view"
)

// The rows of one file's hard links are alike but for their paths, and have the same
// number in hard_link. No count is stored, so removing a name changes no other row.

// MaxLinked bounds the memory of a linkIndex, which takes 16 bytes for a name.
const MaxLinked = 1 << 26

// linkIndex holds every row that has a number. It is built when the first is met.
type linkIndex struct {
	building sync.Mutex
	isBuilt  atomic.Bool
	numbers  []uint64 // in order
	ids      []view.ID
}

func (x *linkIndex) Len() int { return len(x.ids) }

func (x *linkIndex) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(x.numbers[i], x.numbers[j]), cmp.Compare(x.ids[i], x.ids[j])) < 0
}

func (x *linkIndex) Swap(i, j int) {
	x.numbers[i], x.numbers[j], x.ids[i], x.ids[j] = x.numbers[j], x.numbers[i], x.ids[j], x.ids[i]
}

// eachSet visits the rows in which a column is not null. It passes over damage.
func (r *reader) eachSet(column int, visit func(row int64, e parquet.Entry)) {
	for row := int64(0); row < r.table.rows && r.err == nil; row++ {
		var e parquet.Entry
		_ = r.try(func() { e = r.cell(column, row) })
		if e.Value != nil {
			visit(row, e)
		}
	}
}

func (r *reader) linkIndex() *linkIndex {
	x := &r.table.links
	if x.isBuilt.Load() {
		return x
	}
	x.building.Lock()
	defer x.building.Unlock()
	if x.isBuilt.Load() {
		return x
	}
	var found linkIndex
	r.eachSet(schema.HardLinkColumn, func(row int64, e parquet.Entry) {
		if number := e.Int(); len(found.ids) == MaxLinked {
			r.fail(corrupt.Errorf("%s: it is over the limit of %d hard links; pack it in parts", r.table.shards[0].Name(), MaxLinked))
		} else if number > 0 && r.shownKind(row) != syscall.S_IFDIR {
			found.numbers, found.ids = append(found.numbers, uint64(number)), append(found.ids, idOf(row))
		}
	})
	if r.err != nil {
		return new(linkIndex)
	}
	sort.Sort(&found)
	x.numbers, x.ids = found.numbers, found.ids
	x.isBuilt.Store(true)
	return x
}

// hardLinks returns a row's view.Attr.Link and the entries that have it, or nothing
// for a file with one name.
func (r *reader) hardLinks(row int64, kind uint32) (link uint64, names []view.ID) {
	t := r.table
	// Without its footer, a column of some other table might pass for this one.
	if !t.shares || kind == syscall.S_IFDIR || t.shardOf(row).Incomplete() != nil {
		return 0, nil
	}
	number := uint64(max(r.cell(schema.HardLinkColumn, row).Int(), 0))
	if number == 0 {
		return 0, nil
	}
	x := r.linkIndex()
	first, _ := slices.BinarySearch(x.numbers, number)
	end, _ := slices.BinarySearch(x.numbers, number+1)
	switch {
	case end-first < 2:
		return 0, nil
	case t.place.Path != ".": // another table of the source may have the same numbers
		number = naming.Ino(t.place.Path, binary.LittleEndian.AppendUint64(nil, number))
	}
	return number, x.ids[first:end]
}

// Names is like view.Namer's.
func (t *Table) Names(id view.ID) ([]view.ID, error) {
	r := t.reader()
	row := r.row(id)
	_, names := r.hardLinks(row, r.kind(row))
	return names, r.release()
}
