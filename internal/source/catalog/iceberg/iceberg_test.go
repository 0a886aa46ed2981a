package iceberg

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

func FuzzMetadataAndManifest(f *testing.F) {
	first := func(pattern string) []byte {
		return testutil.Must(os.ReadFile(testutil.Must(filepath.Glob(testutil.Testdata("lake", "made", "*", "metadata", pattern)))[0]))
	}
	f.Add(first("00005-*.json"), first("*-m0.avro"))
	f.Fuzz(func(t *testing.T, text, stored []byte) {
		m, err := parseMetadata(text)
		if err != nil {
			return
		}
		r := &reader{metadata: m}
		if _, schemaID, err := r.choose(""); err != nil || r.readSchemas(schemaID) != nil {
			return
		}
		_ = r.readManifest(manifest{specID: lake.Unknown}, stored, func(e *entry) error {
			if e.content < dataContent || e.content > equalityContent {
				t.Errorf("an entry has the content %d", e.content)
			}
			return newDeletes(r).add(e)
		})
	})
}
