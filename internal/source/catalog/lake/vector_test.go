package lake

import (
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/parquetfs/parquetfs/internal/testutil"
)

func FuzzVector(f *testing.F) {
	vector := append([]byte{0xD1, 0xD3, 0x39, 0x64}, testutil.Must(roaring64.BitmapOf(3, 4, 70000).ToBytes())...)
	for size := range vector {
		if _, err := ParseVector(vector[:size], 3, 70001); err == nil {
			f.Errorf("a vector passed with only %d bytes", size)
		}
	}
	testutil.Must(ParseVector(vector, 3, 70001))
	f.Add(vector, uint16(3), uint32(70001))
	f.Add(vector, uint16(2), uint32(70001))
	f.Add(vector, uint16(3), uint32(70000))
	f.Fuzz(func(t *testing.T, vector []byte, count uint16, rows uint32) {
		deleted, err := ParseVector(vector, int64(count), int64(rows))
		if err == nil && (deleted.GetCardinality() != uint64(count) || count > 0 && deleted.Maximum() >= uint64(rows)) {
			t.Errorf("%v passed for %d of %d rows", deleted, count, rows)
		}
	})
}
