package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/parquetfs/parquetfs/internal/store"
	_ "github.com/parquetfs/parquetfs/internal/store/hub"
	_ "github.com/parquetfs/parquetfs/internal/store/s3"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/s3test"
	"github.com/parquetfs/parquetfs/internal/testutil/storetest"
)

const KiB, MiB = 1 << 10, 1 << 20

// put stores or overwrites a file in a backend, and returns its location.
type put func(t testing.TB, name string, data []byte) string

func TestLocalConforms(t *testing.T) {
	dir, clock := t.TempDir(), time.Unix(1e9, 0)
	put := func(t testing.TB, name string, data []byte) string {
		path := storetest.WriteFile(t, filepath.Join(dir, name), data)
		clock = clock.Add(time.Second)
		testutil.Check(t, os.Chtimes(path, clock, clock))
		return path
	}
	testObjects(t, put)
	testFolders(t, put)
}

func TestHTTPConforms(t *testing.T) {
	for name, quirk := range map[string]fault{
		"plain": nil,
		"weak ETag": func(w http.ResponseWriter, r *http.Request) bool {
			w.Header().Set("ETag", "W/"+w.Header().Get("ETag"))
			return false
		},
		"no ETag":          func(w http.ResponseWriter, r *http.Request) bool { w.Header().Del("ETag"); return false },
		"ignores If-Match": func(w http.ResponseWriter, r *http.Request) bool { r.Header.Del("If-Match"); return false },
		"ignores Range":    func(w http.ResponseWriter, r *http.Request) bool { r.Header.Del("Range"); return false },
		"ignores a suffix": func(w http.ResponseWriter, r *http.Request) bool {
			if strings.HasPrefix(r.Header.Get("Range"), "bytes=-") {
				r.Header.Del("Range")
			}
			return false
		},
		"refuses a suffix": func(w http.ResponseWriter, r *http.Request) bool {
			return strings.HasPrefix(r.Header.Get("Range"), "bytes=-") && answer(w, http.StatusRequestedRangeNotSatisfiable)
		},
		"caps a range": func(w http.ResponseWriter, r *http.Request) bool {
			var start, end int
			if _, err := fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-%d", &start, &end); err == nil {
				r.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", start, min(end, start+100*KiB)))
			}
			return false
		},
	} {
		t.Run(name, func(t *testing.T) { testObjects(t, newServer(t, quirk).put) })
	}
}

func TestS3Conforms(t *testing.T) {
	server := s3test.Start(t)
	s3test.Setenv(t, server.Endpoint)
	testObjects(t, server.Put)
	testFolders(t, server.Put)
	testUploads(t, server)
}

func testObjects(t *testing.T, put put) {
	t.Run("sizes", func(t *testing.T) {
		for _, size := range []int{0, 1, 64 * KiB, 256 * KiB, 256*KiB + 1, MiB + 17} {
			data := storetest.RandomBytes(1, size)
			o := storetest.Open(t, put(t, fmt.Sprintf("a b+%%20é-%d", size), data))
			if info := o.Info(); info.Size != int64(size) || info.Version == "" || info.ModTime.IsZero() {
				t.Errorf("size %d: %+v", size, info)
			}
			if size <= 64*KiB {
				testutil.Check(t, iotest.TestReader(io.NewSectionReader(o, 0, int64(size)), data))
			}
			o.WillRead(int64(size/2), 1<<62)
			got := make([]byte, size+1)
			if n, err := o.ReadAt(got, 0); !errors.Is(err, io.EOF) || !bytes.Equal(got[:n], data) {
				t.Errorf("size %d: read %d, %v", size, n, err)
			}
			storetest.WantIs(t, storetest.ReadError(o, 1<<63-1), io.EOF)
			storetest.WantError(t, storetest.ReadError(o, -1), "negative")
		}
	})
	data := storetest.RandomBytes(2, 5*MiB+3)
	location := put(t, "table", data)
	t.Run("concurrent reads", func(t *testing.T) {
		o := storetest.Open(t, location)
		var readers sync.WaitGroup
		for seed := range uint64(8) {
			readers.Go(func() {
				random := rand.New(rand.NewPCG(seed, 0))
				for range 30 {
					off := random.IntN(len(data))
					storetest.WantRange(t, o, data, off, random.IntN(min(len(data)-off, 300*KiB)))
				}
			})
		}
		readers.Wait()
		testutil.Check(t, o.Close())
		storetest.WantIs(t, storetest.ReadError(o, 0), fs.ErrClosed)
	})
	t.Run("copy", func(t *testing.T) {
		o := storetest.Open(t, location)
		var memory bytes.Buffer
		testutil.Check(t, o.CopyTo(&memory, 5, 3*MiB))
		storetest.WantIs(t, o.CopyTo(&memory, 5, int64(len(data))), io.ErrUnexpectedEOF)
		for _, flag := range []int{0, os.O_APPEND} { // copy_file_range refuses the second
			file := testutil.Must(os.OpenFile(filepath.Join(t.TempDir(), "copy"), os.O_CREATE|os.O_WRONLY|flag, 0o600))
			w := direct{file}
			testutil.Must(w.Write(data[5:9]))
			testutil.Check(t, o.CopyTo(w, 9, 3*MiB-8))
			testutil.Must(w.Write(data[3*MiB+1:][:4]))
			testutil.Check(t, file.Close())
			if !bytes.Equal(memory.Bytes(), data[5:][:3*MiB]) || !bytes.Equal(testutil.Must(os.ReadFile(file.Name())), memory.Bytes()) {
				t.Error("the copy differs")
			}
		}
	})
	t.Run("missing", func(t *testing.T) {
		_, err := storetest.NewStore(t, store.Config{}).Open(store.Sibling(location, "absent"))
		storetest.WantIs(t, err, fs.ErrNotExist)
		storetest.WantError(t, err, "absent")
	})
	t.Run("never a mix", func(t *testing.T) {
		for _, size := range []int{len(data), 10} {
			s := storetest.NewStore(t, store.Config{})
			old := testutil.Must(s.Open(put(t, "changing", data)))
			storetest.WantRange(t, old, data, 0, 100)
			next := storetest.RandomBytes(3, size)
			fresh := testutil.Must(s.Open(put(t, "changing", next)))
			for _, off := range []int{0, 2 * MiB, len(data) - 100} {
				if !errors.Is(storetest.ReadError(old, int64(off)), store.ErrChanged) {
					storetest.WantRange(t, old, data, off, 100)
				}
			}
			storetest.WantRange(t, fresh, next, 0, size)
			if old.Info().Version == fresh.Info().Version {
				t.Error("the version is the same")
			}
		}
	})
}

func testFolders(t *testing.T, put put) {
	t.Run("folder", func(t *testing.T) {
		want := []string{"a b+%41.parquet", "k=1/x.parquet/part-0.parquet"}
		for i := range 1005 { // S3 lists 1,000 at a time
			want = append(want, fmt.Sprintf("many/%04d.parquet", i))
		}
		for _, name := range append([]string{"_tmp/a.parquet", ".a.parquet", "k=1/_a.parquet", "README.md"}, want...) {
			put(t, "set/"+name, []byte(name))
		}
		folder := store.Sibling(put(t, "set2.parquet", nil), "set")
		s := storetest.NewStore(t, store.Config{})
		for _, location := range []string{folder, folder + "/"} {
			_, err := s.Open(location)
			storetest.WantIs(t, err, store.ErrIsDir)
		}
		listed := testutil.Must(s.List(folder))
		if got := storetest.PathsOf(listed); !slices.Equal(got, want) {
			t.Fatalf("listed %d of %d, starting %q", len(got), len(want), got[:min(len(got), 4)])
		}
		o := testutil.Must(listed[0].Open())
		storetest.WantRange(t, o, []byte(want[0]), 0, len(want[0]))
		if o.Info().Location != store.Join(folder, want[0]) || !o.Info().ModTime.Equal(listed[0].ModTime) {
			t.Errorf("%+v was listed at %v", o.Info(), listed[0].ModTime)
		}
		put(t, "set/"+want[1], bytes.ToUpper([]byte(want[1])))
		_, err := listed[1].Open()
		storetest.WantIs(t, err, store.ErrChanged)
		_, err = s.List(folder + "-absent")
		storetest.WantIs(t, err, fs.ErrNotExist)
	})
}

type plainFile = os.File

// direct lets CopyTo append straight to a file.
type direct struct{ *plainFile }

func (d direct) File() *os.File { return d.plainFile }
