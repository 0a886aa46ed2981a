package job_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/job"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/sourcetest"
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
