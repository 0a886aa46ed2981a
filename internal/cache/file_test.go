package cache_test

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/parquetfs/parquetfs/internal/cache"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

func TestFilesAreCheckedAndTheNewestKept(t *testing.T) {
	dir := t.TempDir()
	for i := range 5 {
		path := filepath.Join(dir, strconv.Itoa(i))
		cache.WriteFile(path, make([]byte, 5000), 12_000)
		testutil.Check(t, os.Chtimes(path, time.Time{}, time.Unix(int64(i), 0)))
	}
	if left, _ := os.ReadDir(dir); len(left) != 2 || left[0].Name() != "3" {
		t.Errorf("left: %v", left)
	}
	if data, ok := cache.ReadFile(filepath.Join(dir, "4"), 6000); !ok || len(data) != 5000 {
		t.Errorf("got %d bytes, %t", len(data), ok)
	}
	testutil.Check(t, os.Rename(filepath.Join(dir, "3"), filepath.Join(dir, "4")))
	if _, ok := cache.ReadFile(filepath.Join(dir, "4"), 6000); ok {
		t.Error("a file was believed under another's name")
	}
}
