package job_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/metrics"
	"slices"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/sourcetest"
	"github.com/parquetfs/parquetfs/option"
)

// fixtureOptions returns each fixture that other tools wrote, with its keys.
func fixtureOptions(t *testing.T) map[string]option.Read {
	all := map[string]option.Read{}
	testutil.Check(t, filepath.WalkDir(testutil.Testdata("tables"), func(name string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(name, ".parquet") {
			all[name] = option.Read{}
		}
		return err
	}))
	for _, folder := range []string{"file-values", "keytools"} {
		var manifest struct {
			Files []struct {
				File      string
				Keys      map[string]string
				AADPrefix string `json:"aad_prefix"`
			}
		}
		testutil.Check(t, json.Unmarshal(testutil.Must(os.ReadFile(testutil.Testdata(folder, "manifest.json"))), &manifest))
		for _, f := range manifest.Files {
			read, lines := option.Read{AADPrefix: f.AADPrefix}, ""
			for id, key := range f.Keys {
				lines += fmt.Sprintf("%s=%s\n", id, key)
			}
			if lines != "" {
				read.KeyFile = filepath.Join(t.TempDir(), "keys")
				testutil.Check(t, os.WriteFile(read.KeyFile, []byte(lines), 0o600))
			}
			all[testutil.Testdata(folder, f.File)] = read
		}
	}
	return all
}

// allocatedSoFar does not stop the world, as runtime.ReadMemStats would.
func allocatedSoFar() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func TestDamagedFixturesGiveErrorsOrCheckedBytes(t *testing.T) {
	trials := testutil.Repeats(8, 1500)
	location, cacheDir := filepath.Join(t.TempDir(), "t.parquet"), t.TempDir()
	for name, read := range fixtureOptions(t) {
		read.CacheDir = cacheDir
		data, random := testutil.Must(os.ReadFile(name)), rand.New(rand.NewPCG(3, 3))
		var contents []string
		for _, s := range sourcetest.ShowFile(name, read) {
			contents = append(contents, s.Content)
		}
		// parquet-java gives every page a CRC, and these files every value a check.
		checked := slices.Contains([]string{"zstd.parquet", "snappy.parquet", "uncompressed.parquet", "gzip.parquet", "lz4raw.parquet",
			"enc-gcm.parquet", "enc-ctr.parquet", "enc-gcm-uncompressed.parquet", "raw-snappy.parquet"}, filepath.Base(name))
		for trial := range trials {
			damaged := bytes.Clone(data)
			switch at := random.IntN(len(data)); trial % 4 {
			case 0:
				damaged = damaged[:at]
			case 1:
				damaged[at] ^= 1 << random.IntN(8)
			default: // the footer, where one bit does the most
				damaged[len(data)-1-at%min(len(data), 4000)] ^= 1 << random.IntN(8)
			}
			testutil.Check(t, os.WriteFile(location, damaged, 0o600))
			before := allocatedSoFar()
			got := sourcetest.ShowFile(location, read)
			if allocated := allocatedSoFar() - before; allocated > 256<<20 {
				t.Errorf("%s, trial %d: %d bytes were allocated", name, trial, allocated)
			}
			if trial%4 == 0 && got != nil {
				t.Errorf("%s: cut at %d bytes, it still opens", name, len(damaged))
			}
			for path, s := range got {
				if checked && trial%4 == 1 && s.Err == nil && !slices.Contains(contents, s.Content) {
					t.Errorf("%s, trial %d: %s has wrong bytes", name, trial, path)
				}
			}
		}
	}
}
