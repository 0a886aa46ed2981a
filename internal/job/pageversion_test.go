package job_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/job"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/sourcetest"
	"github.com/parquetfs/parquetfs/option"
)

func TestEncryptedV2PagesAreWarnedOf(t *testing.T) {
	var warnings int
	read := option.Read{KeyFile: testutil.Testdata("format1", "keys.txt"), CacheDir: t.TempDir(), Notify: func(message string) {
		warnings += strings.Count(message, "parquet-java")
	}}
	expect := func(what string, want int) {
		t.Helper()
		if warnings != want {
			t.Errorf("%s: %d warnings, want %d", what, warnings, want)
		}
		warnings = 0
	}
	// Each commit opens the table again.
	edit := func(table string, read option.Read, w option.Write) {
		writable := testutil.Must(source.OpenWritable(table, read, w))
		defer writable.Close()
		for range 2 {
			testutil.Check(t, testutil.Must(writable.Open(nil)).Close())
		}
	}
	tree, dir := sourcetest.SmallTree(t), t.TempDir()
	v2, other := filepath.Join(dir, "v2.parquet"), filepath.Join(dir, "other.parquet")
	both := option.Write{FooterKey: "kf", PageVersion: 2}

	for _, w := range []option.Write{{FooterKey: "kf"}, {PageVersion: 2}} {
		testutil.Check(t, os.RemoveAll(other))
		testutil.Must(job.Pack(t.Context(), tree, other, job.Options{Read: read, Write: w}))
		edit(other, read, option.Write{})
		expect("only one of the two", 0)
	}
	testutil.Must(job.Pack(t.Context(), tree, v2, job.Options{Read: read, Write: both}))
	expect("pack", 1)
	edit(v2, read, option.Write{})
	expect("editing by the recorded options", 1)
	edit(filepath.Join(dir, "new.parquet"), read, both)
	expect("a new table", 1)
	testutil.Must(job.Convert(t.Context(), []string{v2}, other, job.Options{Read: read, Force: true}))
	expect("convert by the recorded options", 1)

	testutil.Must(job.Convert(t.Context(), []string{v2}, other, job.Options{Read: read, Write: option.Write{PageVersion: 1}, Force: true}))
	edit(other, read, option.Write{})
	expect("the way out", 0)

	theirs := testutil.Testdata("file-values", "enc-gcm.parquet")
	testutil.Check(t, os.WriteFile(other, testutil.Must(os.ReadFile(theirs)), 0o644))
	read.KeyFile = fixtureOptions(t)[theirs].KeyFile
	edit(other, read, option.Write{PageVersion: 2})
	expect("another writer's table", 1)
}
