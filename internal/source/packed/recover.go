package packed

import (
	"io"
	"slices"
	"strings"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/schema"
)

var errUnrecoverable = corrupt.Errorf("nothing else in the table tells what it held")

// recoverRow is parquet.WriterOptions.RecoverRow. It gives a cell of a damaged page if the rest
// of the table proves what that was.
func (t *Table) recoverRow(from *parquet.File, column *parquet.Node, local int64) (def int, value *io.SectionReader, err error) {
	p := t.shards[slices.IndexFunc(t.shards, func(p *shard) bool { return p.File.File == from })]
	r, row := t.reader(), p.firstRow+local
	switch i := column.Index(); {
	case i == schema.RawPathColumn:
		r.key(row)
	case i == schema.LinkTargetColumn && r.kind(row) != syscall.S_IFLNK:
	case i == schema.XattrNameColumn, i == schema.XattrValueColumn:
		r.entries(i, row) // which succeeds if the footer says that there are none
	case t.hasSharing && i >= schema.HardLinkColumn && i < schema.SharingColumnCount:
		def = r.recoverSharing(i, row)
	case i < schema.URIColumn, i >= schema.ColumnCount:
		r.fail(errUnrecoverable)
	case r.kind(row) == syscall.S_IFREG && !r.isDuplicate(row):
		def, value = column.MaxDef(), r.recoverField(i, row)
		if value == nil {
			def--
		}
	}
	return def, value, r.release()
}

// recoverSharing returns the level of a null, if the row's kind or the footer says that it is one.
func (r *reader) recoverSharing(column int, row int64) (def int) {
	if kind := r.kind(row); kind == syscall.S_IFDIR || column != schema.HardLinkColumn && (kind != syscall.S_IFREG || !r.isDuplicate(row)) {
		return 0
	}
	if r.cell(column, row).Value != nil {
		r.fail(errUnrecoverable)
	}
	if column == schema.HardLinkColumn {
		return 0
	}
	return 1
}

// recoverField returns a field of a file's payload group, or nil if that is null.
func (r *reader) recoverField(column int, row int64) *io.SectionReader {
	switch column {
	case schema.URIColumn:
		if uri := r.uri(row); uri != "" {
			return io.NewSectionReader(strings.NewReader(uri), 0, int64(len(uri)))
		}
	case schema.OffsetColumn:
		if r.try(func() { r.cell(column, row) }) != nil && r.uri(row) == "" {
			r.openByLevels(row)
		}
	case schema.SizeColumn:
		if r.cell(schema.OffsetColumn, row).Value != nil {
			r.fail(errUnrecoverable)
		}
	case schema.ContentTypeColumn:
		if r.try(func() { r.cell(column, row) }) == nil {
			return nil
		}
		blob := r.verified(row)
		head := make([]byte, min(blob.Size(), naming.SniffSize))
		if _, err := blob.ReadAt(head, 0); err != nil {
			r.fail(err)
		}
		if text := contentType(r.key(row).exact(), head); text != "" {
			return io.NewSectionReader(strings.NewReader(text), 0, int64(len(text)))
		}
	case schema.InlineColumn:
		if r.isInline(row) {
			blob := r.verified(row)
			return io.NewSectionReader(blob, 0, blob.Size())
		}
	default:
		r.fail(errUnrecoverable)
	}
	return nil
}

// verified returns the bytes of a file, which match its checksum.
func (r *reader) verified(row int64) *content {
	opened := r.open(row)
	r.verify(row, opened)
	return &opened
}
