package foreign_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/foreign"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/tabletest"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/option"
)

// numberedRow has the cells name, data, more and note.
type numberedRow struct {
	number int64
	cells  [][]byte
}

func randomRow(r *rand.Rand, number int64) numberedRow {
	component := func() string {
		stem := []string{"a", "b", "a.m", fmt.Sprint("00000", r.IntN(10)), strings.Repeat("x", 251)}[r.IntN(5)]
		for range r.IntN(6) / 4 {
			stem += fmt.Sprint("~", r.IntN(12))
		}
		return stem + []string{"", ".txt", ".png"}[r.IntN(3)]
	}
	name := component()
	if r.IntN(3) == 0 {
		name = component() + "/" + name
	}
	row := cells(name, fmt.Sprint("text ", number), fmt.Sprint("more ", number), []string{"p", "q"}[r.IntN(2)])
	if null := r.IntN(10); null < len(row) {
		row[null] = nil
	}
	return numberedRow{number, row}
}

func writeNumbered(t *testing.T, env *datafile.Env, shards [][]numberedRow) (files []*datafile.File, numbering foreign.Numbering) {
	dir := t.TempDir()
	fields := []*parquet.Node{textField("name"), tabletest.Binary("data"), tabletest.Binary("more"), textField("note")}
	for i, shard := range shards {
		var rows [][][]byte
		var runs []foreign.Run
		for _, row := range shard {
			rows, runs = append(rows, row.cells), append(runs, foreign.Run{First: row.number, Count: 1})
		}
		name := tabletest.Write(t, filepath.Join(dir, fmt.Sprint(i, ".parquet")), parquet.WriterOptions{Codec: "none"}, fields, rows...)
		files = append(files, testutil.Must(env.Open(testutil.Must(env.Store.Open(name)), name, dir)))
		numbering = append(numbering, runs)
	}
	return files, numbering
}

// pathsOf also checks that each path leads back to its entry.
func pathsOf(t *testing.T, table *foreign.Table, row int64) (paths []string) {
	t.Helper()
	for _, id := range testutil.Must(table.EntriesOf(row)) {
		name, at := testutil.Must(table.Path(id)), view.Root
		for part := range strings.SplitSeq(name, "/") {
			at, _, _ = table.Holder(at, part)
		}
		if e := testutil.Must(table.Describe(id)); at != id || !e.HasRow || e.Row != row {
			t.Fatalf("row %d: %q is %d, %+v, but held by %d", row, name, id, e, at)
		}
		paths = append(paths, name)
	}
	return paths
}

// shownRows maps the path of each file of some rows to its bytes.
func shownRows(t *testing.T, table *foreign.Table, leftOut *roaring64.Bitmap) map[string]string {
	return files(t, table.Without(func(row int64) bool { return leftOut.Contains(uint64(row)) }))
}

// Whether the mount goes on or is opened again after a crash.
func TestUntouchedRowsKeepTheirPaths(t *testing.T) {
	options := []option.Read{
		{}, {Columns: []string{"data"}, Sidecars: []string{"txt=note", "m.txt=more", "json"}}, {Name: "{note}/{row}.{ext}"},
		{Name: "{note}", Sidecars: []string{"png=more"}}, {Where: "note = 'p'", Sidecars: []string{"txt=note"}},
	}
	compared, seeds := 0, testutil.Repeats[uint64](60, 600)
	for seed := range seeds {
		r, o := rand.New(rand.NewPCG(seed, 1)), options[seed%5]
		o.CacheDir = t.TempDir()
		env := testutil.Must(datafile.NewEnv(o))
		shards, count := make([][]numberedRow, 3), int64(0)
		for i := range shards {
			for range r.IntN(12) {
				shards[i] = append(shards[i], randomRow(r, count))
				count++
			}
		}
		before, _ := writeNumbered(t, env, shards)
		at := datafile.Place{Path: ".", Taken: [][]string{nil, {"a", "b.txt", "data", "p"}}[seed%2]}
		first := testutil.Must(foreign.Open(env, shardsOf(before...), at, foreign.Past{}))

		past, next := foreign.Past{Omitted: roaring64.New(), Renamed: first.Renamed()}, count
		touch := func(number int64) {
			past.Omitted.Add(uint64(number))
			past.Reserved = append(past.Reserved, pathsOf(t, first, number)...)
		}
		for range 1 + r.IntN(8) {
			shard := &shards[r.IntN(len(shards))]
			at, number := r.IntN(len(*shard)+1), next
			if at < len(*shard) && r.IntN(3) > 0 {
				number = (*shard)[at].number
				*shard = slices.Delete(*shard, at, at+1)
			}
			touch(number)
			next++
			if r.IntN(2) == 0 {
				*shard = slices.Insert(*shard, at, randomRow(r, number))
				past.Reserved = append(past.Reserved, path.Join("new", fmt.Sprint(number)))
			}
		}
		var after []*datafile.File
		after, past.Numbering = writeNumbered(t, env, shards)
		want := shownRows(t, first, past.Omitted)
		reopened := testutil.Must(foreign.Open(env, shardsOf(after...), at, past))
		if !slices.Equal(reopened.Renamed(), first.Renamed()) {
			t.Fatalf("seed %d: %v were renamed, and then %v", seed, first.Renamed(), reopened.Renamed())
		}
		for name, table := range map[string]*foreign.Table{"reopened": reopened, "next": first.Next(shardsOf(after...), past.Numbering)} {
			for row := range count {
				got, want := pathsOf(t, table, row), pathsOf(t, first, row)
				if past.Omitted.Contains(uint64(row)) && table == reopened {
					want = nil
				}
				if !slices.Equal(got, want) {
					t.Fatalf("seed %d, %s: row %d has %q, want %q", seed, name, row, got, want)
				}
			}
			if got := shownRows(t, table, past.Omitted); fmt.Sprint(got) != fmt.Sprint(want) {
				t.Fatalf("seed %d, %s:\ngot  %q\nwant %q", seed, name, got, want)
			}
		}
		if _, err := reopened.Lookup(t.Context(), view.Root, "new"); !errors.Is(err, syscall.ENOENT) {
			t.Fatalf("seed %d: a reserved path's directory gives %v", seed, err)
		}
		compared += len(want)
		testutil.Check(t, env.Close())
	}
	if compared < 10*int(seeds) {
		t.Errorf("only %d files were compared", compared)
	}
}

func TestAnEditorsQuestionsReadNoShard(t *testing.T) {
	defer foreign.TakeAllForLarge()()
	env := testutil.Must(datafile.NewEnv(option.Read{CacheDir: t.TempDir(), Columns: []string{"data"}, Sidecars: []string{"txt=note"}, Where: "note = 'p'"}))
	defer env.Close()
	stored, numbering := writeNumbered(t, env, [][]numberedRow{{
		{7, cells("a.png", "0", "", "p")}, {2, cells("a.png", "1", "", "p")}, {3, cells("d/b.png", "2", "", "q")}, {4, cells("", "3", "", "p")},
	}})
	first := testutil.Must(openFiles(env, foreign.Past{Numbering: numbering}, stored...))
	unreadable := []foreign.Shard{{Location: "other", Read: func(*datafile.Opener) (*datafile.File, error) { return nil, errors.New("it was read") }}}
	table := first.Next(unreadable, numbering)
	testutil.Check(t, first.Close())
	address := func(row int64) foreign.Address { return foreign.Address{Row: row, Column: "data"} }
	const file, dir = syscall.S_IFREG, syscall.S_IFDIR
	for name, want := range map[string]foreign.Entry{
		"a.png":        {Address: address(2), HasRow: true, Type: file, Sidecar: -1},
		"a~7.png":      {Address: address(7), HasRow: true, Type: file, Sidecar: -1, MadeUp: true, Displaced: true},
		"a~7.txt":      {Address: address(7), HasRow: true, Type: file, MadeUp: true},
		"000004.txt":   {Address: address(4), HasRow: true, Type: file, Sidecar: -1, MadeUp: true},
		"000004~4.txt": {Address: address(4), HasRow: true, Type: file, MadeUp: true, Displaced: true},
		"d":            {Type: dir, Sidecar: -1, Hidden: true},
	} {
		id, _, _ := table.Holder(view.Root, name)
		if got, err := table.Describe(id); got != want || err != nil {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
	owner, _, err := table.WithStem(view.Root, "000004")
	testutil.Check(t, err)
	if testutil.Must(table.Path(owner)) != "000004.txt" || !slices.Equal(pathsOf(t, table, 3), []string{"d/b.png", "d/b.txt"}) {
		t.Errorf("the stem belongs to %d, and row 3 has %q", owner, pathsOf(t, table, 3))
	}
	if left := testutil.Must(view.Entries(t.Context(), table.Without(func(int64) bool { return true }), view.Root)); len(left) != 0 || table.Flaw() != nil {
		t.Errorf("got %v, and the flaw %v", left, table.Flaw())
	}
}
