package packed_test

import (
	"errors"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/packed"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/sourcetest"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/option"
)

// openPacked opens the fixture whose rows lie in four shards.
func openPacked(t *testing.T) *packed.Table {
	opened := testutil.Must(source.List([]string{testutil.Testdata("format1", "sharded")}, option.Read{CacheDir: t.TempDir()}))
	t.Cleanup(func() { _ = opened.Close() })
	return testutil.Must(packed.Open(opened.Env(), testutil.Must(opened.Files()), datafile.Place{Path: "."}))
}

func TestLookupFindsEachRowAndNothingBetweenThem(t *testing.T) {
	table, ctx := openPacked(t), t.Context()
	for name, want := range sourcetest.Format1Tree() {
		id := testutil.Must(table.Find(ctx, name))
		if attr := testutil.Must(table.Stat(ctx, id)); attr.Mode != want.Attr.Mode || attr.Size != want.Attr.Size {
			t.Errorf("%q has %+v", name, attr)
		}
		if byParts := testutil.Must(view.Resolve(ctx, table, name)); byParts != id {
			t.Errorf("%q is %d in one search, and %d name by name", name, id, byParts)
		}
	}
	for _, name := range []string{"", ".", "..", "!", "doc", "docs0", "docs/empty", "note-3", "zzz"} {
		if _, err := table.Lookup(ctx, view.Root, name); !errors.Is(err, syscall.ENOENT) {
			t.Errorf("%q: got %v", name, err)
		}
	}
	for name, want := range map[string]error{"docs/caf%E9": syscall.ENOENT, "latest/x": syscall.ENOTDIR} {
		if _, err := view.Resolve(ctx, table, name); !errors.Is(err, want) {
			t.Errorf("%q: got %v", name, err)
		}
	}
}

func TestAListingSkipsSubdirectoriesAndResumesAnywhere(t *testing.T) {
	table := openPacked(t)
	all := testutil.Must(view.Entries(t.Context(), table, view.Root))
	var names []string
	for i, e := range all {
		names = append(names, e.Name)
		var rest []view.Entry
		testutil.Check(t, table.List(t.Context(), view.Root, e.Next, func(e view.Entry) bool {
			rest = append(rest, e)
			return true
		}))
		if !slices.Equal(rest, all[i+1:]) {
			t.Errorf("after %s come %v", e.Name, rest)
		}
	}
	const want = "-first docs latest note-0.txt note-1.txt note-2.txt note-3.txt note-4.txt note-5.txt note-6.txt note-7.txt"
	if got := strings.Join(names, " "); got != want {
		t.Errorf("got %s", got)
	}
}
