package publish

import (
	"context"
	"crypto/sha256"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
)

// What a folder of external files has in it while it is held.
const (
	externalLock   = DraftPrefix + "lock"
	externalDrafts = DraftPrefix + "files"
)

// ErrHeld is the error for a folder of external files that a writer is adding to.
var ErrHeld = errors.New("a table is being written with it; try again when that has ended")

// HeldFolder is a folder of external files that nobody else is adding to or
// removing from. The lock covers the time in which a file is there for a table that
// is not in place yet.
type HeldFolder struct {
	path string
	lock *os.File
}

// HoldFolder locks a folder that exists, or fails with ErrHeld.
func HoldFolder(folder string) (*HeldFolder, error) {
	name := filepath.Join(folder, externalLock)
	for {
		lock, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE|sys.NoFollow, 0o666)
		if err != nil {
			return nil, store.Failure(folder, store.WithoutPath(err))
		}
		taken, err := sys.TryLock(lock)
		// The last holder removes the file before it lets go.
		if taken && isAt(lock, name) {
			return &HeldFolder{folder, lock}, nil
		}
		if _ = lock.Close(); err != nil {
			return nil, store.Failure(folder, err)
		} else if !taken {
			return nil, store.Failure(folder, ErrHeld)
		}
	}
}

func isAt(f *os.File, path string) bool {
	held, err := f.Stat()
	named, namedErr := os.Lstat(path)
	return err == nil && namedErr == nil && os.SameFile(held, named)
}

func pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(50 * time.Millisecond):
		return nil
	}
}

func (h *HeldFolder) drafts() string { return filepath.Join(h.path, externalDrafts) }

// Pruned counts the external files that were removed, and those that were kept.
type Pruned struct{ Removed, Bytes, Kept int64 }

// Prune removes the regular files that are named by a SHA-256 which is not wanted.
func (h *HeldFolder) Prune(ctx context.Context, isWanted func([sha256.Size]byte) bool, count *Pruned) error {
	// By its handle, since a job may put a whole new folder of shards in place.
	root, err := os.OpenRoot(h.path)
	if err != nil {
		return err
	}
	defer root.Close()
	if !isAt(h.lock, h.lock.Name()) {
		return store.Failure(h.path, ErrHeld)
	}
	entries, err := fs.ReadDir(root.FS(), ".")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		switch sum, isSum := store.ParseSum(entry.Name()); {
		case ctx.Err() != nil:
			return ctx.Err()
		case !isSum || !entry.Type().IsRegular():
		case isWanted(sum):
			count.Kept++
		default:
			var info fs.FileInfo
			if info, err = root.Lstat(entry.Name()); err == nil {
				err = root.Remove(entry.Name())
			}
			if err != nil {
				return err
			}
			count.Removed++
			count.Bytes += info.Size()
		}
	}
	return nil
}

// Release removes the drafts, those of a writer that was killed too, and then the
// folder if it is empty.
func (h *HeldFolder) Release() {
	_ = os.RemoveAll(h.drafts())
	err := os.Remove(h.lock.Name())
	if _ = h.lock.Close(); err != nil { // Windows removes no open file
		_ = os.Remove(h.lock.Name())
	}
	if info, err := os.Lstat(h.path); err == nil && info.IsDir() {
		_ = os.Remove(h.path)
	}
}
