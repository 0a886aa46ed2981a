package foreign_test

import (
	"fmt"
	"hash/maphash"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/foreign"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/tabletest"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/option"
)

// opened is the tables of a source, each opened by itself.
type opened struct {
	trees   []datafile.Tree // nil for one that did not open
	said    *testutil.Notices
	footers *atomic.Int64 // how many an index has read
}

func openTables(t *testing.T, path string, o option.Read, withIndex bool) opened {
	t.Helper()
	all := opened{said: new(testutil.Notices), footers: new(atomic.Int64)}
	o.Notify = all.said.Add
	if withIndex {
		defer foreign.TakeAllForLarge()()
	}
	s, err := source.List([]string{path}, o)
	if err != nil {
		return all
	}
	t.Cleanup(func() { _ = s.Close() })
	for _, d := range s.Catalog().Directories {
		var shards []foreign.Shard
		for _, shard := range d.Shards {
			if file, err := shard.InTable(s.Env().Opener); err == nil {
				read := func(*datafile.Opener) (*datafile.File, error) {
					all.footers.Add(1)
					return file, nil
				}
				shards = append(shards, foreign.Shard{Location: shard.Location, Info: file.Object.Info(), Adaptation: shard.Adaptation(), Read: read})
			}
		}
		if len(shards) == 0 {
			continue
		}
		var tree datafile.Tree
		if table, err := foreign.Open(s.Env(), shards, datafile.Place{Path: d.Path, Taken: d.Names}, foreign.Past{}); err == nil {
			tree = table
		}
		all.trees = append(all.trees, tree)
	}
	return all
}

var contentSeed = maphash.MakeSeed()

// describe writes down every answer that a tree gives.
func describe(t *testing.T, tree datafile.Tree) (lines []string) {
	t.Helper()
	ctx := t.Context()
	visit := func(name string, e view.Entry) error {
		i := read(tree, e.ID, e.Type)
		found, lookupErr := view.Resolve(ctx, tree, name)
		_, missErr := tree.Lookup(ctx, e.ID, "no such name")
		path, pathErr := tree.Path(e.ID)
		origin, originErr := tree.Origin(ctx, e.ID)
		where := ""
		if origin.Column != nil {
			where = origin.File.Name() + origin.Column.Node.Path()
		}
		origin.File, origin.Column = nil, nil
		var third []view.Entry
		listErr := tree.List(ctx, e.ID, 2, func(e view.Entry) bool {
			third = append(third, e)
			return false
		})
		lines = append(lines, fmt.Sprintf("%q %+v %+v %.100q %x %q %v %q %+v %q %+v %t %v", name, e, i.attr, i.data, maphash.String(contentSeed, i.data), i.xattrs, found, path, origin, where, third,
			tree.StoresMode(e.ID), []error{i.err, lookupErr, missErr, pathErr, originErr, listErr, tree.Verify(ctx, e.ID)}))
		return nil
	}
	_ = visit(".", view.Entry{ID: view.Root, Type: syscall.S_IFDIR})
	testutil.Check(t, view.Walk(ctx, tree, view.Root, ".", visit))
	return lines
}

func wantLines(t *testing.T, got, want []string) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("got  %.1000s\nwant %.1000s", got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("got %d lines, want %d", len(got), len(want))
	}
}

// wantSameIndexed compares a new index and a saved one with the tree in memory, and
// counts the tables that have one.
func wantSameIndexed(t *testing.T, path string, o option.Read) (indexed int) {
	t.Helper()
	o.CacheDir = t.TempDir()
	want := openTables(t, path, o, false)
	wantSaid := want.said.String()
	o.CacheDir = t.TempDir()
	for range 2 {
		got := openTables(t, path, o, true)
		if !slices.Contains(got.trees, nil) && got.said.String() != wantSaid {
			t.Fatalf("got the notices %q\nwant %q", got.said, wantSaid)
		}
		indexed = 0
		for i, tree := range got.trees {
			if tree == nil {
				continue
			}
			indexed++
			if want.trees[i] == nil {
				t.Fatal("a table that is refused has an index")
			}
			wantLines(t, describe(t, tree), describe(t, want.trees[i]))
		}
	}
	return indexed
}

// writeContested writes shards whose names meet each other, and each other's marks.
func writeContested(t *testing.T, seed uint64, shards, rows int) string {
	r, dir := rand.New(rand.NewPCG(seed, 0)), t.TempDir()
	component := func() string {
		stem := []string{"a", "b", "other", "metadata", "..", "00000" + fmt.Sprint(r.IntN(10)), fmt.Sprint(r.IntN(rows)), strings.Repeat("x", 250)}[r.IntN(8)]
		for range r.IntN(5) / 2 {
			stem += "~" + fmt.Sprint(r.IntN(1+r.IntN(rows)))
		}
		return stem + []string{"", ".txt", ".jsonl"}[r.IntN(3)]
	}
	fields := []*parquet.Node{tabletest.Binary("name"), tabletest.Binary("data"), tabletest.Binary("more")}[:2+seed%2]
	for shard := range shards {
		var table [][][]byte
		for range r.IntN(2 * rows) {
			name := component()
			for r.IntN(3) == 0 {
				name = component() + "/" + name
			}
			row := [][]byte{[]byte(name), fmt.Append(nil, "text ", r.Int()), []byte("\x89PNG\r\n\x1a\n")}
			if null := r.IntN(12); null < len(row) {
				row[null] = nil
			}
			table = append(table, row)
		}
		tabletest.Write(t, filepath.Join(dir, fmt.Sprintf("part-%03d.parquet", shard)), parquet.WriterOptions{}, fields, table...)
	}
	return dir
}

func TestIndexedTreeIsTheTreeInMemory(t *testing.T) {
	options := []option.Read{{}, {Metadata: true}, {Name: "{ext}/{stem}"}, {Name: "same.{ext}"}, {Columns: []string{"data"}, Metadata: true},
		{Sidecars: []string{"txt=name", "json"}, Where: "name > 'a'"}}
	for seed := range testutil.Repeats[uint64](15, 30) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			dir := writeContested(t, seed, 3, []int{8, 30, 120}[seed%3])
			for _, name := range []string{"other", "a~3.txt"} {
				tabletest.WriteNamed(t, filepath.Join(dir, name+".parquet"), parquet.WriterOptions{}, "x", "y")
			}
			if indexed := wantSameIndexed(t, dir, options[seed%6]); indexed != 3 {
				t.Errorf("%d of 3 tables have an index", indexed)
			}
		})
	}
}

func TestIndexedNamesThatMeetMarks(t *testing.T) {
	// Each second a and b finds its first marks taken by stored names.
	path := tabletest.WriteNamed(t, temporary(t), parquet.WriterOptions{},
		"a", "0", "a", "1", "a~1", "2", "a~1", "3", "a~1~1", "4", "b", "5", "b", "6", "b~6", "7", "b~6~1", "8", "b~6~2/c", "9")
	if wantSameIndexed(t, path, option.Read{}) != 1 {
		t.Error("the table has no index")
	}
}

func TestIndexedCorpus(t *testing.T) {
	compare := func(t *testing.T, least int, patterns ...string) {
		indexed := 0
		for _, pattern := range patterns {
			paths, _ := filepath.Glob(pattern)
			for _, path := range paths {
				t.Run(filepath.Base(path), func(t *testing.T) { indexed += wantSameIndexed(t, path, option.Read{Metadata: true}) })
			}
		}
		t.Log(indexed, "tables")
		if indexed < least {
			t.Errorf("only %d tables have an index", indexed)
		}
	}
	t.Run("stored", func(t *testing.T) {
		compare(t, 50, testutil.Testdata("tables", "*"), testutil.Testdata("troubles", "*"), testutil.Testdata("file-values", "*.parquet"),
			testutil.Testdata("lake", "made", "*"), testutil.Testdata("sample.parquet"))
	})
	t.Run("pyarrow", func(t *testing.T) { compare(t, 10, filepath.Join(tabletest.Shapes(t), "*.parquet")) })
}

func savedIndexes(t *testing.T, cacheDir string, count int) []string {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(cacheDir, "names", "*"))
	if len(paths) != count {
		t.Fatalf("the name indexes are %q, want %d", paths, count)
	}
	return paths
}

func TestIndexedTableReadsOnlyTheFooterItNeeds(t *testing.T) {
	dir, o := writeContested(t, 2, 5, 20), option.Read{CacheDir: t.TempDir()}
	openTables(t, dir, o, true)
	later := openTables(t, dir, o, true)
	var file view.ID
	testutil.Check(t, view.Walk(t.Context(), later.trees[0], view.Root, ".", func(_ string, e view.Entry) error {
		if e.Type == syscall.S_IFREG {
			file = e.ID
		}
		return nil
	}))
	listed := later.footers.Load()
	testutil.Check(t, read(later.trees[0], file, syscall.S_IFREG).err)
	if listed != 0 || later.footers.Load() != 1 {
		t.Errorf("listing read %d footers, and one file %d", listed, later.footers.Load())
	}
	if info, err := os.Stat(savedIndexes(t, o.CacheDir, 1)[0]); err != nil || info.Mode() != 0o600 {
		t.Errorf("the index is not private: %v, %v", info, err)
	}
}

func TestDamagedIndexIsBuiltAgain(t *testing.T) {
	const block = 4096
	dir, o := writeContested(t, 4, 2, 150), option.Read{CacheDir: t.TempDir()}
	want := describe(t, openTables(t, dir, o, true).trees[0])
	path := savedIndexes(t, o.CacheDir, 1)[0]
	whole, err := os.ReadFile(path)
	testutil.Check(t, err)
	versions := [][]byte{nil, whole[:len(whole)/2], slices.Concat(whole[:block], whole[2*block:3*block], whole[block:2*block], whole[3*block:])}
	for at := 9; at < len(whole); at += block {
		versions = append(versions, slices.Clone(whole))
		versions[len(versions)-1][at] ^= 1
	}
	for _, damaged := range versions {
		testutil.Check(t, os.WriteFile(path, damaged, 0o600))
		wantLines(t, describe(t, openTables(t, dir, o, true).trees[0]), want)
	}

	// The damage is met once there is nowhere to write.
	testutil.Check(t, os.WriteFile(path, whole, 0o600))
	tree := openTables(t, dir, o, true).trees[0]
	testutil.Check(t, os.Truncate(path, 0))
	testutil.Check(t, os.RemoveAll(filepath.Dir(path)))
	testutil.Check(t, os.WriteFile(filepath.Dir(path), nil, 0o600))
	wantLines(t, describe(t, tree), want)
}
