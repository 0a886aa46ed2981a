package packed

import (
	"bytes"
	"errors"
	"fmt"
	"sort"
	"strings"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/view"
)

// try runs a read, and returns damage instead of failing the reader with it.
func (r *reader) try(read func()) (damage error) {
	if r.err != nil {
		return nil
	}
	read()
	if r.err != nil && errors.Is(r.err, corrupt.Err) {
		damage, r.err = r.err, nil
		r.table.damaged.Store(true)
	}
	return damage
}

// gap is a run of rows whose names are lost. The page index still bounds them.
type gap struct {
	first, end int64
	min, max   string
	err        error
}

func newGap(first, end int64, low, high string, cause error) *gap {
	return &gap{first, end, low, high, fmt.Errorf("names lost: %d, from %w; "+
		"%v writes an undamaged table, with those files in %s", end-first, cause, setting.Salvage.In("convert"), lostAndFound)}
}

// name returns a row's key, or else the gap that the row is in.
func (r *reader) name(row int64) (key sortKey, lost *gap) {
	if damage := r.try(func() { key.path = string(r.cell(schema.PathColumn, row).Value) }); damage != nil {
		return key, r.pageGap(row, damage)
	}
	// Only a path that has an escape can have a raw_path.
	damage := r.try(func() { key.raw = string(r.cell(schema.RawPathColumn, row).Value) })
	if damage != nil && strings.Contains(key.path, "%") {
		return key, newGap(row, row+1, key.path, key.path, damage)
	}
	return key, nil
}

func (r *reader) pageGap(row int64, damage error) *gap {
	p := r.table.shardOf(row)
	pages, err := p.groups[p.RowGroupOf(row-p.firstRow)].pathPages()
	i := sort.Search(len(pages), func(i int) bool { return p.firstRow+pages[i].FirstRow+pages[i].Rows > row })
	if err != nil || i == len(pages) || bytes.Compare(pages[i].Min, pages[i].Max) > 0 {
		r.fail(damage)
		return nil
	}
	first := p.firstRow + pages[i].FirstRow
	return newGap(first, first+pages[i].Rows, string(pages[i].Min), string(pages[i].Max), damage)
}

// gaps returns all the table's gaps. It reads every page of names, once.
func (r *reader) gaps() []*gap {
	t := r.table
	if known := t.gaps.Load(); known != nil {
		return *known
	}
	var gaps []*gap
	for row := int64(0); row < t.rows && r.err == nil; row++ {
		if _, lost := r.name(row); lost != nil {
			gaps, row = append(gaps, lost), lost.end-1
		}
	}
	if r.err == nil {
		t.gaps.Store(&gaps)
	}
	return gaps
}

// noRow is the row of a directory that is shown without one: its own is lost, or it
// is lost+found. The IDs of these follow those of the rows.
const noRow = -1

func (t *Table) lostAndFoundID() view.ID { return idOf(t.rows) }

// implied returns the ID of a directory whose row is lost, if anything below it is
// left. The ID holds the first such row, and how many of its names to keep.
func (r *reader) implied(path string) (view.ID, bool) {
	t, below, depth := r.table, keyOf(path).path+"/", int64(strings.Count(path, "/"))
	for row := r.search(below); row < t.rows && r.err == nil && depth < view.MaxDepth; row++ {
		switch key, lost := r.name(row); {
		case lost != nil:
			row = lost.end - 1
		case !strings.HasPrefix(key.path, below):
			return 0, false
		case strings.HasPrefix(key.exact(), path+"/"):
			id := t.lostAndFoundID() + view.ID(1+row*view.MaxDepth+depth)
			return id, id < 1<<datafile.IDBits
		}
	}
	return 0, false
}

// impliedPath reverses implied.
func (r *reader) impliedPath(id view.ID) string {
	n := int64(id - r.table.lostAndFoundID() - 1)
	names := strings.Split(r.key(n/view.MaxDepth).exact(), "/")
	return strings.Join(names[:min(int(n%view.MaxDepth)+1, len(names))], "/")
}

// whyNoRow says why a directory has no row, and whether that row is in a gap.
func (r *reader) whyNoRow(path string) (inGap bool, why error) {
	if _, _, lost := r.place(keyOf(path)); lost != nil {
		return true, lost.err
	}
	return false, corrupt.Errorf("%s: the row of a directory is missing", r.table.shards[0].Name())
}

// path returns where an entry is shown.
func (r *reader) path(id view.ID) string {
	t := r.table
	switch row := r.row(id); {
	case id == view.Root || r.err != nil:
		return "."
	case id == t.lostAndFoundID():
		return r.lostAndFoundName()
	case row == noRow:
		return r.impliedPath(id)
	default:
		key, lost := r.name(row)
		if lost == nil {
			return key.exact()
		}
		if !t.env.Options.Salvage {
			r.fail(lost.err)
		}
		return naming.Join(r.lostAndFoundName(), foundName(row))
	}
}
