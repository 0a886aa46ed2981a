package workspace

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/parquetfs/parquetfs/internal/overlay"
	"github.com/parquetfs/parquetfs/internal/source/catalog"
	"github.com/parquetfs/parquetfs/internal/store"
)

// Await waits for a writer that is unmounted but still committing a source, and
// never for a live mount. It reports whether edits are waiting in a journal that
// nobody holds. cacheDir matters only for a remote source.
func Await(location, cacheDir string) (waiting bool, err error) {
	return overlay.Await(location, cacheDir)
}

// CheckReplace says why a job may not write its output at location.
func CheckReplace(location, cacheDir string) error {
	if err := checkUnshared(location, cacheDir); err != nil {
		return err
	}
	if waiting, _ := Await(location, cacheDir); waiting {
		return fmt.Errorf("%s was left as it is, since replacing it would strand the edits that are waiting in its journal; "+
			"to apply them, run: parquetfs commit %[1]s", store.Display(location))
	}
	return nil
}

// checkUnshared lets a new file be written anywhere, since it replaces nothing.
func checkUnshared(location, cacheDir string) error {
	s := store.New(store.Config{CacheDir: cacheDir})
	defer s.Close()
	refusal := catalog.CheckUnshared(s, location)
	if refusal != nil {
		if _, err := s.Open(location); errors.Is(err, fs.ErrNotExist) {
			return nil
		}
	}
	return refusal
}
