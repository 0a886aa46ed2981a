package source

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/edit"
	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/task"
	"github.com/parquetfs/parquetfs/internal/view"
)

// version is one version of a Writable. It is a view.Table.
type version struct {
	*Source
	// editor is that of its one table, whose State is only a part of the version's.
	editor          view.Editor
	state           state
	sharded, exists bool
	// foreign is the editor of another writer's table, and nil for a packed tree.
	foreign *edit.Version

	writable  *Writable
	externals *publish.Externals
	// writing guards externals: a write whose caller has given up may still be running.
	writing sync.Mutex
}

func (v *version) Exists() bool       { return v.exists }
func (v *version) IsForeign() bool    { return v.foreign != nil }
func (v *version) Sharded() bool      { return v.sharded }
func (v *version) MaxFileSize() int64 { return v.editor.MaxFileSize() }
func (v *version) State() []byte      { return v.stateWith(v.editor.State()) }

func (v *version) stateWith(pins []byte) []byte {
	st := v.state
	st.Pins = pins
	encoded, _ := json.Marshal(st) // plain data cannot fail
	return encoded
}

func (v *version) Allow(ctx context.Context, p view.Proposal) error {
	if _, hasLinks := v.editor.(linker); p.Action == view.Link && !hasLinks {
		return view.Refuse(syscall.EPERM, errors.New("this table has no place for hard links; copy the file, or run `parquetfs convert` first"))
	}
	if v.needsAwait(ctx) {
		return awaitDone(ctx, func(ctx context.Context) error { return v.editor.Allow(ctx, p) })
	}
	return v.editor.Allow(ctx, p)
}

func (v *version) Write(ctx context.Context, edits view.Edits, create view.Create) (written view.Written, err error) {
	g := &gate{ctx: ctx}
	edits.Removed, edits.Put = slices.Clone(edits.Removed), slices.Clone(edits.Put)
	for i, put := range edits.Put {
		if put.Content != nil {
			edits.Put[i].Content = gatedContent{g, put.Content, put.Attr.Size}
		}
	}
	edits.History = slices.Clone(edits.History)
	for i, step := range edits.History {
		if step.Content != nil {
			edits.History[i].Content = gatedContent{g, step.Content, step.Size}
		}
	}
	if v.needsAwait(ctx) {
		defer g.drain()
		written, err = task.Await(ctx, func() (view.Written, error) {
			return v.write(ctx, edits, func() (view.Output, error) {
				out, err := pass(g, create)
				return &gatedOutput{gate: g, out: out}, err
			})
		})
	} else { // a bare output lets the kernel copy what has not changed
		written, err = v.write(ctx, edits, create)
	}
	written.State = v.stateWith(written.State)
	return written, err
}

// Close leaves open what the versions share.
func (v *version) Close() (err error) {
	if v.foreign != nil {
		v.writable.lastWriter.CompareAndSwap(v.foreign, nil)
		return v.foreign.Close()
	}
	for _, shard := range v.catalog.Shards() {
		err = errors.Join(err, shard.Close())
	}
	return err
}
