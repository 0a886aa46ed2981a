package avrofile

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

func TestALargeBlockIsOverALimit(t *testing.T) {
	claim := append(binary.AppendUvarint(nil, maxBlock+1), "the CRC"...)
	if _, err := decompress("snappy", claim); !errors.Is(err, corrupt.ErrOverLimit) {
		t.Errorf("got %v", err)
	}
}

func FuzzFile(f *testing.F) {
	for _, path := range testutil.Must(filepath.Glob(testutil.Testdata("lake", "made", "*", "metadata", "*.avro"))) {
		f.Add(testutil.Must(os.ReadFile(path)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		read := func(data []byte) error {
			file, err := Open(data)
			if err == nil {
				err = file.Each(func(Value) error { return nil })
			}
			return err
		}
		if read(data) == nil && read(data[:len(data)-1]) == nil {
			t.Error("a file passed without its last byte")
		}
	})
}
