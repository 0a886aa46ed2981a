package workspace

import (
	"context"
	"errors"
	"io/fs"

	"github.com/parquetfs/parquetfs/internal/overlay"
	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/source/catalog"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/option"
)

// ErrConflict is matched by the error for a source that someone else has changed.
var ErrConflict = overlay.ErrConflict

// WaitingUnder is Await for all the names of a table. It returns those under which edits
// are waiting, such as one of a folder's shards. It fails if a server has them.
func WaitingUnder(ctx context.Context, location, cacheDir string) ([]string, error) {
	s, err := publish.LocateStaging(location, cacheDir)
	if err != nil {
		return nil, err
	}
	if err := s.CheckNotServed(); err != nil {
		return nil, err
	}
	return s.Await(ctx)
}

// Await waits for a writer that is unmounted but still committing a source, and
// never for a live mount. It reports whether edits are waiting in a journal that
// nobody holds. cacheDir matters only for a remote source.
func Await(location, cacheDir string) (waiting bool, err error) {
	return overlay.Await(location, cacheDir)
}

// Hold keeps every other writer away from a table, until the lock is released. It fails
// if one has the table, if edits are waiting, or if others count on the table's bytes.
func Hold(ctx context.Context, location string, read option.Read) (*publish.Lock, error) {
	if err := CheckReplace(location, read); err != nil {
		return nil, err
	}
	return publish.Hold(ctx, location, read.CacheDir)
}

// CheckReplace says why a job may not write its output at location: others count on the
// bytes that are there. A new file may be written anywhere, since it replaces nothing.
func CheckReplace(location string, read option.Read) error {
	s := store.New(store.ConfigFor(read))
	defer s.Close()
	refusal := catalog.CheckUnshared(s, location)
	if refusal != nil {
		if _, err := s.Open(location); errors.Is(err, fs.ErrNotExist) {
			return nil
		}
	}
	return refusal
}
