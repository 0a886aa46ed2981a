package packed

import (
	"context"
	"fmt"
	"strings"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/view"
)

// Allow implements view.Editor. It refuses a value that does not fit its column, and
// what touches lost names: an entry among them could not be put in order, and might
// be there already.
func (e editor) Allow(_ context.Context, p view.Proposal) error {
	if err := e.allowColumns(p); err != nil {
		return err
	}
	if p.Action == view.Link {
		if err := e.canShare(); err != nil {
			return view.Refuse(syscall.EPERM, err)
		}
	}
	r := e.reader()
	var why error
	if p.Action == view.Add || p.Action == view.Link || p.Action == view.Move {
		if _, found, lost := r.place(keyOf(p.Path)); lost != nil && !found {
			why = lost.err
		}
	}
	if p.From != 0 && r.row(p.From) == noRow {
		_, why = r.whyNoRow(r.path(p.From))
	}
	if why != nil {
		r.fail(fmt.Errorf("%w: %w", syscall.EIO, why))
	}
	return r.release()
}

// CanMove implements view.Mover.
func (e editor) CanMove(ctx context.Context, dir view.ID, room int) bool {
	r := e.reader()
	fits := len(r.gaps()) == 0 && !e.damaged.Load()
	if dir == view.Root {
		return r.release() == nil && fits && room >= view.MaxDepth
	}
	top := keyOf(r.directory(dir)).path
	if deepest := strings.Count(top, "/") + room; deepest+1 < view.MaxDepth {
		for row, end := r.search(top+"/"), r.search(top+"0"); row < end && fits && r.err == nil; row++ {
			fits = strings.Count(r.key(row).path, "/") <= deepest && ctx.Err() == nil
		}
	}
	return r.release() == nil && fits
}
