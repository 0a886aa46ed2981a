package tree_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/parquetfs/parquetfs/fs/tree"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/option"
)

func open(t *testing.T, sources ...string) *tree.FS {
	t.Helper()
	files, err := tree.Open(option.Read{CacheDir: t.TempDir()}, sources...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { files.Close() })
	return files
}

func TestTreesPassTestFS(t *testing.T) {
	for source, expected := range map[string]string{
		"sample.parquet":                          "pictures/mandelbrot.png",
		"tables/hf_repo_3_shards":                 "data/train/utt00~10.wav",
		"tables/duckdb_hive":                      "year=2026/kind=memo/doc1.pdf",
		"tables/hf_image_and_audio.parquet":       "audio/clip3.wav",
		"tables/hf_image_null_paths.parquet":      "000000.png",
		"tables/hf_sidecar":                       "train/images/sub/b.jpg",
		"tables/spark_binaryfile.snappy.parquet":  "data/in/2026/my photo.jpg",
		"tables/polars_large_binary_zstd.parquet": "photos/2024/p0.jpg",
	} {
		if err := fstest.TestFS(open(t, testutil.Testdata(source)), expected); err != nil {
			t.Errorf("%s: %v", source, err)
		}
	}
}

func TestSeveralSourcesGetADirectoryEach(t *testing.T) {
	files := open(t, testutil.Testdata("sample.parquet"), testutil.Testdata("tables", "duckdb_hive"))
	if err := fstest.TestFS(files, "sample/notes/hello.txt", "duckdb_hive/year=2025/kind=memo/doc0.pdf"); err != nil {
		t.Error(err)
	}
}

func TestABadShardFailsOnlyTheListingThatNeedsIt(t *testing.T) {
	dir := t.TempDir()
	good, err := os.ReadFile(testutil.Testdata("tables", "hf_image_named.parquet"))
	err = errors.Join(err, os.WriteFile(filepath.Join(dir, "train-00000-of-00002.parquet"), good, 0o600),
		os.WriteFile(filepath.Join(dir, "train-00001-of-00002.parquet"), good[:100], 0o600),
		os.WriteFile(filepath.Join(dir, "test-00000-of-00001.parquet"), good, 0o600))
	if err != nil {
		t.Fatal(err)
	}
	files := open(t, dir)
	if entries, err := fs.ReadDir(files, "test"); err != nil || len(entries) != 5 {
		t.Errorf("test: %v, %v", entries, err)
	}
	if _, err := fs.ReadDir(files, "train"); err == nil || !strings.Contains(err.Error(), "train-00001-of-00002.parquet") {
		t.Errorf("train: %v", err)
	}
}

func TestLinksAreFollowedOnlyInsideTheTree(t *testing.T) {
	dir, table := t.TempDir(), filepath.Join(t.TempDir(), "t.parquet")
	err := errors.Join(os.Mkdir(filepath.Join(dir, "d"), 0o755), os.WriteFile(filepath.Join(dir, "d", "f"), []byte("inside"), 0o644),
		os.Symlink("d", filepath.Join(dir, "in")), os.Symlink(filepath.Join(dir, "d", "f"), filepath.Join(dir, "out")),
		os.Symlink("loop", filepath.Join(dir, "loop")))
	err = errors.Join(err, tree.Pack(t.Context(), dir, table, tree.PackOptions{}))
	if err != nil {
		t.Fatal(err)
	}
	files := open(t, table)
	if text, err := fs.ReadFile(files, "in/f"); string(text) != "inside" {
		t.Errorf("in/f: %q, %v", text, err)
	}
	if target, err := fs.ReadLink(files, "in"); target != "d" {
		t.Errorf("in: %q, %v", target, err)
	}
	for _, name := range []string{"out", "loop"} {
		if text, err := fs.ReadFile(files, name); err == nil {
			t.Errorf("%s: read %q", name, text)
		}
	}
}

func TestUnlistedAttributes(t *testing.T) {
	source := testutil.Testdata("tables", "hf_imagefolder_duplicate_names.parquet")
	files := open(t, source)
	for attribute, want := range map[string]string{
		"user.mime_type": "image/png", "user.parquetfs.row": "4", "user.parquetfs.source": source,
		"user.parquetfs.placement": "inline", "user.parquetfs.column.label": "cat",
		"user.parquetfs.checksum": "", "user.parquetfs.column.image": "", "user.other": "",
	} {
		if got, err := files.Xattr("1~4.png", attribute); string(got) != want || (err == nil) != (want != "") {
			t.Errorf("%s: got %q, %v; want %q", attribute, got, err, want)
		}
	}
}
