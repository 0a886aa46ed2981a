package delta

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/parquetfs/parquetfs/internal/testutil"
)

func TestZ85GivesItsStandardsExample(t *testing.T) {
	if got, err := decodeZ85("HelloWorld"); err != nil || !bytes.Equal(got, []byte{0x86, 0x4F, 0xD2, 0x6F, 0xB5, 0x59, 0xF7, 0x5B}) {
		t.Errorf("got %x, %v", got, err)
	}
}

func FuzzInlineVector(f *testing.F) {
	data := append([]byte{0xD1, 0xD3, 0x39, 0x64}, testutil.Must(roaring64.BitmapOf(3, 4, 7).ToBytes())...)
	var text []byte
	for word := range slices.Chunk(append(data, 0, 0, 0)[:(len(data)+3)&^3], 4) {
		for power := uint32(85 * 85 * 85 * 85); power > 0; power /= 85 {
			text = append(text, z85Digits[binary.BigEndian.Uint32(word)/power%85])
		}
	}
	parse := func(text string, size int64) (*roaring64.Bitmap, error) {
		return (&vector{PathOrInlineDv: text, SizeInBytes: size, Cardinality: 3}).inline(8)
	}
	if got, err := parse(string(text), int64(len(data))); err != nil || !slices.Equal(got.ToArray(), []uint64{3, 4, 7}) {
		f.Errorf("got %v, %v", got, err)
	}
	f.Add(string(text), int64(len(data)))
	f.Fuzz(func(t *testing.T, text string, size int64) {
		if got, err := parse(text, size); err == nil && got.GetCardinality() != 3 {
			t.Errorf("got %v", got)
		}
	})
}

func FuzzCommit(f *testing.F) {
	for _, path := range testutil.Must(filepath.Glob(testutil.Testdata("lake", "made", "*", "_delta_log", "*.json"))) {
		f.Add(testutil.Must(os.ReadFile(path)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		s := &state{files: map[fileKey]*addFile{}}
		if s.commit(data) != nil {
			return
		}
		if table, err := s.snapshot(nil); err == nil && len(table.Files) != len(s.files) {
			t.Errorf("%d adds gave %d files", len(s.files), len(table.Files))
		}
	})
}
