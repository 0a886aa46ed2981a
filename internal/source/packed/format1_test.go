package packed_test

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/parquetfs/parquetfs/internal/job"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/sourcetest"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/internal/workspace"
	"github.com/parquetfs/parquetfs/option"
)

var format1Fixtures = []string{"portable.parquet", "file.parquet", "encrypted.parquet", "encrypted-ctr.parquet", "sharded"}

func TestFormat1OpensWholeAndTakesEdits(t *testing.T) {
	read := option.Read{KeyFile: testutil.Testdata("format1", "keys.txt"), CacheDir: t.TempDir()}
	dir := t.TempDir()
	testutil.Check(t, os.CopyFS(dir, os.DirFS(testutil.Testdata("format1"))))
	for _, name := range format1Fixtures {
		t.Run(name, func(t *testing.T) {
			location, want := filepath.Join(dir, name), sourcetest.Format1Tree()
			sourcetest.RequireSameTree(t, sourcetest.ShowFile(location, read), want)

			opened := testutil.Must(source.OpenWritable(location, read, option.Write{}))
			defer opened.Close()
			version := testutil.Must(opened.Open(nil))
			commit(t, location, version, view.Edits{Removed: []view.ID{testutil.Must(view.Resolve(t.Context(), version, "-first"))}})
			delete(want, "-first")
			sourcetest.RequireSameTree(t, sourcetest.ShowFile(location, read), want)
		})
	}
}

func TestFormat1HuggingFaceOpens(t *testing.T) {
	got := sourcetest.ShowFile(testutil.Testdata("format1", "huggingface.parquet"), option.Read{CacheDir: t.TempDir()})
	for name, s := range sourcetest.Format1Tree() {
		name = strings.ReplaceAll(name, "\xe9", "%E9")
		if s.Attr.Mode&syscall.S_IFMT == syscall.S_IFREG && (got[name].Attr.Mode == 0 || got[name].Content != s.Content) {
			t.Errorf("%q is %.100v", name, got[name])
		}
	}
}

// The digests are of what commit d8c3fc8 writes. Other bytes would not
// deduplicate against the tables that are stored already.
func TestATreeStillGivesTheBytesOfTheFirstRelease(t *testing.T) {
	for want, options := range map[string]option.Write{
		"052cfffd2ad2709baff36a4d4a75d6ff": {},
		"d71a93b137c9709a01ded497f108fc9c": {Format: "file", SelfRefThreshold: new(int64(2048)), PageRowLimit: 4},
		"1652c5072e1cb65d494d7f2c4ae40a7f": {ShardSize: 12288},
		"2f739569f4e93e5566ac6469ec0f4f7c": {
			Codec: "gzip", Level: new(1), PageSize: 4096, PageVersion: 2, RowGroupSize: 8192,
			Chunking: "arrow", ChunkMin: new(int64(64)), ChunkMax: new(int64(4096)), ChunkNormLevel: new(0),
		},
		"1a21a490ae18b72bfdbea00e0365aff0": {Format: "huggingface"},
	} {
		out := filepath.Join(t.TempDir(), "out")
		testutil.Must(job.Convert(t.Context(), []string{testutil.Testdata("format1", "portable.parquet")}, out, job.Options{Write: options}))
		files := []string{out}
		if options.ShardSize > 0 {
			files = testutil.Must(filepath.Glob(filepath.Join(out, "*")))
		}
		hash := sha256.New()
		for _, name := range files {
			hash.Write(testutil.Must(os.ReadFile(name)))
		}
		if got := hex.EncodeToString(hash.Sum(nil)[:16]); got != want {
			t.Errorf("%+v gives %s, want %s", options, got, want)
		}
	}
}

func TestFormat1JournalOfShardsIsCommitted(t *testing.T) {
	dir := t.TempDir()
	testutil.Check(t, os.CopyFS(dir, os.DirFS(testutil.Testdata("format1", "journal-sharded"))))
	location := filepath.Join(dir, "sharded")
	testutil.Must(workspace.Recover(t.Context(), location, workspace.Options{Read: option.Read{CacheDir: t.TempDir()}}))

	got, want := sourcetest.ShowFile(location, option.Read{CacheDir: t.TempDir()}), sourcetest.Format1Tree()
	if got["new.txt"].Content != "new" {
		t.Errorf("new.txt is %v", got["new.txt"])
	}
	want["new.txt"], want["docs/seventh.txt"] = got["new.txt"], want["note-7.txt"]
	delete(want, "note-1.txt")
	delete(want, "note-7.txt")
	for _, name := range []string{".", "docs"} { // the edits moved their times
		s := want[name]
		s.Attr.Mtime = got[name].Attr.Mtime
		want[name] = s
	}
	sourcetest.RequireSameTree(t, got, want)
}
