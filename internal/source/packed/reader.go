package packed

import (
	"bytes"
	"cmp"
	"fmt"
	"sort"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/view"
)

// reader reads the cells of a table for one goroutine. It keeps its first error
// and then gives nulls, so a caller checks once, after reading a row.
type reader struct {
	table   *Table
	shard   *shard
	cursors [schema.SharingColumnCount]*parquet.Cursor
	opened  content // of the file that was read last
	err     error
}

// reader borrows one, whose cursors are probably near the last row asked for.
func (t *Table) reader() *reader {
	if r, ok := t.readers.Get().(*reader); ok {
		return r
	}
	return &reader{table: t}
}

// release gives the reader back, and returns its error.
func (r *reader) release() error {
	err := r.err
	r.err = nil
	r.table.readers.Put(r)
	return err
}

func (r *reader) fail(err error) { r.err = cmp.Or(r.err, err) }

// failRow takes an error that starts with the file's name.
func (r *reader) failRow(row int64, err error) {
	if err != nil {
		r.fail(fmt.Errorf("row %d of %w", row-r.table.shardOf(row).firstRow, err))
	}
}

func (r *reader) invalid(row int64, why string) {
	r.failRow(row, corrupt.Errorf("%s: %s; pack the tree again", r.table.shardOf(row).Name(), why))
}

// cursor also returns the row's number in its own file.
func (r *reader) cursor(column int, row int64) (*parquet.Cursor, int64) {
	if r.shard == nil || row < r.shard.firstRow || row >= r.shard.firstRow+r.shard.Rows() {
		r.shard, r.cursors = r.table.shardOf(row), [schema.SharingColumnCount]*parquet.Cursor{}
	}
	if r.cursors[column] == nil {
		r.cursors[column] = r.shard.Cursor(r.shard.Schema().Columns()[column])
	}
	return r.cursors[column], row - r.shard.firstRow
}

// entries returns nil for a chunk of nulls, which is not read.
func (r *reader) entries(column int, row int64) []parquet.Entry {
	if r.err != nil || row == noRow {
		return nil
	}
	cursor, local := r.cursor(column, row)
	if cursor.Nullability(local) == parquet.AlwaysNull {
		return nil
	}
	entries, err := cursor.Row(local)
	if err != nil {
		r.failRow(row, err)
		return nil
	}
	return entries
}

func (r *reader) cell(column int, row int64) parquet.Entry {
	if entries := r.entries(column, row); len(entries) > 0 {
		return entries[0]
	}
	return parquet.Entry{}
}

func (r *reader) length(row int64) int64 {
	length := r.cell(schema.LengthColumn, row).Int()
	if length < 0 {
		r.invalid(row, "its length is negative")
	}
	return length
}

func (r *reader) key(row int64) sortKey {
	key, lost := r.name(row)
	if lost != nil {
		r.fail(lost.err)
	}
	return key
}

// search returns the first row whose path is not before this one, or the start of
// a gap that may hold it.
func (r *reader) search(path string) int64 {
	t, target := r.table, []byte(path)
	i := sort.Search(len(t.groups), func(i int) bool {
		chunk, err := t.groups[i].pathChunk()
		r.fail(err)
		return err != nil || bytes.Compare(chunk.Info().Max, target) >= 0
	})
	if i == len(t.groups) || r.err != nil {
		return t.rows
	}
	g := t.groups[i]
	pages, err := g.pathPages()
	r.fail(err)
	i = sort.Search(len(pages), func(i int) bool { return bytes.Compare(pages[i].Max, target) >= 0 })
	if i == len(pages) {
		r.fail(corrupt.Errorf("%s: its page index does not bound its paths; pack the tree again", g.shard.Name()))
		return t.rows
	}
	first := g.shard.firstRow + pages[i].FirstRow
	if bytes.Compare(pages[i].Min, target) >= 0 {
		return first
	}
	var before int
	if r.try(func() {
		before = sort.Search(int(pages[i].Rows), func(n int) bool {
			return bytes.Compare(r.cell(schema.PathColumn, first+int64(n)).Value, target) >= 0
		})
	}) != nil {
		return first
	}
	return first + int64(before)
}

// place returns the row with a key or, if there is none, where it would go and any
// gap that it may be in.
func (r *reader) place(key sortKey) (row int64, found bool, within *gap) {
	for row = r.search(key.path); row < r.table.rows && r.err == nil; row++ {
		other, lost := r.name(row)
		switch order := other.compare(key); {
		case lost != nil && lost.min > key.path:
			return row, false, within
		case lost != nil:
			row, within = lost.end-1, lost
		case order == 0:
			return row, r.err == nil, nil
		case order > 0:
			return row, false, within
		}
	}
	return row, false, within
}

// The ID of a row is 2 more than its number, but the root's is view.Root.
func idOf(row int64) view.ID { return view.ID(row + 2) }

// row fails the reader for an ID that is not the table's.
func (r *reader) row(id view.ID) int64 {
	t := r.table
	switch beyond := int64(id - t.lostAndFoundID()); {
	case id == view.Root:
		return r.rootRow()
	case id != 0 && beyond < 0:
		return int64(id) - 2
	case id == 0, beyond == 0 && !t.env.Options.Salvage, (beyond-1)/view.MaxDepth >= t.rows:
		r.fail(syscall.ENOENT)
	}
	return noRow
}

func (r *reader) rootRow() int64 {
	t := r.table
	if known := t.root.Load(); known != nil {
		return *known
	}
	row, found, lost := r.place(sortKey{path: "."})
	if !found && (lost != nil || t.env.Options.Salvage) {
		row = noRow
	} else if !found || r.kind(row) != syscall.S_IFDIR {
		r.fail(corrupt.Errorf("%s: it has no row for the top directory; pack the tree again", t.shards[0].Name()))
	}
	if r.err != nil {
		return noRow
	}
	t.root.Store(new(row))
	return row
}

// eachNonNull visits the rows in which a column is not null. It passes over damage.
func (r *reader) eachNonNull(column int, visit func(row int64, e parquet.Entry)) {
	for row := int64(0); row < r.table.rows && r.err == nil; row++ {
		var e parquet.Entry
		_ = r.try(func() { e = r.cell(column, row) })
		if e.Value != nil {
			visit(row, e)
		}
	}
}
