package job_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/job"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/option"
)

// showFile returns nil if the source is refused, or a listing fails.
func showFile(location string, read option.Read) map[string]shown {
	opened, err := source.Open([]string{location}, read)
	if err != nil {
		return nil
	}
	defer opened.Close()
	all, err := showAll(opened)
	if err != nil {
		return nil
	}
	return all
}

func smallTree(t *testing.T) string {
	dir := t.TempDir()
	testutil.Check(t, os.MkdirAll(filepath.Join(dir, "d/C:"), 0o750))
	for i, name := range []string{"a", "b", "d/c\xff", "d/empty", `d/C:/back\slash`, "z"} {
		testutil.Check(t, os.WriteFile(filepath.Join(dir, name), bytes.Repeat([]byte{byte('0' + i)}, []int{9, 9, 40, 0, 9, 90}[i]), 0o600+os.FileMode(i)))
	}
	testutil.Check(t, os.Symlink("a", filepath.Join(dir, "link")))
	for _, name := range []string{"user.one", "user.two"} {
		if err := unix.Setxattr(filepath.Join(dir, "z"), name, []byte(name), 0); err != nil {
			t.Log("no xattrs here:", err)
		}
	}
	return dir
}

// By default one bit of every few bytes is flipped; the long run flips them all.
func TestNoFlippedBitSilentlyChangesOurOwnFile(t *testing.T) {
	dir := smallTree(t)
	for name, layout := range map[string]option.Write{
		"zstd":   {Format: "file", SelfRefThreshold: new(int64(50)), PageRowLimit: 6},
		"v2":     {PageVersion: 2},
		"none":   {Codec: "none", PageVersion: 2, SelfRefThreshold: new(int64(50))},
		"signed": {FooterKey: "kf", Cipher: "ctr", PlaintextFooter: true, Codec: "snappy"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			location, read := filepath.Join(t.TempDir(), "t.parquet"), option.Read{KeyFile: writeKeyFile(t), CacheDir: t.TempDir()}
			testutil.Must(job.Pack(t.Context(), dir, location, job.Options{Read: read, Write: layout}))
			data, want := testutil.Must(os.ReadFile(location)), showFile(location, read)
			file := testutil.Must(os.OpenFile(location, os.O_WRONLY, 0))
			defer file.Close()
			step, noticed := 43, 0
			if testutil.IsLong() {
				step = 1
			}
			for bit := 0; bit < 8*len(data); bit += step {
				at := bit / 8
				testutil.Must(file.WriteAt([]byte{data[at] ^ 1<<(bit%8)}, int64(at)))
				got := showFile(location, read)
				testutil.Must(file.WriteAt(data[at:at+1], int64(at)))
				if got == nil {
					noticed++
					continue
				}
				for name, s := range want {
					if g, listed := got[name]; !listed || len(got) != len(want) || g.err == nil && (g.String() != s.String() || g.attr.Ino != s.attr.Ino) {
						t.Fatalf("bit %d of byte %d of %d: %q became %v, from %v", bit%8, at, len(data), name, g, s)
					}
				}
			}
			if noticed == 0 {
				t.Error("no flip was noticed")
			}
		})
	}
}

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

func TestDamagedFixturesGiveErrorsOrCheckedBytes(t *testing.T) {
	trials := 20
	if testutil.IsLong() {
		trials = 1500
	}
	location, cacheDir := filepath.Join(t.TempDir(), "t.parquet"), t.TempDir()
	for name, read := range fixtureOptions(t) {
		read.CacheDir = cacheDir
		data, random := testutil.Must(os.ReadFile(name)), rand.New(rand.NewPCG(3, 3))
		var contents []string
		for _, s := range showFile(name, read) {
			contents = append(contents, s.content)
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
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			got := showFile(location, read)
			runtime.ReadMemStats(&after)
			if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 256<<20 {
				t.Errorf("%s, trial %d: %d bytes were allocated", name, trial, allocated)
			}
			if trial%4 == 0 && got != nil {
				t.Errorf("%s: cut at %d bytes, it still opens", name, len(damaged))
			}
			for path, s := range got {
				if checked && trial%4 == 1 && s.err == nil && !slices.Contains(contents, s.content) {
					t.Errorf("%s, trial %d: %s has wrong bytes", name, trial, path)
				}
			}
		}
	}
}
