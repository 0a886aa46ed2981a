package job

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/checksum"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/view"
)

// Verified is what a check found, other than faults.
type Verified struct {
	// Files and Bytes count the files that passed, and Checksummed those of them
	// that have a checksum of their own.
	Files, Bytes, Checksummed int64
	// Pages adds up the findings of every chunk, but keeps only the first notes.
	Pages parquet.Findings
	// MoreNotes counts the rest.
	MoreNotes int64
}

const maxNotes = 10

type verifier struct {
	source   *source.Source
	problem  func(error)
	progress func(int64)
	Verified
	census *source.Census
}

// Verify checks every value against its checksum, and every page and page index
// of every column. It goes on past each fault, which it gives to problem.
func Verify(ctx context.Context, s *source.Source, problem func(error), progress func(bytes int64)) (Verified, error) {
	v := &verifier{source: s, problem: problem, progress: progress, census: s.NewCensus()}
	// Other writers' pages come first, so that no wrong hint shapes the tree.
	v.pages(ctx, false)
	v.directory(ctx, view.Root, ".")
	if ctx.Err() == nil {
		v.census.Check(v.problem)
		s.Catalog().CheckCards(s.Env().Opener, v.problem)
	}
	v.pages(ctx, true)
	return v.Verified, ctx.Err()
}

func (v *verifier) pages(ctx context.Context, ours bool) {
	for _, shard := range v.source.Catalog().Shards() {
		if ctx.Err() != nil {
			return
		}
		// A file that does not open fails its directory's listing.
		if file, err := shard.Load(v.source.Env().Opener); err == nil && file.HasDigests() == ours {
			for group := range file.RowGroups() {
				for _, column := range file.Schema().Columns() {
					if chunk, err := file.Chunk(group, column); err != nil {
						v.problem(err)
					} else if ctx.Err() == nil {
						v.add(chunk.Verify(ctx, v.problem))
					}
				}
			}
		}
	}
}

func (v *Verified) add(found parquet.Findings) {
	v.Pages.Stored += found.Stored
	v.Pages.Checksummed += found.Checksummed
	kept := min(len(found.Notes), maxNotes-len(v.Pages.Notes))
	v.Pages.Notes = append(v.Pages.Notes, found.Notes[:kept]...)
	v.MoreNotes += int64(len(found.Notes) - kept)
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
		err = errors.Join(err, v.source.Verify(ctx, e.ID))
		if err == nil {
			v.Files++
			v.Bytes += attr.Size
			if sum, _ := v.source.Checksum(ctx, e.ID); checksum.Known(sum) {
				v.Checksummed++
			}
		}
		if v.progress != nil {
			v.progress(attr.Size)
		}
	}
	return err
}
