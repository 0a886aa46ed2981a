package source

import (
	"context"
	"errors"
	"fmt"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/store"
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

func (v *version) Unstored() []string {
	if v.foreign == nil {
		return nil
	}
	return v.foreign.Unstored()
}

func (v *version) LargestShard() (size int64) {
	if v.foreign != nil {
		return v.foreign.LargestShard()
	}
	for _, shard := range v.catalog.Shards() {
		// Opening the version has loaded them all.
		if file, err := shard.Load(v.env.Opener); err == nil {
			size = max(size, file.Object.Info().Size)
		}
	}
	return size
}

// checkExternal refuses options under which a commit must not write external files.
func (v *version) checkExternal(o schema.Options) error {
	location := v.writable.location
	err := o.CheckExternal(v.writable.encryption != nil)
	if o.WritesExternal() && store.IsRemote(location) {
		err = fmt.Errorf("%w; pass %v to keep new files in the table, or edit a copy on disk", publish.ErrRemoteExternals, setting.ExternalThreshold.To("never"))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", store.Display(location), err)
	}
	return nil
}

// write has the editor write the drafts of a successor.
func (v *version) write(ctx context.Context, edits view.Edits, create view.Create) (view.Written, error) {
	written, err := v.withExternals(ctx, func() (view.Written, error) { return v.editor.Write(ctx, edits, create) })
	if errors.Is(err, parquet.ErrTooLarge) {
		err = fmt.Errorf("%w to `parquetfs commit` after `umount`, or remove the file", schema.Options{}.Advise(err, v.writable.encryption != nil))
	}
	if err != nil {
		return written, err
	}
	if v.foreign != nil {
		v.writable.lastWriter.Store(v.foreign)
	} else {
		// Counts are not worth failing for, and an entry whose name is lost has none.
		_ = v.describePacked(ctx, edits, func(c change.Change) { written.Counts.Add(c.Kind) })
	}
	return written, nil
}

// withExternals puts the external files in place that write's drafts name.
func (v *version) withExternals(ctx context.Context, write func() (view.Written, error)) (view.Written, error) {
	v.writing.Lock()
	defer v.writing.Unlock()
	v.externals.Begin(ctx)
	defer v.externals.Close()
	written, err := write()
	if err != nil {
		return written, err
	}
	written.Copied += v.externals.Written()
	return written, v.externals.Publish()
}
