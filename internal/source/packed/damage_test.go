package packed_test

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

// By default one bit of every few bytes is flipped; the long run flips them all.
func TestNoFlippedBitSilentlyChangesOurOwnFile(t *testing.T) {
	dir := sourcetest.SmallTree(t)
	for name, layout := range map[string]option.Write{
		"zstd":   {Format: "file", SelfRefThreshold: new(int64(50)), PageRowLimit: 6},
		"v2":     {PageVersion: 2},
		"none":   {Codec: "none", PageVersion: 2, SelfRefThreshold: new(int64(50))},
		"signed": {FooterKey: "kf", Cipher: "ctr", PlaintextFooter: true, Codec: "snappy"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			location, read := filepath.Join(t.TempDir(), "t.parquet"), option.Read{KeyFile: sourcetest.WriteKeyFile(t), CacheDir: t.TempDir()}
			testutil.Must(job.Pack(t.Context(), dir, location, job.Options{Read: read, Write: layout}))
			data, want := testutil.Must(os.ReadFile(location)), sourcetest.ShowFile(location, read)
			file := testutil.Must(os.OpenFile(location, os.O_WRONLY, 0))
			defer file.Close()
			step, noticed := testutil.Scale(83, 1), 0
			for bit := 0; bit < 8*len(data); bit += step {
				at := bit / 8
				testutil.Must(file.WriteAt([]byte{data[at] ^ 1<<(bit%8)}, int64(at)))
				got := sourcetest.ShowFile(location, read)
				testutil.Must(file.WriteAt(data[at:at+1], int64(at)))
				if got == nil {
					noticed++
					continue
				}
				for name, s := range want {
					if g, listed := got[name]; !listed || len(got) != len(want) || g.Err == nil && (!g.Same(s) || g.Attr.Ino != s.Attr.Ino) {
						t.Fatalf("bit %d of byte %d of %d: %q became %v, from %v", bit%8, at, len(data), name, g, s)
					}
				}
			}
			if noticed == 0 {
				t.Error("no flip was noticed")
			}
		})
	}
}

func TestAMissingShardIsAnErrorNotAShorterTree(t *testing.T) {
	for _, shard := range testutil.Must(os.ReadDir(testutil.Testdata("format1", "sharded"))) {
		dir := t.TempDir()
		testutil.Check(t, os.CopyFS(dir, os.DirFS(testutil.Testdata("format1", "sharded"))))
		testutil.Check(t, os.Remove(filepath.Join(dir, shard.Name())))
		if _, err := source.Open([]string{dir}, option.Read{CacheDir: t.TempDir()}); err == nil || !strings.Contains(err.Error(), "missing") {
			t.Errorf("without %s: %v", shard.Name(), err)
		}
	}
}
