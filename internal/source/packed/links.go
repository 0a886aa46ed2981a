package packed

import (
	"encoding/binary"
	"runtime"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/task"
	"github.com/parquetfs/parquetfs/internal/view"
)

// The hard links of one file have rows that differ only in their paths, and that have the
// same number in the column hard_link. No count is stored, so removing a name changes no
// other row. To count a file's names, the column is searched for its number. A reader who
// asks about many files is better served by an index of all the numbers, which costs about
// as much to build as 20 searches.

// MaxLinked bounds the memory of the index, which takes 16 bytes for a name.
const MaxLinked = 1 << 26

// maxLinkSearches is how many files are searched for before the index is built.
const maxLinkSearches = 8

// linkCache is what a table has learnt of its hard links.
type linkCache struct {
	index    atomic.Pointer[linkIndex] // of all of them
	mu       sync.Mutex                // held to search, and to build the index
	searched map[uint64][]view.ID
}

// linkIndex lists rows with their numbers. It is sorted by number, and then by row.
type linkIndex struct {
	numbers []uint64
	ids     []view.ID
}

func (x *linkIndex) Len() int { return len(x.ids) }

func (x *linkIndex) Less(i, j int) bool {
	return x.numbers[i] < x.numbers[j] || x.numbers[i] == x.numbers[j] && x.ids[i] < x.ids[j]
}

func (x *linkIndex) Swap(i, j int) {
	x.numbers[i], x.numbers[j] = x.numbers[j], x.numbers[i]
	x.ids[i], x.ids[j] = x.ids[j], x.ids[i]
}

func (x *linkIndex) namesOf(number uint64) []view.ID {
	first, _ := slices.BinarySearch(x.numbers, number)
	end, _ := slices.BinarySearch(x.numbers, number+1)
	return x.ids[first:end]
}

// namesOf returns the entries that have a number, in the order of their rows.
func (r *reader) namesOf(number uint64) []view.ID {
	cache := &r.table.links
	if index := cache.index.Load(); index != nil {
		return index.namesOf(number)
	}
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if index := cache.index.Load(); index != nil {
		return index.namesOf(number)
	}
	if names, ok := cache.searched[number]; ok {
		return names
	}
	if len(cache.searched) < maxLinkSearches {
		var names []view.ID
		// A search stops at damage, which the index passes over row by row.
		damage := r.try(func() { names = r.searchLinks(number) })
		if damage == nil && r.err == nil {
			cache.searched[number] = names
			return names
		}
	}
	index := r.indexLinks()
	if r.err != nil {
		return nil
	}
	cache.index.Store(index)
	return index.namesOf(number)
}

// searchLinks searches the row groups on all cores.
func (r *reader) searchLinks(number uint64) []view.ID {
	groups := r.table.groups
	value := binary.LittleEndian.AppendUint64(nil, number)
	found := make([][]int64, len(groups))
	var searches task.Group
	searches.SetLimit(runtime.GOMAXPROCS(0))
	for i, g := range groups {
		searches.Go(func() error {
			chunk, err := g.shard.Chunk(g.index, g.shard.Schema().Columns()[schema.HardLinkColumn])
			if err == nil {
				found[i], err = chunk.Find(value)
			}
			return err
		})
	}
	r.fail(searches.Wait())
	var index linkIndex
	for i, g := range groups {
		for _, row := range found[i] {
			r.addLink(&index, number, g.firstRow+row)
		}
	}
	return index.ids
}

func (r *reader) indexLinks() *linkIndex {
	index := new(linkIndex)
	r.eachNonNull(schema.HardLinkColumn, func(row int64, e parquet.Entry) {
		if number := e.Int(); number > 0 {
			r.addLink(index, uint64(number), row)
		}
	})
	sort.Sort(index)
	return index
}

// addLink leaves out a directory, which cannot be a hard link.
func (r *reader) addLink(index *linkIndex, number uint64, row int64) {
	if index.Len() == MaxLinked {
		r.fail(corrupt.Errorf("%s: it is over the limit of %d hard links; pack it in parts", r.table.shards[0].Name(), MaxLinked))
	}
	if r.err == nil && r.shownKind(row) != syscall.S_IFDIR {
		index.numbers = append(index.numbers, number)
		index.ids = append(index.ids, idOf(row))
	}
}

// hardLinks returns a row's view.Attr.Link and all the names that have it, or nothing
// for a file with one name.
func (r *reader) hardLinks(row int64, kind uint32) (number uint64, names []view.ID) {
	t := r.table
	// Without its footer, a column of some other table might pass for this one.
	if !t.hasSharing || kind == syscall.S_IFDIR || t.shardOf(row).Incomplete() != nil {
		return 0, nil
	}
	number = uint64(max(r.cell(schema.HardLinkColumn, row).Int(), 0))
	if number == 0 {
		return 0, nil
	}
	names = r.namesOf(number)
	if len(names) < 2 {
		return 0, nil
	}
	if t.place.Path != "." { // another table of the source may have the same numbers
		number = naming.Ino(t.place.Path, binary.LittleEndian.AppendUint64(nil, number))
	}
	return number, names
}

// Names is like view.Namer's.
func (t *Table) Names(id view.ID) ([]view.ID, error) {
	r := t.reader()
	row := r.row(id)
	_, names := r.hardLinks(row, r.kind(row))
	return names, r.release()
}
