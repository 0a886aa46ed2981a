package packed_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/parquetfs/parquetfs/internal/job"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/option"
)

// No CRC covers a page's header, and a page that is copied is not decoded. A commit copies
// a damaged header too, under a new footer that agrees with it.
func TestPackingAgainMendsAnyBitOfAPageHeader(t *testing.T) {
	t.Parallel()
	dir, location := t.TempDir(), filepath.Join(t.TempDir(), "t.parquet")
	testutil.Check(t, os.WriteFile(filepath.Join(dir, "a"), bytes.Repeat([]byte("text "), 2000), 0o644))
	testutil.Check(t, os.WriteFile(filepath.Join(dir, "b"), noise(3000, 1), 0o644))
	pack := func() []byte {
		testutil.Must(job.Pack(t.Context(), dir, location, job.Options{Force: true, Write: option.Write{PageSize: 4096}}))
		return testutil.Must(os.ReadFile(location))
	}
	want := pack()
	page := pagesOf(t, location, option.Read{}, schema.InlineColumn)[1]
	for bit := range int(8 * page.HeaderSize) {
		flip(t, location, page.Offset+int64(bit/8), bit%8)
		if bit%3 == 0 {
			edit(t, location, option.Read{}, option.Write{}, func(view.Table) view.Edits {
				return view.Edits{Put: []view.Put{newFile("c", "new")}}
			})
		}
		if !bytes.Equal(pack(), want) {
			t.Fatalf("damage to bit %d was not mended", bit)
		}
	}
}
