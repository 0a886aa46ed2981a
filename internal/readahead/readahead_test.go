package readahead

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/memtree"
	"github.com/parquetfs/parquetfs/internal/view"
)

// kernel is a page cache in front of a tree.
type kernel struct {
	*memtree.Tree
	paths  map[view.ID]string
	cached map[string]bool
}

func (k *kernel) Path(_ context.Context, id view.ID) (string, error) { return k.paths[id], nil }
func (k *kernel) Fetch(path string, bytes int64)                     { k.cached[path] = bytes > 0 }
func (k *kernel) CacheRoom() int64                                   { return math.MaxInt64 }
func (k *kernel) Close()                                             {}

func TestAReaderIsFollowedOnlyInOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var dirs []*memtree.Node
	for _, d := range random.Perm(4) {
		var files []*memtree.Node
		for _, f := range random.Perm(1000) {
			files = append(files, memtree.File(fmt.Sprint(f), "x"))
		}
		dirs = append(dirs, memtree.Dir(fmt.Sprint(d), files...))
	}
	for name, c := range map[string]struct {
		arrange               func([]string)
		leastHits, mostUnread int
	}{
		"listed":   {func([]string) {}, 2900, maxWindow},
		"sorted":   {slices.Sort[[]string], 2900, maxWindow},
		"reversed": {slices.Reverse[[]string], 0, 0},
		"random":   {func(p []string) { random.Shuffle(len(p), func(i, j int) { p[i], p[j] = p[j], p[i] }) }, 0, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			k := &kernel{memtree.New(dirs...), map[view.ID]string{}, map[string]bool{}}
			var order []string
			testutil.Check(t, view.Walk(t.Context(), k, view.Root, ".", func(path string, e view.Entry) error {
				k.paths[e.ID] = path
				if len(path) > 1 {
					order = append(order, path)
				}
				return nil
			}))
			c.arrange(order)
			a := New(k, func() (Prefetcher, error) { return k, nil })
			go func() { _ = a.Run(t.Context()) }()
			hits := 0
			for _, path := range order[:3000] {
				if k.cached[path] {
					hits++
					continue
				}
				a.Read(t.Context(), testutil.Must(view.Resolve(t.Context(), k, path)))
				synctest.Wait()
			}
			unread := slices.DeleteFunc(order[3000:], func(path string) bool { return !k.cached[path] })
			if hits < c.leastHits || len(unread) > c.mostUnread {
				t.Errorf("%s: %d files were ready, and %d were loaded but not read", name, hits, len(unread))
			}
		})
	}
}

func TestListingsAreLoadedAheadOfFindOnly(t *testing.T) {
	var tops []*memtree.Node
	for top := range 40 {
		var subs []*memtree.Node
		for sub := range 24 {
			subs = append(subs, memtree.Dir(fmt.Sprintf("%02d", sub), memtree.File("f", "x")))
		}
		tops = append(tops, memtree.Dir(fmt.Sprintf("%02d", top), subs...))
	}
	for name, c := range map[string]struct {
		arrange               func([]string)
		leastHits, mostUnread int
	}{
		"find":     {func([]string) {}, 560, maxWindow},
		"reversed": {slices.Reverse[[]string], 0, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			k := &kernel{memtree.New(tops...), map[view.ID]string{}, map[string]bool{}}
			var order []string
			testutil.Check(t, view.Walk(t.Context(), k, view.Root, ".", func(path string, e view.Entry) error {
				k.paths[e.ID] = path
				if e.Type == syscall.S_IFDIR && path != "." {
					order = append(order, path)
				}
				return nil
			}))
			c.arrange(order)
			a := New(k, func() (Prefetcher, error) { return k, nil })
			go func() { _ = a.Run(t.Context()) }()
			hits := 0
			for _, path := range order[:600] {
				if _, listed := k.cached[path]; listed {
					hits++
					continue
				}
				a.Listed(t.Context(), testutil.Must(view.Resolve(t.Context(), k, path)))
				synctest.Wait()
			}
			if unread := len(k.cached) - hits; hits < c.leastHits || unread > c.mostUnread {
				t.Errorf("%s: %d listings were ready, and %d were loaded but not read", name, hits, unread)
			}
			for path, hasBytes := range k.cached {
				if hasBytes {
					t.Errorf("%s: the file %s was loaded", name, path)
				}
			}
		})
	}
}
