package foreign_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/foreign"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/tabletest"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/option"
)

// buggy panics at the next read once it is armed.
type buggy struct {
	store.Object
	armed atomic.Bool
}

func (b *buggy) ReadAt(p []byte, off int64) (int, error) {
	if b.armed.Swap(false) {
		panic("a bug")
	}
	return b.Object.ReadAt(p, off)
}

// openBuggy opens a file of two row groups, each with one file.
func openBuggy(t *testing.T) (*datafile.Env, []*datafile.File, *buggy) {
	var out bytes.Buffer
	w := testutil.Must(parquet.NewWriter(&out, testutil.Must(parquet.NewSchema(tabletest.Binary("name"), tabletest.Binary("data"))), parquet.WriterOptions{Codec: "none"}))
	for _, name := range []string{"a.txt", "b.txt"} {
		for i, value := range []string{name, strings.Repeat(name, 100_000)} {
			testutil.Check(t, w.Column(w.Schema().Columns()[i]).Append(parquet.Entry{Def: 1, Value: []byte(value)}))
		}
		testutil.Check(t, w.EndRowGroup())
	}
	path := temporary(t)
	testutil.Check(t, errors.Join(w.Close(), os.WriteFile(path, out.Bytes(), 0o644)))
	env := testutil.Must(datafile.NewEnv(option.Read{CacheDir: t.TempDir()}))
	t.Cleanup(func() { _ = env.Close() })
	object := &buggy{Object: testutil.Must(env.Store.Open(path))}
	return env, []*datafile.File{testutil.Must(env.Open(object, path, filepath.Dir(path)))}, object
}

func TestAPanicWhileLoadingNamesIsAnError(t *testing.T) {
	env, files, object := openBuggy(t)
	object.armed.Store(true)
	_, err := openFiles(env, foreign.Past{}, files...)
	testutil.WantError(t, err, "panic: a bug")
}

func TestAPanicWhileMeasuringAheadDoesNotEndTheProcess(t *testing.T) {
	env, files, object := openBuggy(t)
	table := testutil.Must(openFiles(env, foreign.Past{}, files...))
	entries := testutil.Must(view.Entries(t.Context(), table, view.Root))
	testutil.Must(table.Stat(t.Context(), entries[0].ID))
	object.armed.Store(true)
	if attr, err := table.Stat(t.Context(), entries[1].ID); err != nil || attr.Size != 500_000 || object.armed.Load() {
		t.Errorf("got %+v and %v; still armed: %v", attr, err, object.armed.Load())
	}
}
