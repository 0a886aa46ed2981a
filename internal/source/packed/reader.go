package packed

import (
	"bytes"
	"cmp"
	"fmt"
	"sort"
	"syscall"
	"time"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/parquet"
)

// reader reads the cells of a table for one goroutine. It keeps its first error
// and then gives nulls, so a caller checks once, after reading a row.
type reader struct {
	table   *Table
	shard   *shard
	cursors [schema.ColumnCount]*parquet.Cursor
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
		r.shard, r.cursors = r.table.shardOf(row), [schema.ColumnCount]*parquet.Cursor{}
	}
	if r.cursors[column] == nil {
		r.cursors[column] = r.shard.Cursor(r.shard.Schema().Columns()[column])
	}
	return r.cursors[column], row - r.shard.firstRow
}

// entries returns nil for a chunk of nulls, which is not read.
func (r *reader) entries(column int, row int64) []parquet.Entry {
	if r.err != nil {
		return nil
	}
	cursor, local := r.cursor(column, row)
	if cursor.Nullness(local) == parquet.AlwaysNull {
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

func (r *reader) mode(row int64) uint32 {
	mode := uint32(r.cell(schema.ModeColumn, row).Int())
	if kind := mode & syscall.S_IFMT; r.err == nil && kind != syscall.S_IFREG && kind != syscall.S_IFDIR && kind != syscall.S_IFLNK {
		r.invalid(row, "its mode is not that of a file, a directory or a symbolic link")
	}
	return mode
}

func (r *reader) kind(row int64) uint32 { return r.mode(row) & syscall.S_IFMT }

func (r *reader) length(row int64) int64 {
	length := r.cell(schema.LengthColumn, row).Int()
	if length < 0 {
		r.invalid(row, "its length is negative")
	}
	return length
}

func (r *reader) mtime(row int64) time.Time {
	return time.UnixMicro(r.cell(schema.MtimeColumn, row).Int()).Add(time.Duration(r.cell(schema.MtimeNanosColumn, row).Int()))
}

func (r *reader) key(row int64) sortKey {
	return sortKey{string(r.cell(schema.PathColumn, row).Value), string(r.cell(schema.RawPathColumn, row).Value)}
}

// search returns the first row whose path is not before this one.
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
	return first + int64(sort.Search(int(pages[i].Rows), func(n int) bool {
		return bytes.Compare(r.cell(schema.PathColumn, first+int64(n)).Value, target) >= 0
	}))
}

// find returns the row with a key or, if there is none, where it would go.
func (r *reader) find(key sortKey) (row int64, found bool) {
	for row = r.search(key.path); row < r.table.rows && r.err == nil; row++ {
		if order := r.key(row).compare(key); order >= 0 {
			return row, order == 0 && r.err == nil
		}
	}
	return row, false
}

// The ID of a row is 2 more than its number, but the root's is view.Root.
func idOf(row int64) view.ID { return view.ID(row + 2) }

// row fails the reader for an ID that is not the table's.
func (r *reader) row(id view.ID) int64 {
	t := r.table
	if id != view.Root {
		if id == 0 || int64(id)-2 >= t.rows {
			r.fail(syscall.ENOENT)
		}
		return int64(id) - 2
	}
	if t.root.Load() == 0 {
		row, found := r.find(sortKey{path: "."})
		if !found || r.kind(row) != syscall.S_IFDIR {
			r.fail(corrupt.Errorf("%s: it has no row for the top directory; pack the tree again", t.shards[0].Name()))
			return 0
		}
		t.root.Store(row + 1)
	}
	return t.root.Load() - 1
}
