package avrofile

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
)

func FuzzFile(f *testing.F) {
	for _, path := range testutil.Must(filepath.Glob(testutil.Testdata("lake", "made", "*", "metadata", "*.avro"))) {
		f.Add(testutil.Must(os.ReadFile(path)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		count := func(data []byte) (records int, err error) {
			file, err := Open(data)
			if err == nil {
				err = file.Each(func(Value) error { records++; return nil })
			}
			return records, err
		}
		if _, err := count(data); err == nil {
			if _, err := count(data[:len(data)-1]); err == nil {
				t.Error("a file passed without its last byte")
			}
		}
	})
}
