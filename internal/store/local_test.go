package store_test

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/storetest"
)

func replace(t *testing.T, path string) {
	testutil.Check(t, os.Rename(storetest.WriteFile(t, path+".new", []byte("replacement")), path))
}

func TestThousandsOfShardsWithFewDescriptors(t *testing.T) {
	var limit syscall.Rlimit
	testutil.Check(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	testutil.Check(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 256, Max: limit.Max}))
	defer func() { testutil.Check(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) }()
	descriptors := func() int { return len(testutil.Must(os.ReadDir("/proc/self/fd"))) }
	before := descriptors()

	s, dir := storetest.NewStore(t, store.Config{}), filepath.Join(t.TempDir(), "set")
	name := func(i int) string { return fmt.Sprintf("part-%04d.parquet", i) }
	draft := testutil.Must(publish.NewOutput(s, dir, true, false))
	for i := range 300 {
		storetest.Fill(t, draft, name(i), []byte(name(i)))
	}
	testutil.Check(t, draft.Publish(t.Context()))
	for i := 300; i < 2000; i++ { // without a sync for each
		storetest.WriteFile(t, filepath.Join(dir, name(i)), []byte(name(i)))
	}
	var objects []store.Object
	for _, listed := range testutil.Must(s.List(dir)) {
		objects = append(objects, testutil.Must(listed.Open()))
	}
	const first, pinned, evicted = 0, 500, 501
	testutil.Check(t, store.KeepReadable(objects[pinned]))
	for _, i := range []int{first, pinned, evicted} {
		replace(t, filepath.Join(dir, name(i)))
	}
	storetest.WantIs(t, storetest.ReadError(objects[evicted], 0), store.ErrChanged)

	var readers sync.WaitGroup
	for _, stride := range []int{1, 1, 3, 7, 11, 13} {
		readers.Go(func() {
			for i := range objects {
				i = i * stride % len(objects)
				if i != evicted {
					storetest.WantRange(t, objects[i], []byte(name(i)), 0, len(name(i)))
					storetest.WantRange(t, testutil.Must(s.Reference(nil, dir, dir+"/t", name(1000+i/2), false)), []byte(name(1000+i/2)), 0, len(name(i)))
				}
			}
		})
	}
	readers.Wait()
	testutil.Check(t, s.Close())
	storetest.WantIs(t, storetest.ReadError(objects[1000], 0), fs.ErrClosed)
	if after := descriptors(); after > before {
		t.Errorf("%d descriptors became %d", before, after)
	}
}

func TestChangeInPlaceIsSeen(t *testing.T) {
	data, then := storetest.RandomBytes(1, 1000), time.Unix(1e9, 0)
	path := storetest.WriteFile(t, filepath.Join(t.TempDir(), "t"), data)
	testutil.Check(t, os.Chtimes(path, then, then))
	o := storetest.Open(t, path)
	testutil.Check(t, os.Chmod(path, 0o600))
	testutil.Check(t, os.Link(path, path+"2"))
	storetest.WantRange(t, o, data, 0, 1000)

	storetest.WriteFile(t, path, storetest.RandomBytes(2, 1000))
	storetest.WantIs(t, o.CopyTo(direct{testutil.Must(os.Create(path + "3"))}, 0, 10), store.ErrChanged)
	testutil.Check(t, os.Chtimes(path, then, then))
	storetest.WantIs(t, o.CopyTo(io.Discard, 0, 10), store.ErrChanged)
}

func TestListFollowsLinksWithoutLooping(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"blobs/1f", "elsewhere/e.parquet", "set/v2/a.parquet", "stranger.parquet"} {
		storetest.WriteFile(t, filepath.Join(dir, name), []byte("data"))
	}
	for link, to := range map[string]string{
		"blob.parquet": "../blobs/1f", "dead.parquet": "nowhere", "loop.parquet": "loop.parquet",
		"latest": "v2", "more": "../elsewhere", "self": ".", "v2/up": "../..",
	} {
		testutil.Check(t, os.Symlink(to, filepath.Join(dir, "set", link)))
	}
	testutil.Check(t, syscall.Mkfifo(filepath.Join(dir, "set/pipe.parquet"), 0o600))
	listed := testutil.Must(storetest.NewStore(t, store.Config{}).List(dir + "/set"))
	if got := storetest.PathsOf(listed); !slices.Equal(got, []string{"blob.parquet", "dead.parquet", "loop.parquet", "more/e.parquet", "pipe.parquet", "v2/a.parquet"}) {
		t.Fatalf("listed %q", got)
	}
	storetest.WantRange(t, testutil.Must(listed[0].Open()), []byte("data"), 0, 4)
	for i, want := range map[int]string{1: "no such file", 2: "too many levels", 4: "regular file"} {
		_, err := listed[i].Open()
		storetest.WantError(t, err, want)
	}
}

func TestLocations(t *testing.T) {
	for _, c := range [][2]string{
		{store.Display("https://me:pw@host:8/a%20b?sig=1#f"), "https://host:8/a%20b"},
		{store.Display("dir/a?b"), "dir/a?b"},
		{store.Base("https://host/d/a%20b.parquet?x=/y"), "a b.parquet"},
		{store.Base("s3://bucket/d%20e/"), "d%20e"},
		{store.Sibling("https://host/refs%2Fx/t?sas=1", "a b#"), "https://host/refs%2Fx/a%20b%23?sas=1"},
		{store.Sibling("s3://bucket/t", "a b"), "s3://bucket/a b"},
		{store.Sibling("s3://bucket/d/t", ""), "s3://bucket/d/"},
		{store.Sibling("t", ""), "."},
		{store.Join("https://host/t?sas=1", "./a b"), "https://host/t/a%20b?sas=1"},
		{store.Join("https://huggingface.co/datasets/o/n/tree/main/t", "./_delta_log/"), "hf://datasets/o/n@main/t/_delta_log/"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func BenchmarkLocalRead(b *testing.B) {
	o, buffer := storetest.Open(b, storetest.WriteFile(b, filepath.Join(b.TempDir(), "t"), make([]byte, MiB))), make([]byte, 4*KiB)
	b.ReportAllocs()
	for b.Loop() {
		testutil.Must(o.ReadAt(buffer, 8*KiB))
	}
}
