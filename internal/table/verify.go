package table

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/packed"
	"github.com/parquetfs/parquetfs/internal/view"
)

// Verified counts the files that passed.
type Verified struct{ Files, Bytes int64 }

type verifier struct {
	ctx      context.Context
	source   *Source
	problem  func(error)
	progress func(int64)
	Verified
	entries  map[*folder]int64
	troubled bool
}

// Verify checks every value against its checksum, and then every page and page
// index of every column. It goes on past each fault, which it gives to problem.
func (s *Source) Verify(ctx context.Context, problem func(error), progress func(bytes int64)) (Verified, error) {
	v := &verifier{ctx: ctx, source: s, progress: progress, entries: map[*folder]int64{}}
	v.problem = func(err error) {
		v.troubled = true
		problem(err)
	}
	v.directory(view.Root, ".")
	v.checkReachable()
	for _, m := range s.layout.members() {
		// A file that does not open has failed its folder's listing.
		if file, err := m.load(s.env); err == nil {
			for group := range file.RowGroups() {
				for _, column := range file.Schema().Columns() {
					if chunk, err := file.Chunk(group, column); err != nil {
						v.problem(err)
					} else if ctx.Err() == nil {
						chunk.Verify(ctx, v.problem)
					}
				}
			}
		}
	}
	return v.Verified, ctx.Err()
}

func (v *verifier) directory(id view.ID, path string) {
	err := v.source.List(id, 0, func(e view.Entry) bool {
		child := packed.Join(path, e.Name)
		f, _ := v.source.split(e.ID)
		v.entries[f]++
		if err := v.entry(e); err != nil {
			v.problem(&fs.PathError{Op: "verify", Path: child, Err: err})
		}
		if e.Type == syscall.S_IFDIR {
			v.directory(e.ID, child)
		}
		return v.ctx.Err() == nil
	})
	if err != nil {
		v.problem(fmt.Errorf("cannot list %s: %w", path, err))
	}
}

func (v *verifier) entry(e view.Entry) error {
	attr, err := v.source.Stat(e.ID)
	if err != nil {
		return err
	}
	_, err = v.source.Xattrs(e.ID)
	switch e.Type {
	case syscall.S_IFLNK:
		_, linkErr := v.source.Readlink(e.ID)
		err = errors.Join(err, linkErr)
	case syscall.S_IFREG:
		t, local := v.source.inTable(e.ID)
		if err = errors.Join(err, t.Verify(local)); err == nil {
			v.Files++
			v.Bytes += attr.Size
		}
		if v.progress != nil {
			v.progress(attr.Size)
		}
	}
	return err
}

// checkReachable finds rows of a packed tree that no listing leads to.
func (v *verifier) checkReachable() {
	for _, f := range v.source.layout.folders {
		t := f.table.Load()
		if t == nil || v.troubled || v.ctx.Err() != nil {
			continue
		}
		seen := v.entries[f]
		if f.number == 0 {
			seen++ // no listing holds the top
		}
		if own, ok := (*t).(*packed.Table); ok && own.Rows() != seen {
			v.problem(corrupt.Errorf("%s: only %d of the table's %d rows are in a directory; show the rest with --column file",
				f.members[0].file.Name(), seen, own.Rows()))
		}
	}
}
