package datafile_test

import (
	"errors"
	"testing"

	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/option"
)

// refusedObject is a file that its server lists, and will not send.
type refusedObject struct{ store.Object }

func (refusedObject) Info() store.Info { return store.Info{Size: 100} }
func (refusedObject) Close() error     { return nil }

func (refusedObject) ReadAt([]byte, int64) (int, error) {
	return 0, store.Failure("t.parquet", errors.New("it is gated"))
}

func TestAFileThatCannotBeFetchedIsNamedOnce(t *testing.T) {
	env := testutil.Must(datafile.NewEnv(option.Read{CacheDir: t.TempDir()}))
	defer env.Close()
	if _, err := env.Open(refusedObject{}, "t.parquet", "."); err == nil || err.Error() != "t.parquet: it is gated" {
		t.Errorf("the error is %v", err)
	}
}
