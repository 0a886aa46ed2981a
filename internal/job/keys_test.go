package job_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/job"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/source/packed"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/sourcetest"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/option"
)

func TestASignedFooterWithoutItsKey(t *testing.T) {
	var notices string
	read := option.Read{CacheDir: t.TempDir(), Notify: func(message string) { notices += message }}
	for _, name := range []string{"file-values/enc-gcm-plainfooter.parquet", "format1/encrypted-ctr.parquet"} {
		if _, err := source.Open([]string{testutil.Testdata(name)}, read); err == nil || !strings.Contains(err.Error(), `missing key "kf"`) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	// Here the key only signs, and the names are plaintext.
	all := sourcetest.ShowFile(testutil.Testdata("file-values", "enc-gcm-plainfooter-colkey.parquet"), read)
	if s, listed := all["docs/notes/same-4.txt"]; !listed || s.Err == nil || !strings.Contains(notices, "signature was not checked") {
		t.Errorf("listed: %v, error: %v, notices: %s", listed, s.Err, notices)
	}
}

func TestANewFooterKeyEncryptsASignedFooter(t *testing.T) {
	read := option.Read{KeyFile: testutil.Testdata("format1", "keys.txt"), CacheDir: t.TempDir()}
	for key, wantPlaintext := range map[string]bool{"": true, "kc": false} {
		out := filepath.Join(t.TempDir(), "t.parquet")
		options := job.Options{Read: read, Write: option.Write{FooterKey: key}}
		testutil.Must(job.Convert(t.Context(), []string{testutil.Testdata("format1", "encrypted-ctr.parquet")}, out, options))
		if got := testutil.Must(job.Inspect(out, read, false))[0].Encryption; got.PlaintextFooter != wantPlaintext {
			t.Errorf("--footer-key %q: got %+v", key, got)
		}
		sourcetest.RequireSameTree(t, sourcetest.ShowFile(out, read), sourcetest.Format1Tree())
	}
}

func TestWithoutThePayloadsKeyATableIsStillListed(t *testing.T) {
	dir := packDir(t, map[string][]byte{"d/a": {1}, "d/twin": {1}, "large": make([]byte, packed.MaxLoaded+1)})
	out, both := filepath.Join(t.TempDir(), "t.parquet"), sourcetest.WriteKeyFile(t)
	write := option.Write{FooterKey: "kf", ColumnKeys: map[string]string{"file": "kc"}, Dedupe: new(true)}
	testutil.Must(job.Pack(t.Context(), dir, out, job.Options{Read: option.Read{KeyFile: both}, Write: write}))
	footerKey, _, _ := strings.Cut(string(testutil.Must(os.ReadFile(both))), "\n")
	testutil.Check(t, os.WriteFile(both, []byte(footerKey), 0o600))
	read := option.Read{KeyFile: both, CacheDir: t.TempDir()}

	opened := testutil.Must(source.Open([]string{out}, read))
	defer opened.Close()
	var files int
	testutil.Check(t, view.Walk(t.Context(), opened, view.Root, ".", func(name string, e view.Entry) error {
		if attr := testutil.Must(opened.Stat(t.Context(), e.ID)); attr.Size > 0 {
			files++
			_, err := opened.ReadAt(t.Context(), e.ID, make([]byte, 1), 0)
			testutil.WantError(t, err, `missing key "kc"`)
		}
		return nil
	}))
	if files != 3 {
		t.Errorf("%d files are listed", files)
	}
	for _, line := range testutil.Must(job.Inspect(out, read, false))[0].Errors {
		if strings.Contains(line, "row ") && !strings.Contains(line, "row group") {
			t.Errorf("inspect repeats a chunk's missing key for a row: %s", line)
		}
	}
}
