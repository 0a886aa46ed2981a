package packed_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/parquetfs/parquetfs/internal/job"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/sourcetest"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/option"
)

// The first few files that are asked about are searched for, and the rest come from an index.
func TestHardLinksAreCountedAlikeInAnyOrder(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(28, 6))
	want := map[string][]string{}
	for file := range 30 {
		var names []string
		for range 1 + file%5 {
			names = append(names, fmt.Sprintf("%08x", random.Uint32()))
		}
		first := filepath.Join(dir, names[0])
		testutil.Check(t, os.WriteFile(first, noise(500, byte(file%7)), 0o644))
		for _, name := range names[1:] {
			testutil.Check(t, os.Link(first, filepath.Join(dir, name)))
		}
		slices.Sort(names)
		for _, name := range names {
			want[name] = names
		}
	}
	for _, name := range slices.Sorted(maps.Keys(sourcetest.TinyLayouts)) {
		t.Run(name, func(t *testing.T) {
			location := filepath.Join(t.TempDir(), "t.parquet")
			read := option.Read{KeyFile: sourcetest.WriteKeyFile(t), CacheDir: t.TempDir()}
			testutil.Must(job.Pack(t.Context(), dir, location, job.Options{Read: read, Write: sourcetest.TinyLayouts[name]}))
			opened := testutil.Must(source.Open([]string{location}, read))
			defer opened.Close()
			paths := slices.Sorted(maps.Keys(want))
			for _, i := range random.Perm(len(paths)) {
				path := paths[i]
				id := testutil.Must(view.Resolve(t.Context(), opened, path))
				if attr := testutil.Must(opened.Stat(t.Context(), id)); int(attr.Links) != len(want[path]) {
					t.Errorf("%s has %d links, not %d", path, attr.Links, len(want[path]))
				}
				var names []string
				for _, other := range testutil.Must(opened.Names(t.Context(), id)) {
					names = append(names, testutil.Must(opened.Path(t.Context(), other)))
				}
				if len(want[path]) > 1 && !slices.Equal(names, want[path]) {
					t.Errorf("%s has the names %q, not %q", path, names, want[path])
				}
			}
		})
	}
}
