package serve

import (
	"net/http"

	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/where"
)

// newFilter tests files one by one against the text of the page's box. Opening the
// source again under it would cost a whole listing, and its memory, for each text.
func (x *exchange) newFilter(text string) (func(entry) (bool, error), error) {
	if text == "" {
		return nil, nil
	}
	condition, err := where.Parse(text)
	if err != nil {
		return nil, refusal{http.StatusBadRequest, err.Error()}
	}
	// Only the last is kept: each holds its shard's footer, which the cache may have let go.
	var file *datafile.File
	var cursor *where.Cursor
	return func(e entry) (bool, error) {
		origin, err := x.tree.Origin(x.ctx, e.id)
		if err != nil || origin.File == nil {
			return false, err
		}
		if origin.File != file {
			filters, err := condition.BindShards(where.Shard{File: origin.File.File, Classes: origin.File.Classes()})
			if err != nil {
				return false, refusal{http.StatusBadRequest, err.Error()}
			}
			file, cursor = origin.File, filters[0].Cursor()
		}
		return cursor.Keeps(origin.Row)
	}, nil
}
