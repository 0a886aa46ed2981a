package extract_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/parquetfs/parquetfs/internal/job/extract"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/memtree"
	"github.com/parquetfs/parquetfs/internal/view"
)

// buggy panics when its first entry is read, or its second or the top is
// described.
type buggy struct{ *memtree.Tree }

func (b buggy) ReadAt(ctx context.Context, id view.ID, p []byte, off int64) (int, error) {
	if id == view.Root+1 {
		panic("a bug")
	}
	return b.Tree.ReadAt(ctx, id, p, off)
}

func (b buggy) Stat(ctx context.Context, id view.ID) (view.Attr, error) {
	if id == view.Root+2 || id == view.Root {
		panic("a bug")
	}
	return b.Tree.Stat(ctx, id)
}

func TestAPanicFailsOnlyItsEntry(t *testing.T) {
	target := filepath.Join(t.TempDir(), "out")
	var panics atomic.Int64
	testutil.Check(t, extract.Into(t.Context(), target, buggy{memtree.New(memtree.File("a", "1"), memtree.File("b", "2"), memtree.File("c", "3"))}, extract.Options{
		Progress: func(int64) {},
		Problem: func(err error) {
			if strings.Contains(err.Error(), "panic: a bug") {
				panics.Add(1)
			}
		},
	}))
	if left := testutil.Must(os.ReadDir(target)); panics.Load() != 3 || len(left) != 1 || left[0].Name() != "c" {
		t.Errorf("%d panics were reported, and %v is left", panics.Load(), left)
	}
}
