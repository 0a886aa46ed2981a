package readahead

import (
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/memtree"
	"github.com/parquetfs/parquetfs/internal/view"
)

func TestADirectoryIsListedOnceItsLookupsHavePaidForIt(t *testing.T) {
	for entries, want := range map[int]int{10: 8, 128: 8, 129: 16, 5000: 512, maxSiblings + 1: 0} {
		synctest.Test(t, func(t *testing.T) {
			var files []*memtree.Node
			for f := range entries {
				files = append(files, memtree.File(fmt.Sprint(f), "x"))
			}
			k := &kernel{memtree.New(memtree.Dir("d", files...)), map[view.ID]string{}, map[string]bool{}}
			dir := testutil.Must(view.Resolve(t.Context(), k, "d"))
			k.paths[dir] = "d"
			a := New(k, func() (Prefetcher, error) { return k, nil })
			go func() { _ = a.Run(t.Context()) }()
			got := 0
			for n := 1; n < 2000 && got == 0; n++ {
				a.Looked(dir)
				synctest.Wait()
				if _, listed := k.cached["d"]; listed {
					got = n - warmUp
				}
			}
			if got != want || k.cached["d"] {
				t.Errorf("%d entries were listed after %d lookups, want %d", entries, got, want)
			}
		})
	}
}
