package source_test

import (
	"bytes"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/fs/tree"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/sourcetest"
	"github.com/parquetfs/parquetfs/option"
)

func TestKeysFromAFunctionWriteAndRead(t *testing.T) {
	known := map[string][]byte{"kf": bytes.Repeat([]byte{1}, 16), "kc": bytes.Repeat([]byte{2}, 32)}
	read := option.Read{CacheDir: t.TempDir(), Keys: func(id string) ([]byte, error) { return known[id], nil }}
	out := filepath.Join(t.TempDir(), "t.parquet")
	write := option.Write{FooterKey: "kf", ColumnKeys: map[string]string{"file": "kc"}}
	testutil.Check(t, tree.Pack(t.Context(), sourcetest.SmallTree(t), out, tree.PackOptions{Read: read, Write: write}))

	files := testutil.Must(tree.Open(read, out))
	defer files.Close()
	if got, err := fs.ReadFile(files, "b"); err != nil || string(got) != "111111111" {
		t.Errorf("got %q and %v", got, err)
	}
	delete(known, "kf")
	if _, err := tree.Open(read, out); err == nil || !strings.Contains(err.Error(), `gave none for the id "kf"`) {
		t.Errorf("without the key: got %v", err)
	}
}

func TestAPanicWhileReadingAFooterIsAnError(t *testing.T) {
	read := option.Read{CacheDir: t.TempDir(), Keys: func(string) ([]byte, error) { panic("a bug") }}
	if _, err := source.Open([]string{testutil.Testdata("format1", "encrypted.parquet")}, read); err == nil || !strings.Contains(err.Error(), "panic: a bug") {
		t.Errorf("got %v", err)
	}
}
