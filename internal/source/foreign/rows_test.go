package foreign_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/foreign"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/tabletest"
	"github.com/parquetfs/parquetfs/option"
)

func shardsOf(files ...*datafile.File) (shards []foreign.Shard) {
	for _, file := range files {
		read := func(*datafile.Opener) (*datafile.File, error) { return file, nil }
		shards = append(shards, foreign.Shard{Location: file.Location, Info: file.Object.Info(), Read: read})
	}
	return shards
}

func openFiles(env *datafile.Env, past foreign.Past, files ...*datafile.File) (*foreign.Table, error) {
	return foreign.Open(env, shardsOf(files...), datafile.Place{Path: "."}, past)
}

// openAdjusted opens one file as a lake table's catalog would hand it over.
func openAdjusted(t *testing.T, path string, o option.Read, adjust func(*datafile.File)) datafile.Tree {
	env := testutil.Must(datafile.NewEnv(o))
	t.Cleanup(func() { _ = env.Close() })
	file := testutil.Must(env.Open(testutil.Must(env.Store.Open(path)), path, filepath.Dir(path)))
	adjust(file)
	return testutil.Must(openFiles(env, foreign.Past{}, file))
}

func TestDeletedRowsShowNothing(t *testing.T) {
	path := tabletest.WriteNamed(t, temporary(t), parquet.WriterOptions{}, "a", "old", "d/x", "gone", "a", "newer", "", "nameless", "d", "file")
	o := option.Read{Metadata: true, CacheDir: t.TempDir()}
	line := func(name, stored string) string { return `{"file_name":"` + name + `","name":"` + stored + `"}` + "\n" }
	for range 2 { // the second time from the indexes
		wantFiles(t, openAdjusted(t, path, o, func(f *datafile.File) { f.Deleted = roaring64.BitmapOf(0, 1) }), map[string]string{
			"a": "newer", "000003.txt": "nameless", "d": "file", "metadata.jsonl": line("a", "YQ==") + line("000003.txt", "") + line("d", "ZA=="),
		})
		wantFiles(t, openAdjusted(t, path, option.Read{CacheDir: o.CacheDir}, func(f *datafile.File) { f.Deleted = roaring64.BitmapOf(1, 4) }),
			map[string]string{"a": "old", "a~2": "newer", "000003.txt": "nameless"})
		wantFiles(t, open(t, path, option.Read{CacheDir: o.CacheDir}),
			map[string]string{"a": "old", "d/x": "gone", "a~2": "newer", "000003.txt": "nameless", "d~4": "file"})
	}
}

func textField(name string) *parquet.Node {
	return &parquet.Node{Name: name, Type: parquet.ByteArray, Repetition: parquet.Optional, Annotation: parquet.AsString}
}

func cells(values ...string) (row [][]byte) {
	for _, value := range values {
		row = append(row, []byte(value))
	}
	return row
}

func TestPartitionValuesChangeNoGuess(t *testing.T) {
	fields := []*parquet.Node{textField("text"), textField("name"), tabletest.Binary("key"), textField("code")}
	path := tabletest.Write(t, temporary(t), parquet.WriterOptions{}, fields, cells("words", "n", "k", "c"))
	added := func(f *datafile.File) { f.Added = []string{"name", "key", "code"} }
	wantFiles(t, openAdjusted(t, path, option.Read{CacheDir: t.TempDir()}, added), map[string]string{"000000.txt": "words"})
	wantFiles(t, openAdjusted(t, path, option.Read{CacheDir: t.TempDir(), Name: "{code}/{name}", NameColumn: "name"}, added), map[string]string{"c/n": "words"})
}

func TestAnotherShardMovesNoTimeOrInode(t *testing.T) {
	dir, then := t.TempDir(), time.Unix(1e9, 0)
	testutil.Check(t, os.Chtimes(tabletest.WriteNamed(t, filepath.Join(dir, "part-5.parquet"), parquet.WriterOptions{}, "d/a", "1"), then, then))
	before := snapshot(t, open(t, dir, option.Read{}))["d/a"].attr
	tabletest.WriteNamed(t, filepath.Join(dir, "part-1.parquet"), parquet.WriterOptions{}, "d/b", "2")
	if after := snapshot(t, open(t, dir, option.Read{}))["d/a"].attr; after != before || !after.Mtime.Equal(then) {
		t.Errorf("got %v, then %v", before, after)
	}
}

func TestMetadataFollowsEveryShardsVersion(t *testing.T) {
	dir, newest := t.TempDir(), time.Date(1990, 1, 1, 0, 0, 0, 1, time.UTC)
	if !store.IsDerivedTime(newest) {
		t.Fatalf("%v is not a time that stands for a version", newest)
	}
	timeAfterWriting := func(shard string, mtime time.Time) int64 {
		testutil.Check(t, os.Chtimes(tabletest.WriteNamed(t, filepath.Join(dir, shard), parquet.WriterOptions{}, "a", "1"), mtime, mtime))
		return snapshot(t, open(t, dir, option.Read{Metadata: true}))["metadata.jsonl"].attr.Mtime.Unix()
	}
	timeAfterWriting("0.parquet", newest)
	if timeAfterWriting("1.parquet", newest.Add(-time.Hour)) == timeAfterWriting("1.parquet", newest.Add(-2*time.Hour)) {
		t.Error("the time stayed, though a shard changed")
	}
}
