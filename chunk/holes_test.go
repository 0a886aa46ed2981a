package chunk

import (
	"testing"

	"github.com/parquetfs/parquetfs/internal/gear"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/sparsetest"
)

func TestHolesAreFedAsZerosWithoutBeingRead(t *testing.T) {
	options := Options{Min: 256 << 10, Max: 64 << 20}
	sparse, dense := testutil.Must(NewColumn(options, true, false)), testutil.Must(NewColumn(options, true, false))
	for seed := range uint64(30) {
		content := sparsetest.Random(seed)
		cut := testutil.Must(sparse.FeedFrom(1, 0, content, content.Size))
		if cut != dense.Feed(1, 0, content.Bytes(0, content.Size)) || *sparse != *dense {
			t.Fatalf("seed %d: the chunkers differ", seed)
		}
	}
	hole := &sparsetest.Content{Size: 1 << 40}
	testutil.Must(sparse.FeedFrom(1, 0, hole, hole.Size))
	if hole.Read.Load() > gear.Window {
		t.Errorf("%d bytes of a hole were read", hole.Read.Load())
	}
}
