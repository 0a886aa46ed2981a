package datafile_test

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/option"
)

// chunksOf asks for the last row group first, and for no row.
func chunksOf(f *parquet.File) (lines []string) {
	for group := range slices.Backward(f.RowGroups()) {
		for _, column := range f.Schema().Columns() {
			if chunk, err := f.Chunk(group, column); err != nil {
				lines = append(lines, err.Error())
			} else {
				lines = append(lines, fmt.Sprint(chunk.Info()))
			}
		}
	}
	return lines
}

func TestScansAndLazyFootersReadWhatOtherFilesDo(t *testing.T) {
	env := testutil.Must(datafile.NewEnv(option.Read{CacheDir: t.TempDir()}))
	defer env.Close()
	scan, done := env.ForScan(1 << 20)
	defer done() //nolint:errcheck // only scratch
	several := 0
	testutil.Check(t, filepath.WalkDir(testutil.Testdata(), func(path string, _ fs.DirEntry, err error) error {
		if !strings.HasSuffix(path, ".parquet") {
			return err
		}
		open := func(e *datafile.Opener) (*datafile.File, error) {
			object, err := e.Store.Open(path)
			if err != nil {
				return nil, err
			}
			return e.Open(object, path, filepath.Dir(path))
		}
		want, err := open(env.Opener)
		if err != nil || len(want.RowGroups()) < 2 {
			return nil //nolint:nilerr // some are damaged on purpose
		}
		several++
		all := func(f *parquet.File) []string { return append(chunksOf(f), groupsOf(f)...) }
		lastField := func(f *datafile.File) *parquet.File {
			fields := f.Schema().Root().Children
			return testutil.Must(f.File.Project(parquet.Projection{From: fields[len(fields)-1]}))
		}
		for _, e := range []*datafile.Opener{scan, env.WithLazyFooters()} {
			got := testutil.Must(open(e))
			var readers sync.WaitGroup
			for range 2 {
				readers.Go(func() {
					if !slices.Equal(all(got.File), all(want.File)) {
						t.Errorf("%s reads differently", path)
					}
				})
			}
			readers.Wait()
			if !slices.Equal(all(lastField(testutil.Must(open(e)))), all(lastField(want))) {
				t.Errorf("%s is projected differently", path)
			}
		}
		return nil
	}))
	t.Log(several, "files")
	if several < 5 {
		t.Errorf("only %d files have several row groups", several)
	}
}
