package job

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/view"
)

// Verified counts the files that passed.
type Verified struct{ Files, Bytes int64 }

type verifier struct {
	source   *source.Source
	problem  func(error)
	progress func(int64)
	Verified
	census   *source.Census
	troubled bool
}

// Verify checks every value against its checksum, and then every page and page
// index of every column. It goes on past each fault, which it gives to problem.
func Verify(ctx context.Context, s *source.Source, problem func(error), progress func(bytes int64)) (Verified, error) {
	v := &verifier{source: s, progress: progress, census: s.NewCensus()}
	v.problem = func(err error) {
		v.troubled = true
		problem(err)
	}
	v.directory(ctx, view.Root, ".")
	if !v.troubled && ctx.Err() == nil {
		v.census.Check(v.problem)
	}
	for _, shard := range s.Catalog().Shards() {
		// A file that does not open has failed its directory's listing.
		if file, err := shard.Load(s.Env()); err == nil {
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

func (v *verifier) directory(ctx context.Context, id view.ID, path string) {
	err := v.source.List(ctx, id, 0, func(e view.Entry) bool {
		child := naming.Join(path, e.Name)
		v.census.Count(e.ID)
		if err := v.entry(ctx, e); err != nil {
			v.problem(&fs.PathError{Op: "verify", Path: child, Err: err})
		}
		if e.Type == syscall.S_IFDIR {
			v.directory(ctx, e.ID, child)
		}
		return ctx.Err() == nil
	})
	if err != nil {
		v.problem(fmt.Errorf("cannot list %s: %w", path, err))
	}
}

func (v *verifier) entry(ctx context.Context, e view.Entry) error {
	attr, err := v.source.Stat(ctx, e.ID)
	if err != nil {
		return err
	}
	_, err = v.source.Xattrs(ctx, e.ID)
	switch e.Type {
	case syscall.S_IFLNK:
		_, linkErr := v.source.Readlink(ctx, e.ID)
		err = errors.Join(err, linkErr)
	case syscall.S_IFREG:
		if err = errors.Join(err, v.source.Verify(ctx, e.ID)); err == nil {
			v.Files++
			v.Bytes += attr.Size
		}
		if v.progress != nil {
			v.progress(attr.Size)
		}
	}
	return err
}
