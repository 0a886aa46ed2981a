package publish

import (
	"context"
	"crypto/sha256"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/parquetfs/parquetfs/internal/store"
)

// Pruned counts the external files that were removed, and those that were kept.
type Pruned struct{ Removed, Bytes, Kept int64 }

// Prune removes the regular files of a folder that are named by a SHA-256 which is not
// wanted, and then the folder if it is empty. The caller holds the lock of its table.
// A dry run only counts.
func Prune(ctx context.Context, folder string, isWanted func([sha256.Size]byte) bool, dryRun bool, count *Pruned) error {
	if !dryRun {
		defer tidyExternal(folder)
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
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
			info, err := root.Lstat(entry.Name())
			if err == nil && !dryRun {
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

// tidyExternal removes a folder's drafts, those of a writer that was killed too, and
// then the folder if it is empty.
func tidyExternal(folder string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if isDraftName(entry.Name()) {
			_ = os.RemoveAll(filepath.Join(folder, entry.Name()))
		}
	}
	if info, err := os.Lstat(folder); err == nil && info.IsDir() {
		_ = os.Remove(folder)
	}
}
