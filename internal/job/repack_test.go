package job_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/job"
	"github.com/parquetfs/parquetfs/internal/source/packed"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/sourcetest"
	"github.com/parquetfs/parquetfs/option"
)

// repackFiles has directories between its files, a duplicate, and one that is streamed.
func repackFiles() map[string][]byte {
	files := map[string][]byte{"large": bytes.Repeat(packNoise(1, 1000), packed.MaxLoaded/1000+1), "twin": packNoise(7, 3000)}
	for i := range 300 {
		files[fmt.Sprintf("%02d/%d", i/5, i)] = packNoise(i, 3000)
	}
	return files
}

func TestPackingAgainCopiesWhatHasNotChanged(t *testing.T) {
	keys := option.Read{KeyFile: sourcetest.WriteKeyFile(t)}
	for name, first := range map[string]option.Write{
		"plain":     {},
		"snappy":    {Codec: "snappy", PageVersion: 2},
		"dedupe":    {Dedupe: new(true)},
		"shards":    {ShardSize: 300 << 10},
		"encrypted": {FooterKey: "kf"},
	} {
		t.Run(name, func(t *testing.T) {
			files := repackFiles()
			dir, out := packDir(t, files), filepath.Join(t.TempDir(), "t.parquet")
			first.PageSize = 32 << 10
			whole := testutil.Must(job.Pack(t.Context(), dir, out, job.Options{Read: keys, Write: first}))

			// The length and the time are as they were, which proves nothing.
			path := filepath.Join(dir, "20/100")
			before := testutil.Must(os.Stat(path))
			files["20/100"], files["40/new"] = packNoise(1000, 3000), []byte("new")
			delete(files, "01/7") // the holder of twin
			testutil.Check(t, os.WriteFile(path, files["20/100"], 0o644))
			testutil.Check(t, os.Chtimes(path, before.ModTime(), before.ModTime()))
			testutil.Check(t, os.WriteFile(filepath.Join(dir, "40/new"), files["40/new"], 0o644))
			testutil.Check(t, os.Remove(filepath.Join(dir, "01/7")))
			again := testutil.Must(job.Pack(t.Context(), dir, out, job.Options{Read: keys, Force: true}))

			requirePackedFiles(t, packedTree(t, out, keys), files)
			if again.Compressed > 200<<10 || again.Encrypted != whole.Encrypted || again.Bytes != whole.Bytes-3000+3 {
				t.Errorf("the first pack did %+v, and the second %+v", whole, again)
			}
		})
	}
}

func TestPackingAgainGivesWhatAFirstPackGives(t *testing.T) {
	dir, fresh := packDir(t, repackFiles()), filepath.Join(t.TempDir(), "fresh.parquet")
	out := filepath.Join(t.TempDir(), "t.parquet")
	pack := func(out string, w option.Write) []byte {
		testutil.Must(job.Pack(t.Context(), dir, out, job.Options{Write: w, Force: true}))
		return testutil.Must(os.ReadFile(out))
	}
	want := pack(out, option.Write{Level: new(1), PageSize: 1 << 20})
	if !bytes.Equal(pack(out, option.Write{}), want) {
		t.Error("an unchanged tree gave other bytes")
	}
	for offset := 100; offset < len(want)/2; offset += len(want) / 7 {
		damaged := bytes.Clone(want)
		damaged[offset] ^= 1
		testutil.Check(t, os.WriteFile(out, damaged, 0o644))
		if !bytes.Equal(pack(out, option.Write{}), want) {
			t.Errorf("damage at %d was not mended", offset)
		}
	}
	if !bytes.Equal(pack(out, option.Write{Level: new(7)}), pack(fresh, option.Write{Level: new(7), PageSize: 1 << 20})) {
		t.Error("another level did not have every page compressed again")
	}
}

func TestPackingAgainKeepsThePageSizeOfARelease(t *testing.T) {
	dir := packDir(t, repackFiles())
	out, fresh := filepath.Join(t.TempDir(), "t.parquet"), filepath.Join(t.TempDir(), "t.parquet")
	testutil.Check(t, os.WriteFile(out, testutil.Must(os.ReadFile(testutil.Testdata("format1", "portable.parquet"))), 0o644))
	testutil.Must(job.Pack(t.Context(), dir, out, job.Options{Force: true}))
	testutil.Must(job.Pack(t.Context(), dir, fresh, job.Options{}))
	for path, want := range map[string]string{out: `{"format":"portable"}`, fresh: `"page_size":131072`} {
		if !bytes.Contains(testutil.Must(os.ReadFile(path)), []byte(want)) {
			t.Errorf("a table does not store %s", want)
		}
	}
}

func TestPackingAgainNeverDecrypts(t *testing.T) {
	dir, out := packDir(t, map[string][]byte{"a": []byte("secret")}), filepath.Join(t.TempDir(), "t.parquet")
	for _, write := range []option.Write{{FooterKey: "kf"}, {FooterKey: "kf", PlaintextFooter: true}} {
		keys := option.Read{KeyFile: sourcetest.WriteKeyFile(t)}
		testutil.Must(job.Pack(t.Context(), dir, out, job.Options{Read: keys, Write: write, Force: true}))
		if _, err := job.Pack(t.Context(), dir, out, job.Options{Force: true}); err == nil || !strings.Contains(err.Error(), "remove it first") {
			t.Errorf("without the keys: %v", err)
		}
	}
}

func TestPackingOverDamageWarnsOfTheVersionThatIsLost(t *testing.T) {
	dir, out := packDir(t, map[string][]byte{"a": packNoise(1, 200<<10)}), filepath.Join(t.TempDir(), "t.parquet")
	var notices string
	options := job.Options{Force: true, Write: option.Write{History: true}, Read: option.Read{Notify: func(message string) { notices += message }}}
	testutil.Must(job.Pack(t.Context(), dir, out, options))
	testutil.Check(t, os.WriteFile(filepath.Join(dir, "a"), packNoise(2, 200<<10), 0o644))
	testutil.Must(job.Pack(t.Context(), dir, out, options))
	if notices != "" {
		t.Errorf("without damage: %s", notices)
	}

	// As a disk's own damage does, this leaves the time as it was.
	before, damaged := testutil.Must(os.Stat(out)), testutil.Must(os.ReadFile(out))
	damaged[100<<10] ^= 1
	testutil.Check(t, os.WriteFile(out, damaged, 0o644))
	testutil.Check(t, os.Chtimes(out, before.ModTime(), before.ModTime()))
	testutil.Check(t, os.WriteFile(filepath.Join(dir, "a"), packNoise(3, 200<<10), 0o644))
	testutil.Must(job.Pack(t.Context(), dir, out, options))
	if !strings.Contains(notices, "warning: version 1 of") {
		t.Errorf("the notices are %q", notices)
	}
}
