package workspace

import (
	"fmt"

	"github.com/parquetfs/parquetfs/internal/overlay"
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
	if waiting, _ := Await(location, cacheDir); waiting {
		return fmt.Errorf("%s was left as it is, since replacing it would strand the edits that are waiting in its journal; "+
			"to apply them, run: parquetfs commit %[1]s", store.Display(location))
	}
	return nil
}
