package foreign

import (
	"context"

	"github.com/parquetfs/parquetfs/internal/source/packed"
	"github.com/parquetfs/parquetfs/internal/view"
)

// Data implements view.Tree. It takes a file that fails for data, so that reading it
// gives the reason.
func (t *table) Data(ctx context.Context, id view.ID, off int64) (view.Range, error) {
	rest, err := view.Rest(ctx, t, id, off)
	size := off + rest.Size
	if err != nil || rest.Size == 0 || size <= packed.MaxLoaded {
		return rest, err
	}
	e, g, err := t.locate(id)
	if err != nil || e.kind == metadataFile {
		return rest, err
	}
	r := g.takeReader(int(e.slot))
	defer g.readers.Put(r)
	if content, err := r.open(); err == nil {
		if start, end, err := view.DataIn(content, size, off); err == nil {
			return view.Range{Off: start, Size: end - start}, nil
		}
	}
	return rest, nil
}
