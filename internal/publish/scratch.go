package publish

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/parquetfs/parquetfs/internal/sys"
)

// makeScratch makes the hidden folder that the shards fill. It first removes those that killed
// jobs left for the same output, which it knows by their having no lock.
func (d *Output) makeScratch() error {
	parent := filepath.Dir(d.path)
	sum := sha256.Sum256([]byte(filepath.Base(d.path)))
	prefix := fmt.Sprintf("%s%x-", DraftPrefix, sum[:8])
	newPath := func() string { return filepath.Join(parent, prefix+rand.Text()) }
	entries, _ := os.ReadDir(parent) // a folder may be writable but not readable
	for _, e := range entries {
		if !e.IsDir() || !strings.HasPrefix(e.Name(), prefix) {
			continue
		}
		if abandoned := sys.LockFolder(filepath.Join(parent, e.Name())); abandoned != nil {
			// Another machine's lock may not show here. Its job must then fail, not publish a part.
			if doomed := newPath(); os.Rename(abandoned.Name(), doomed) == nil {
				_ = os.RemoveAll(doomed)
			}
			_ = abandoned.Close()
		}
	}
	d.scratch = newPath()
	if err := os.Mkdir(d.scratch, 0o777); err != nil {
		return err
	}
	d.scratchLock = sys.LockFolder(d.scratch)
	return nil
}
