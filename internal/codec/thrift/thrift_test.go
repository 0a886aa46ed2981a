package thrift_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/codec/format"
	"github.com/parquetfs/parquetfs/internal/codec/thrift"
	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

// footers returns those of the plain files that other tools wrote.
func footers(t testing.TB) map[string][]byte {
	paths, err := filepath.Glob(testutil.Testdata("*", "*.parquet"))
	if err != nil {
		t.Fatal(err)
	}
	found := map[string][]byte{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if end := len(data) - 8; bytes.HasSuffix(data, []byte("PAR1")) {
			found[path] = data[end-int(binary.LittleEndian.Uint32(data[end:])) : end]
		}
	}
	if len(found) < 30 {
		t.Fatalf("found only %d footers", len(found))
	}
	return found
}

func TestOtherWritersFootersEncodeToTheSameBytes(t *testing.T) {
	for path, footer := range footers(t) {
		var parsed format.FileMetaData
		end, err := thrift.Unmarshal(footer, &parsed)
		if err != nil {
			t.Fatal(path, err)
		}
		if !bytes.Equal(thrift.Marshal(&parsed), footer[:end]) {
			t.Errorf("%s: the footer changed", path)
		}
	}
}

type small struct {
	Number  int32   `thrift:"2,required"`
	Numbers []int64 `thrift:"4"`
	Unknown thrift.Unknown
}

func TestUnknownFieldsOfEveryTypeKeepTheirPlaces(t *testing.T) {
	encoded := []byte{
		0x11,       // 1: true
		0x15, 0x0e, // 2: 7
		0x1b, 0x01, 0x85, 0x01, 'k', 0x02, // 3: {"k": 1}
		0x27, 1, 2, 3, 4, 5, 6, 7, 8, // 5: a double
		0x1a, 0x21, 0x01, 0x02, // 6: a set of two booleans
		0x0c, 0xc8, 0x01, 0x12, 0x00, // 100: {1: false}
		0x00,
	}
	var parsed small
	if n, err := thrift.Unmarshal(encoded, &parsed); err != nil || n != len(encoded) || parsed.Number != 7 {
		t.Fatalf("got %+v after %d bytes, %v", parsed, n, err)
	}
	if got := thrift.Marshal(&parsed); !bytes.Equal(got, encoded) {
		t.Errorf("got % x", got)
	}
}

func TestBadInputIsNamed(t *testing.T) {
	for want, encoded := range map[string][]byte{
		"lacks its Number": {0x00},
		"ends in":          {0x25, 0x02, 0x29, 0xf6, 0xff, 0xff, 0xff, 0xff, 0x07},
		"deeper":           bytes.Repeat([]byte{0x1c}, 100_000),
		"does not fit":     {0x25, 0xff, 0xff, 0xff, 0xff, 0x7f, 0x00},
		"wrong type":       {0x25, 0x02, 0x29, 0x18, 0x00, 0x00},
		"too long":         append([]byte{0x25}, bytes.Repeat([]byte{0xff}, 11)...),
	} {
		if _, err := thrift.Unmarshal(encoded, new(small)); !errors.Is(err, corrupt.Err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzThrift(f *testing.F) {
	for _, footer := range footers(f) {
		if len(footer) < 1500 {
			f.Add(footer)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second format.FileMetaData
		if _, err := thrift.Unmarshal(data, &first); err != nil {
			if !errors.Is(err, corrupt.Err) {
				t.Fatal(err)
			}
			return
		}
		if _, err := thrift.Unmarshal(thrift.Marshal(&first), &second); err != nil || !reflect.DeepEqual(first, second) {
			t.Fatalf("what was accepted does not survive encoding: %v", err)
		}
	})
}
