package source

import (
	"context"

	"github.com/parquetfs/parquetfs/internal/task"
	"github.com/parquetfs/parquetfs/internal/view"
)

// CanMove is false for a table whose editor must be asked about each entry.
func (v *version) CanMove(ctx context.Context, dir view.ID, room int) bool {
	mover, ok := v.editor.(view.Mover)
	if !ok {
		return false
	}
	can, err := task.Await(ctx, func() (bool, error) { return mover.CanMove(ctx, dir, room), nil })
	return can && err == nil
}

func (v *version) LargestShard() (size int64) {
	for _, shard := range v.catalog.Shards() {
		// Opening the version has loaded them all.
		if file, err := shard.Load(v.env); err == nil {
			size = max(size, file.Object.Info().Size)
		}
	}
	return size
}
