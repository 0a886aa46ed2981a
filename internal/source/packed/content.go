package packed

import (
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/cache"
	"github.com/parquetfs/parquetfs/internal/checksum"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/parquet"
)

// The kinds of cache entry that a table owns.
const (
	kindDistances uint32 = iota
	kindPassed
)

// content is the bytes of a file, checked as far as they need to be.
type content struct {
	id   view.ID
	blob parquet.Blob
}

// ReadAt implements view.Tree.
func (t *Table) ReadAt(ctx context.Context, id view.ID, p []byte, off int64) (int, error) {
	r := t.reader()
	row := r.row(id)
	if r.opened.id != id {
		blob := r.open(row)
		if r.err == nil && !blob.Checked() && !t.env.Options.NoVerify {
			_, err := cache.Load(t.env.Cache(), cache.Key{Owner: t.owner, Kind: kindPassed, A: row}, func() (struct{}, int64, error) {
				r.verify(row, blob)
				return struct{}{}, 0, r.err
			})
			r.fail(err)
		}
		if r.err != nil {
			return 0, r.release()
		}
		r.opened = content{id, blob}
	}
	n, err := r.opened.blob.ReadAt(p, off)
	if !errors.Is(err, io.EOF) {
		r.failRow(row, err)
	}
	return n, r.release()
}

// Verify implements datafile.Tree.
func (t *Table) Verify(ctx context.Context, id view.ID) error {
	r := t.reader()
	row := r.row(id)
	r.verify(row, r.open(row))
	return r.release()
}

func (r *reader) verify(row int64, blob parquet.Blob) {
	sum := string(r.cell(schema.ChecksumColumn, row).Value)
	if r.err != nil {
		return
	}
	err := checksum.Verify(blob, blob.Size(), sum)
	if errors.Is(err, checksum.ErrMismatch) {
		err = fmt.Errorf("%s: %w", r.table.shardOf(row).Name(), err)
	}
	r.failRow(row, err)
}

func (r *reader) open(row int64) parquet.Blob {
	switch r.kind(row) {
	case syscall.S_IFDIR:
		r.fail(syscall.EISDIR)
	case syscall.S_IFLNK:
		r.fail(syscall.EINVAL)
	}
	length, offset := r.length(row), r.cell(schema.OffsetColumn, row)
	switch {
	case r.err != nil || length == 0:
		return parquet.Blob{}
	case offset.Value != nil:
		return r.openSelfReference(row, offset.Int(), length)
	}
	cursor, local := r.cursor(schema.InlineColumn, row)
	page, first, rows, err := cursor.PlainPage(local)
	if err != nil {
		r.failRow(row, err)
		return parquet.Blob{}
	}
	first += row - local
	distances, err := cache.Load(r.table.env.Cache(), cache.Key{Owner: r.table.owner, Kind: kindDistances, A: first},
		func() ([]uint32, int64, error) { return r.distances(first, rows, page.Size()), 4 * rows, r.err })
	if err != nil {
		r.fail(err)
		return parquet.Blob{}
	}
	return page.Slice(page.Size()-int64(distances[row-first]), length)
}

// distances returns how far from the end of a page each row's value starts. The
// levels come first and have no known size, so the count runs backwards.
func (r *reader) distances(first, rows, pageSize int64) []uint32 {
	const lengthPrefix = 4
	distances := make([]uint32, rows)
	var total int64
	for row := first + rows - 1; row >= first && r.err == nil; row-- {
		if r.kind(row) != syscall.S_IFREG || r.cell(schema.OffsetColumn, row).Value != nil {
			continue
		}
		length := r.length(row)
		if length > pageSize-total-lengthPrefix {
			r.invalid(row, "its length does not fit in its page")
		}
		distances[row-first] = uint32(total + length)
		total += length + lengthPrefix
	}
	return distances
}

func (r *reader) openSelfReference(row, offset, length int64) parquet.Blob {
	p, size := r.table.shardOf(row), r.cell(schema.SizeColumn, row).Int()
	if r.err != nil {
		return parquet.Blob{}
	}
	var blob parquet.Blob
	chunk, err := p.Chunk(p.RowGroupOf(row-p.firstRow), p.payload.Inline)
	if err == nil {
		blob, err = chunk.SelfReference(offset, size, length)
	}
	r.failRow(row, err)
	return blob
}
