package tree_test

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/fs/tree"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

func TestPackStrandsNoJournal(t *testing.T) {
	dir := t.TempDir()
	testutil.Check(t, os.CopyFS(dir, os.DirFS(testutil.Testdata("format1", "journal"))))
	out := dir + "/plain.parquet"
	before := testutil.Must(os.ReadFile(out))
	err := tree.Pack(t.Context(), t.TempDir(), out, tree.PackOptions{Force: true})
	if err == nil || !strings.Contains(err.Error(), "parquetfs commit") || !bytes.Equal(testutil.Must(os.ReadFile(out)), before) {
		t.Errorf("got %v", err)
	}
}
