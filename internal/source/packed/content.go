package packed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/cache"
	"github.com/parquetfs/parquetfs/internal/checksum"
	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/view"
)

// The kinds of cache entry that a table owns.
const (
	kindDistances uint32 = iota
	kindPassed
)

// content is the bytes of a file, checked as far as they need to be.
type content struct {
	id view.ID
	// blob is empty if external is set.
	blob     parquet.Blob
	external *external
	// passedCRC is set for the value of a page that has passed a check of its own.
	passedCRC bool
}

func (c *content) ReadAt(p []byte, off int64) (int, error) {
	if c.external != nil {
		return c.external.ReadAt(p, off)
	}
	return c.blob.ReadAt(p, off)
}

// Data implements view.Sparse, so that a check costs only the data.
func (c *content) Data(off int64) (start, end int64, err error) {
	if c.external != nil {
		return off, c.external.Size(), nil
	}
	return view.DataIn(c.blob, c.blob.Size(), off)
}

func (c *content) Size() int64 {
	if c.external != nil {
		return c.external.Size()
	}
	return c.blob.Size()
}

// ReadAt implements view.Tree.
func (t *Table) ReadAt(ctx context.Context, id view.ID, p []byte, off int64) (int, error) {
	r := t.reader()
	row := r.row(id)
	if r.opened.id != id {
		opened := r.open(row)
		if r.err == nil && !opened.blob.Checked() && !t.env.Options.NoVerify && (!opened.passedCRC || !r.salvagesWithoutChecksum(row)) {
			r.verifyOnce(row, opened)
		}
		if r.err != nil {
			return 0, r.release()
		}
		opened.id = id
		r.opened = opened
	}
	n, err := r.opened.ReadAt(p, off)
	if !errors.Is(err, io.EOF) {
		r.failRow(row, err)
	}
	return n, r.release()
}

// Verify implements datafile.Tree. For a directory it reports lost attributes, which
// Stat does not.
func (t *Table) Verify(ctx context.Context, id view.ID) error {
	r := t.reader()
	row := r.row(id)
	if r.kind(row) == syscall.S_IFDIR {
		if attr, damage := r.stat(id); damage != nil {
			r.fail(r.lostAttributes(id, attr.Ino, damage))
		}
	}
	r.verified(row)
	return r.release()
}

func (r *reader) salvagesWithoutChecksum(row int64) bool {
	return r.table.env.Options.Salvage && r.try(func() { r.checksum(row) }) != nil
}

func (r *reader) verifyOnce(row int64, opened content) {
	key := r.passedKey(row, opened)
	if r.err != nil {
		return
	}
	_, err := cache.Load(r.table.env.Cache(), key, func() (struct{}, int64, error) {
		r.verify(row, opened)
		return struct{}{}, 0, r.err
	})
	r.fail(err)
}

func (r *reader) verify(row int64, opened content) {
	sum := string(r.checksum(row))
	if r.err != nil {
		return
	}
	err := checksum.Verify(&opened, opened.Size(), sum)
	if errors.Is(err, checksum.ErrMismatch) {
		if opened.external != nil {
			err = fmt.Errorf("%s: %w", opened.external.name, err)
		}
		err = fmt.Errorf("%s: %w", r.table.shardOf(row).Name(), err)
	}
	r.failRow(row, err)
}

// open finds a file's bytes. After damage it tries slower ways, which depend on
// other pages.
func (r *reader) open(row int64) (opened content) {
	switch r.kind(row) {
	case syscall.S_IFDIR:
		r.fail(syscall.EISDIR)
	case syscall.S_IFLNK:
		r.fail(syscall.EINVAL)
	}
	row = r.holder(row)
	var length int64
	var offset parquet.Entry
	damage := r.try(func() { length = r.length(row) })
	if damage != nil {
		length = parquet.UnknownSize
	}
	damage = cmp.Or(damage, r.try(func() { offset = r.cell(schema.OffsetColumn, row) }))
	switch {
	case r.err != nil || length == 0:
		return content{passedCRC: true}
	case offset.Value != nil:
		return content{blob: r.openSelfReference(row, offset.Int(), length)}
	}
	if uri := r.uri(row); uri != "" {
		return content{external: r.openExternal(row, uri, length)}
	}
	cursor, local := r.cursor(schema.InlineColumn, row)
	if damage == nil {
		damage = r.try(func() { opened.blob = r.openByLengths(cursor, local, row, length) })
	}
	if damage != nil {
		return r.openDamaged(local, row, length, damage)
	}
	opened.passedCRC = true
	return opened
}

// openDamaged finds an inline value that the lengths did not lead to. If no other way
// works either, it fails with the first damage. length may be parquet.UnknownSize.
func (r *reader) openDamaged(local, row, length int64, damage error) content {
	var blob parquet.Blob
	lost := r.try(func() { blob = r.openByLevels(row) })
	if lost == nil && (length < 0 || blob.Size() == length) {
		return content{blob: blob, passedCRC: true}
	}
	if length < 0 || r.try(func() { blob = r.openUnchecked(local, row, length) }) != nil {
		r.fail(damage)
	}
	return content{blob: blob}
}

// openByLevels needs no other column, but all of the value's page.
func (r *reader) openByLevels(row int64) parquet.Blob {
	cursor, local := r.cursor(schema.InlineColumn, row)
	blob, err := cursor.Blob(local, 0)
	r.failRow(row, err)
	return blob
}

// openUnchecked takes a value from a page that fails its CRC, if the value matches
// its own checksum.
func (r *reader) openUnchecked(local, row, length int64) (blob parquet.Blob) {
	file, err := r.table.shardOf(row).unchecked()
	r.fail(err)
	if !checksum.Known(string(r.cell(schema.ChecksumColumn, row).Value)) {
		r.fail(errUnrecoverable)
	}
	if r.err == nil {
		blob = r.openByLengths(file.Cursor(file.Schema().Columns()[schema.InlineColumn]), local, row, length)
		r.verifyOnce(row, content{blob: blob})
	}
	return blob
}

// borrowed is an object that someone else closes.
type borrowed struct{ store.Object }

func (borrowed) Close() error { return nil }

func openUnchecked(env *datafile.Env, f *datafile.File) (*datafile.File, error) {
	options := env.Options
	options.NoVerify = true
	env, err := env.With(options)
	if err != nil {
		return nil, err
	}
	return env.Open(borrowed{f.Object}, f.Location, "")
}

// openByLengths goes straight to a value, and so needs only the frames that hold it.
func (r *reader) openByLengths(cursor *parquet.Cursor, local, row, length int64) parquet.Blob {
	page, first, rows, err := cursor.DecompressedPage(local)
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
		if r.kind(row) != syscall.S_IFREG || !r.isInline(row) {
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
	if offset < 0 {
		r.failRow(row, corrupt.Errorf("%s: its bytes were lost to damage; remove the file, or restore it from a backup", p.Name()))
	}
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
