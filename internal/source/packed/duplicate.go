package packed

import (
	"bytes"
	"strings"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/source/schema"
)

// A duplicate is a file whose bytes are in another row, its holder. It names that
// row's path, and has its checksum. No duplicate is a holder.

// sameAs is what the row of a duplicate has in place of a payload.
type sameAs struct{ path, checksum, contentType string }

// isDuplicate takes the row of a file. Either of two columns can tell.
func (r *reader) isDuplicate(row int64) bool {
	if !r.table.hasSharing {
		// A table that is salvaged may have lost those columns with its footer.
		return r.table.env.Options.Salvage && r.lacksSharingColumns(row)
	}
	var named, holds bool
	lost := r.try(func() { named = r.cell(schema.SameChecksumColumn, row).Value != nil })
	if lost == nil && !named {
		return false
	}
	if alsoLost := r.try(func() { holds = r.cell(schema.ChecksumColumn, row).Value != nil }); alsoLost != nil {
		r.fail(lost)
	}
	return !holds
}

func (r *reader) lacksSharingColumns(row int64) (bare bool) {
	_ = r.try(func() {
		bare = r.table.shardOf(row).Incomplete() != nil && r.cell(schema.ChecksumColumn, row).Value == nil
	})
	return bare
}

// checksum returns that of a file, whichever row has its bytes, and nil for a
// directory or a symbolic link.
func (r *reader) checksum(row int64) []byte {
	if r.table.hasSharing && r.isDuplicate(row) {
		return r.cell(schema.SameChecksumColumn, row).Value
	}
	return r.cell(schema.ChecksumColumn, row).Value
}

func (r *reader) contentType(row int64) []byte {
	if r.table.hasSharing && r.isDuplicate(row) {
		return r.cell(schema.SameTypeColumn, row).Value
	}
	return r.cell(schema.ContentTypeColumn, row).Value
}

// holder returns the row that has the bytes of a file, which is mostly its own.
func (r *reader) holder(row int64) int64 {
	if !r.isDuplicate(row) {
		return row
	}
	if !r.table.hasSharing {
		r.failRow(row, corrupt.Errorf("%s: it is a duplicate, and the column that says of which file is lost", r.table.shardOf(row).Name()))
		return row
	}
	path := string(r.cell(schema.SamePathColumn, row).Value)
	sum := bytes.Clone(r.cell(schema.SameChecksumColumn, row).Value)
	var damage error
	// Names that differ can be escaped alike, and a lost one may be any.
	for other := r.search(path); other < r.table.rows && r.err == nil; other++ {
		key, lost := r.name(other)
		if lost == nil && key.path != path || lost != nil && lost.min > path {
			break
		}
		var same bool
		if alsoLost := r.try(func() { same = bytes.Equal(r.cell(schema.ChecksumColumn, other).Value, sum) }); alsoLost != nil {
			damage, same = alsoLost, lost == nil && !strings.Contains(path, "%")
		}
		_ = r.try(func() { same = same && r.length(other) == r.length(row) })
		if same && !r.isDuplicate(other) {
			return other
		}
	}
	r.fail(damage)
	r.failRow(row, corrupt.Errorf("%s: the row that has its bytes is missing; remove the file, or restore it from a backup", r.table.shardOf(row).Name()))
	return row
}
