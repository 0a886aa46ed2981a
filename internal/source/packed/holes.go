package packed

import (
	"context"

	"github.com/parquetfs/parquetfs/internal/view"
)

// Data implements view.Tree. It takes a damaged file for data, so that reading it fails.
func (t *Table) Data(ctx context.Context, id view.ID, off int64) (view.Range, error) {
	rest, err := view.Rest(ctx, t, id, off)
	if err != nil || rest.Size == 0 || off+rest.Size <= MaxLoaded {
		return rest, err
	}
	r := t.reader()
	data := rest
	if r.try(func() { data = r.data(r.row(id), rest) }) != nil {
		data = rest
	}
	return data, r.release()
}

// data returns the first stretch of the rest of a file that is not a hole.
func (r *reader) data(row int64, rest view.Range) view.Range {
	opened := r.open(row)
	if r.err != nil || opened.external != nil {
		return rest
	}
	blob := opened.blob
	start, end, err := view.DataIn(blob, rest.Off+rest.Size, rest.Off)
	r.failRow(row, err)
	data := view.Range{Off: start, Size: end - start}
	if data != rest && !blob.Checked() && !r.table.env.Options.NoVerify {
		r.verifyOnce(row, opened)
	}
	return data
}
