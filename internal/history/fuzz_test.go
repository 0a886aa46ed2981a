package history

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

// FuzzIndex gives each input its right checksum, and reads the fixture's files through it.
func FuzzIndex(f *testing.F) {
	table := testutil.Testdata("history1", "dataset")
	sound := testutil.Must(os.ReadFile(filepath.Join(table+folderEnding, indexName)))
	f.Add(sound[:len(sound)-sumSize])
	f.Fuzz(func(t *testing.T, body []byte) {
		x, err := parseIndex(append(body[:len(body):len(body)], digestOf(body)...))
		if err != nil {
			return
		}
		h := &History{table: table, store: store.New(store.Config{}), index: x}
		defer h.store.Close()
		_ = h.Verify(t.Context(), func(error) {})
		for _, v := range x.Versions {
			snapshot, err := h.Snapshot(v.Number)
			if err != nil {
				continue
			}
			for _, name := range snapshot.Names() {
				object, err := snapshot.Open(name)
				if err != nil {
					continue
				}
				size := min(object.Info().Size, 1<<20)
				if n, err := io.Copy(io.Discard, io.NewSectionReader(object, 0, size)); err == nil && n != size {
					t.Errorf("%d bytes of %d, and no error", n, size)
				}
			}
		}
	})
}

func FuzzPieces(f *testing.F) {
	f.Add(pieces{}.add(5, sumOf([]byte("first"))).add(maxPiece, sum{}).encode(), int64(5+maxPiece))
	f.Fuzz(func(t *testing.T, list []byte, size int64) {
		if ps, err := parsePieces(list, digestOf(list), size); err == nil && ps.size() != size {
			t.Errorf("the pieces have %d bytes of %d", ps.size(), size)
		}
	})
}

func TestAnIndexThatDoublesIsRefused(t *testing.T) {
	// Each version is the next one twice.
	digest := make([]byte, sumSize)
	x := &index{Files: []file{{Size: 1, Digest: digest}}, Versions: make([]version, 41)}
	for i := range x.Versions {
		x.Versions[i].Number = int64(i)
		if half := int64(1) << 39 >> i; half > 0 {
			x.Versions[i].Sources = []string{""}
			x.Versions[i].Files = []oldFile{{File: file{Size: 2 * half, Digest: digest}, Extents: []extent{{Size: half}, {Size: half}}}}
		}
	}
	if _, err := composeAll(testutil.Must(parseIndex(x.encode())).Versions); err == nil {
		t.Error("it was composed")
	}
}
