package packed_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/parquetfs/parquetfs/internal/job"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/webtest"
	"github.com/parquetfs/parquetfs/option"
)

func TestOneFileOfARemoteTableTakesFewRequests(t *testing.T) {
	for name, shape := range map[string]struct{ files, least, most int }{
		"media":       {testutil.Scale(180, 900), 20 << 10, 200 << 10},
		"small files": {testutil.Scale(5_000, 25_000), 1, 8 << 10},
	} {
		t.Run(name, func(t *testing.T) {
			dir, served, random := t.TempDir(), t.TempDir(), rand.NewChaCha8([32]byte{})
			pathOf := func(i int) string { return fmt.Sprintf("album-%02d/photo-%05d.jpg", i%50, i) }
			for i := range shape.files {
				content := make([]byte, shape.least+rand.New(random).IntN(shape.most-shape.least))
				testutil.Must(random.Read(content))
				testutil.Check(t, os.MkdirAll(filepath.Join(dir, filepath.Dir(pathOf(i))), 0o755))
				testutil.Check(t, os.WriteFile(filepath.Join(dir, pathOf(i)), content, 0o644))
			}
			if summary := testutil.Must(job.Pack(t.Context(), dir, filepath.Join(served, "t.parquet"), job.Options{})); summary.Stored < testutil.Scale[int64](19e6, 100e6) {
				t.Fatalf("the table has only %d bytes", summary.Stored)
			}
			var mostRequests, mostSent int64
			for i := 0; i < shape.files; i += shape.files/40 + 1 {
				// Each has its own server, so that no late request counts against the next.
				server := webtest.Start(http.FileServer(http.Dir(served)))
				t.Cleanup(server.Close)
				opened := testutil.Must(source.Open([]string{server.URL + "/t.parquet"}, option.Read{CacheDir: t.TempDir()}))
				got := make([]byte, 1<<20)
				n, err := opened.ReadAt(t.Context(), testutil.Must(opened.Resolve(t.Context(), pathOf(i))), got, 0)
				if err != nil || !bytes.Equal(got[:n], testutil.Must(os.ReadFile(filepath.Join(dir, pathOf(i))))) {
					t.Fatalf("%s: wrong bytes, or %v", pathOf(i), err)
				}
				testutil.Check(t, opened.Close())
				traffic := server.Traffic()
				mostRequests, mostSent = max(mostRequests, traffic.Requests), max(mostSent, traffic.Sent)
			}
			t.Logf("at most %d requests and %d KiB", mostRequests, mostSent>>10)
			if mostRequests > 6 || mostSent > 2<<20 {
				t.Error("that is over 6 requests or 2 MiB")
			}
		})
	}
}
