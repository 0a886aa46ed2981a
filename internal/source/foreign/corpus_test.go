package foreign_test

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/parquetfs/parquetfs/internal/job"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/tabletest"
	"github.com/parquetfs/parquetfs/option"
)

func fixtureNamed(t *testing.T, folder, name string) tabletest.Fixture {
	all := tabletest.Fixtures(t, folder)
	return all[slices.IndexFunc(all, func(f tabletest.Fixture) bool { return f.Source == name })]
}

func TestCorpusShowsEachValueOnce(t *testing.T) {
	for _, folder := range []string{"tables", "keytools", "file-values"} {
		for _, f := range tabletest.Fixtures(t, folder) {
			t.Run(f.Source, func(t *testing.T) {
				source := open(t, testutil.Testdata(folder, f.Source), f.Options(t))
				shown := map[string][]string{}
				items := snapshot(t, source)
				for name, i := range items {
					testutil.Check(t, i.err)
					if i.fileType() == syscall.S_IFREG {
						sum := fmt.Sprintf("%x", sha256.Sum256([]byte(i.data)))
						shown[sum] = append(shown[sum], name)
					}
				}
				counts := map[string]int{}
				for _, v := range f.Values {
					if v.SHA256 == "" {
						continue
					}
					counts[v.SHA256]++
					stem, _, _ := strings.Cut(strings.ReplaceAll(naming.Safe(v.Name+v.Path), "\uFFFD", "."), ".")
					at := slices.IndexFunc(shown[v.SHA256], func(name string) bool { return strings.Contains(name, stem) })
					if at < 0 {
						t.Fatalf("row %d, %q, is shown as %q", v.Row, v.Name+v.Path, shown[v.SHA256])
					}
					if got := items[shown[v.SHA256][at]].attr.Mtime.UnixNano(); v.Mtime != 0 && got != v.Mtime {
						t.Errorf("row %d has the mtime %d, want %d", v.Row, got, v.Mtime)
					}
				}
				if !maps.EqualFunc(shown, counts, func(names []string, count int) bool { return len(names) == count }) {
					t.Errorf("shown: %v\nwant: %v", shown, counts)
				}
				verified, err := job.Verify(t.Context(), source, func(err error) { t.Error(err) }, func(int64) {})
				testutil.Check(t, err)
				if verified.Files != int64(len(files(t, source))) {
					t.Errorf("verified %d files", verified.Files)
				}
			})
		}
	}
}

func TestCorpusNames(t *testing.T) {
	for _, c := range []struct {
		source   string
		template string
		want     string
	}{
		{"hf_list_of_images.parquet", "", "000003/000002.jpg last.png p1.png p1~3.png p2.png"},
		{"hf_image_and_audio.parquet", "", "audio/clip0.wav audio/clip1.wav audio/clip3.wav image/frame0.jpg image/frame1.jpg image/frame2.jpg image/frame3.jpg"},
		{"pyarrow_bare_binary_dictionary.parquet", "", "000000.png 000001.wav 000002.png 000004.bin 000005.pdf 000006.png 000007.bin 000009.wav 000010.bin"},
		{"pyarrow_zero_rows.parquet", "", ""},
		{"hf_imagefolder_duplicate_names.parquet", "{label}/{name}", "bird/0.png bird/1.png bird/2.png cat/0.png cat/1.png cat/2.png dog/0.png dog/1.png dog/2.png"},
	} {
		source := open(t, testutil.Testdata("tables", c.source), option.Read{Name: c.template})
		if got := strings.Join(slices.Sorted(maps.Keys(files(t, source))), " "); got != c.want {
			t.Errorf("%s shows\n%s, want\n%s", c.source, got, c.want)
		}
	}
}

func TestMissingColumnKeys(t *testing.T) {
	without := func(name string) (all, partial map[string]*item, said *testutil.Notices) {
		f, path := fixtureNamed(t, "file-values", name), testutil.Testdata("file-values", name)
		all = snapshot(t, open(t, path, f.Options(t)))
		delete(f.Keys, "kc")
		o, said := f.Options(t), new(testutil.Notices)
		o.Notify = said.Add
		return all, snapshot(t, open(t, path, o)), said
	}
	all, partial, _ := without("enc-gcm-colkey.parquet")
	for name, i := range all {
		if i.fileType() == syscall.S_IFREG {
			testutil.WantError(t, partial[name].err, "missing key", "kc", "row ")
			if strings.Contains(partial[name].err.Error(), name) {
				t.Errorf("%v holds a secret name", partial[name].err)
			}
		}
	}

	all, partial, said := without("enc-gcm-inline-plain.parquet")
	said.WantOnce(t, "made up without that column")
	contents := func(items map[string]*item) (data []string) {
		for _, i := range items {
			testutil.Check(t, i.err)
			if i.fileType() == syscall.S_IFREG {
				data = append(data, i.data)
			}
		}
		return slices.Sorted(slices.Values(data))
	}
	if !slices.Equal(contents(all), contents(partial)) {
		t.Error("values are lost with the key of their names")
	}
}

func TestConcurrentReaders(t *testing.T) {
	for _, name := range []string{"zstd-v2-nosum.parquet", "list.parquet", "external.parquet"} {
		path := testutil.Testdata("file-values", name)
		want := snapshot(t, open(t, path, option.Read{Metadata: true}))
		source := open(t, path, option.Read{Metadata: true, CacheSize: 64 << 10})
		var readers sync.WaitGroup
		for range 8 {
			readers.Go(func() {
				for path, w := range want {
					if got := read(source, w.id, w.fileType()); got.err != nil || got.data != w.data {
						t.Errorf("%s: %s is wrong: %v", name, path, got.err)
					}
				}
			})
		}
		readers.Wait()
	}
}
