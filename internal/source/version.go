package source

import (
	"context"
	"errors"

	"github.com/parquetfs/parquetfs/internal/source/shard"
	"github.com/parquetfs/parquetfs/internal/view"
)

// version is one version of a Writable. It is a view.Table.
type version struct {
	*Source
	editable shard.Editable
	state    state
	sharded  bool
}

func (v *version) Exists() bool                                     { return len(v.layout.folders[0].members) > 0 }
func (v *version) Sharded() bool                                    { return v.sharded }
func (v *version) MaxFileSize() int64                               { return v.editable.MaxFileSize() }
func (v *version) Allow(ctx context.Context, p view.Proposal) error { return v.editable.Allow(ctx, p) }
func (v *version) State() []byte                                    { return v.stateWith(v.editable.Pins()) }

func (v *version) stateWith(pins []byte) []byte {
	st := v.state
	st.Pins = pins
	return st.encode()
}

func (v *version) Write(ctx context.Context, edits view.Edits, create view.Create) (view.Written, error) {
	written, err := v.editable.Write(ctx, edits, create)
	written.State = v.stateWith(written.State)
	return written, err
}

// Close leaves open what the versions share.
func (v *version) Close() (err error) {
	for _, m := range v.layout.members() {
		if m.file != nil {
			err = errors.Join(err, m.file.Close())
		}
	}
	return err
}
