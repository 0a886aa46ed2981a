package packed

import (
	"context"

	"github.com/parquetfs/parquetfs/internal/view"
)

// Data implements view.Tree.
func (t *Table) Data(ctx context.Context, id view.ID, off int64) (view.Range, error) {
	return view.Rest(ctx, t, id, off)
}
