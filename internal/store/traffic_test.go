package store_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/parquetfs/parquetfs/internal/cache"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/store/remote"
	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/storetest"
	"github.com/parquetfs/parquetfs/internal/testutil/webtest"
)

// traffic runs a workload on a fresh store, and returns what the server saw.
func traffic(t *testing.T, c store.Config, server *server, location string, work func(store.Object)) webtest.Traffic {
	server.Reset()
	s := storetest.NewStore(t, c)
	work(testutil.Must(s.Open(location)))
	testutil.Check(t, s.Close())
	return server.Traffic()
}

// scan reads in order, as an archiver does, with a small read elsewhere after
// each MiB. Those lie in the last 2 MiB, as the names of a row group do.
func scan(t testing.TB, o store.Object, data []byte) {
	random := rand.New(rand.NewPCG(1, 1))
	for off := 0; off < len(data); off += 128 * KiB {
		storetest.WantRange(t, o, data, off+40, min(128*KiB, len(data)-off)-40)
		if off%MiB == 0 {
			storetest.WantRange(t, o, data, len(data)-2*MiB+random.IntN(8)*200*KiB, 4*KiB)
		}
	}
}

func TestRequestsAndBytes(t *testing.T) {
	data := storetest.RandomBytes(1, 100e6)
	server := newServer(t, func(_ http.ResponseWriter, r *http.Request) bool {
		var start, end int
		if _, err := fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-%d", &start, &end); err == nil && end >= len(data) {
			t.Errorf("%s passes the end", r.Header.Get("Range"))
		}
		return false
	})
	location := server.put(t, "t", data)
	oneFile := func(o store.Object, off, size int) {
		for at := off; at < off+size; at += 128 * KiB {
			storetest.WantRange(t, o, data, at, 128*KiB)
		}
	}
	for _, c := range []struct {
		name           string
		requests, sent int64
		work           func(store.Object)
	}{
		{"the footer", 1, 256 * KiB, func(o store.Object) { storetest.WantRange(t, o, data, len(data)-190*KiB, 190*KiB) }},
		{"one file", 5, 2 * MiB, func(o store.Object) { storetest.WantRange(t, o, data, 90e6, 4*KiB); oneFile(o, 5e6, MiB) }},
		{"one hinted file", 2, 10*MiB + 448*KiB, func(o store.Object) { o.WillRead(5e6, 10*MiB); oneFile(o, 5e6, 10*MiB) }},
		{"readers of one range", 2, 400 * KiB, func(o store.Object) {
			var readers sync.WaitGroup
			for range 16 {
				readers.Go(func() { storetest.WantRange(t, o, data, 7e6, 100) })
			}
			readers.Wait()
		}},
		{"scattered reads", 201, 200*128*KiB + 256*KiB, func(o store.Object) {
			random := rand.New(rand.NewPCG(2, 2))
			for range 200 {
				storetest.WantRange(t, o, data, random.IntN(len(data)-4*KiB), 4*KiB)
			}
		}},
		{"a scan", 50, 101e6, func(o store.Object) { scan(t, o, data) }},
	} {
		got := traffic(t, store.Config{}, server, location, c.work)
		t.Logf("%s: %v", c.name, got)
		if got.Requests > c.requests || got.Sent > c.sent {
			t.Errorf("%s: want at most %d requests and %d KiB", c.name, c.requests, c.sent/KiB)
		}
	}
}

func TestReadingAheadFetchesNothingTwiceWithSmallCaches(t *testing.T) {
	data, server := storetest.RandomBytes(1, 40*MiB), newServer(t, nil)
	// Each reader has an object, and they take steps of their own lengths in turn.
	for _, c := range []struct {
		steps  []int
		hinted int64
	}{
		{steps: []int{128 * KiB}},
		{steps: []int{128 * KiB}, hinted: 16 * MiB},
		{steps: []int{128 * KiB, 128 * KiB, 128 * KiB, 128 * KiB}},
		{steps: []int{256 * KiB, 64 * KiB}},
	} {
		for _, disk := range []int64{MiB, 32 * MiB} {
			server.Reset()
			s := storetest.NewStore(t, store.Config{DiskCacheSize: disk})
			s.KeepWithin(cache.New(8 * MiB))
			var objects []store.Object
			for i := range c.steps {
				objects = append(objects, testutil.Must(s.Open(server.put(t, fmt.Sprint(i), data))))
				objects[i].WillRead(0, c.hinted)
			}
			for turn := range min(len(data), 64*MiB/len(c.steps)) / c.steps[0] {
				for i, step := range c.steps {
					storetest.WantRange(t, objects[i], data, turn*step, step)
				}
			}
			testutil.Check(t, s.Close())
			got := server.Traffic()
			t.Logf("%+v, with %d MiB on disk: %v", c, disk/MiB, got)
			if got.Repeated > int64(len(objects))*remote.TailSize {
				t.Error("more came twice than the ends, which also come with opening")
			}
		}
	}
}

func TestDiskCache(t *testing.T) {
	data := storetest.RandomBytes(1, 3*MiB)
	server := newServer(t, nil)
	location := server.put(t, "t", data)
	c := store.Config{CacheDir: filepath.Join(t.TempDir(), "cache"), DiskCacheSize: 4 * MiB}
	wantRequests := func(why string, cached bool) {
		t.Helper()
		requests := traffic(t, c, server, location, func(o store.Object) { storetest.WantRange(t, o, data, 0, len(data)) }).Requests
		if (requests == 1) != cached {
			t.Errorf("%s: %d requests", why, requests)
		}
	}
	wantRequests("empty", false)
	wantRequests("filled", true)

	folder := filepath.Join(c.CacheDir, "remote-blocks-4194304")
	file := testutil.Must(filepath.Glob(folder + "/????????*"))[0]
	random, cached := rand.New(rand.NewPCG(1, 1)), testutil.Must(os.ReadFile(file))
	for range 50 {
		cached[random.IntN(len(cached))] ^= 1
	}
	testutil.Check(t, os.WriteFile(file, cached, 0))
	storetest.WriteFile(t, folder+"/used", cached[:16])
	wantRequests("damaged", false)
	wantRequests("mended", true)
	testutil.Check(t, os.Truncate(file, MiB))
	wantRequests("cut short", false)

	data = storetest.RandomBytes(2, 3*MiB)
	server.version.Add(-1)
	server.put(t, "t", data)
	wantRequests("new bytes under the old ETag", false)

	var processes sync.WaitGroup
	for seed := range byte(3) {
		other := storetest.RandomBytes(seed, 6*MiB)
		location := server.put(t, fmt.Sprint(seed), other)
		processes.Go(func() {
			for range 2 {
				traffic(t, c, server, location, func(o store.Object) { storetest.WantRange(t, o, other, 0, len(other)) })
			}
		})
	}
	processes.Wait()
	var used int64
	for _, entry := range testutil.Must(os.ReadDir(folder)) {
		if info, err := entry.Info(); err == nil {
			used += sys.Allocated(info)
		}
	}
	if mode := testutil.Must(os.Stat(folder)).Mode(); used > c.DiskCacheSize*9/8 || mode.Perm() != 0o700 {
		t.Errorf("the cache has %d bytes and mode %v", used, mode)
	}

	abandoned, longAgo := filepath.Join(c.CacheDir, "remote-blocks-1"), time.Now().AddDate(0, -2, 0)
	testutil.Check(t, os.Mkdir(abandoned, 0o700))
	testutil.Check(t, os.Chtimes(abandoned, longAgo, longAgo))
	testutil.Check(t, os.Chmod(folder, 0o777))
	wantRequests("open to others", false)
	wantRequests("still open to others", false)
	_, err := os.Stat(abandoned)
	storetest.WantIs(t, err, os.ErrNotExist)
}

func TestClosingOneObjectSparesAnotherOfTheSameVersion(t *testing.T) {
	data := storetest.RandomBytes(1, MiB)
	asked := make(chan struct{})
	var server *server
	server = newServer(t, func(_ http.ResponseWriter, r *http.Request) bool {
		if server.Traffic().Requests == 3 {
			close(asked)
			<-r.Context().Done()
		}
		return false
	})
	s, location := storetest.NewStore(t, store.Config{}), server.put(t, "t", data)
	first, second := testutil.Must(s.Open(location)), testutil.Must(s.Open(location))
	first.WillRead(0, MiB)
	<-asked
	time.AfterFunc(20*time.Millisecond, func() { _ = first.Close() })
	storetest.WantRange(t, second, data, 0, MiB)
}

func BenchmarkScanWithLatency(b *testing.B) {
	data := storetest.RandomBytes(1, 100e6)
	location := newServer(b, func(http.ResponseWriter, *http.Request) bool {
		time.Sleep(30 * time.Millisecond)
		return false
	}).put(b, "t", data)
	b.Run("download", func(b *testing.B) {
		for b.Loop() {
			response, file := testutil.Must(http.Get(location)), testutil.Must(os.Create(filepath.Join(b.TempDir(), "t")))
			testutil.Must(io.Copy(file, response.Body))
			_, _ = response.Body.Close(), file.Close()
		}
	})
	b.Run("local", func(b *testing.B) {
		o := storetest.Open(b, storetest.WriteFile(b, filepath.Join(b.TempDir(), "t"), data))
		for b.Loop() {
			scan(b, o, data)
		}
	})
	b.Run("remote", func(b *testing.B) {
		for b.Loop() {
			scan(b, storetest.Open(b, location), data)
		}
	})
}
