package main

import (
	"bytes"
	"math/rand/v2"
	"net/http"
	"os"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/internal/testutil/webtest"
)

// fetched is what a server was asked for.
type fetched struct{ requests, kib int64 }

// The limits are what the first release fetched. A fiftieth more is allowed, since times and
// pyarrow's version move the bytes within the blocks that are fetched.
func TestRandomReadsAndCatFetchNoMoreThanTheFirstRelease(t *testing.T) {
	t.Parallel()
	const files, size, rows, bigSize = 600, 60_000, 120_000, 48 << 20
	cli := clitest.New(t)
	for i := range files {
		write(t, cli.Path("src", imageName(i)), image(i, size))
	}
	big := noise(1, bigSize)
	write(t, cli.Path("src", "big"), big)
	cli.Must("pack", "--page-size", "1M", "src", "packed.parquet") // as that release did
	cli.Must("pack", "src", "small-pages.parquet")
	writeImages(t, cli, "few.parquet", 0, files, size, "snappy")
	if testutil.IsLong() {
		writeImages(t, cli, "indexed.parquet", 0, rows, 300, "snappy")
	}

	server := webtest.Start(http.FileServer(http.Dir(cli.Path())))
	defer server.Close()

	cat := func(count, size int) func(...string) {
		return func(source ...string) {
			if cli.Must(append(append([]string{"cat"}, source...), imageName(count/2))...).Stdout != string(image(count/2, size)) {
				t.Error("cat gave other bytes")
			}
		}
	}
	randomFiles := func(count, size int) func(...string) {
		return func(source ...string) {
			mount := cli.Mount(source...)
			defer mount.Unmount()
			for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(count)[:60] {
				if !bytes.Equal(read(t, mount.Path(imageName(i))), image(i, size)) {
					t.Errorf("file %d has other bytes", i)
				}
			}
		}
	}
	randomBlocks := func(source ...string) {
		mount := cli.Mount(source...)
		defer mount.Unmount()
		file, random, got := testutil.Must(os.Open(mount.Path("big"))), rand.New(rand.NewPCG(1, 1)), make([]byte, 4096)
		defer file.Close()
		for range 60 {
			off := random.IntN(bigSize/len(got)) * len(got)
			if _, err := file.ReadAt(got, int64(off)); err != nil || !bytes.Equal(got, big[off:][:len(got)]) {
				t.Errorf("at %d: other bytes, or %v", off, err)
			}
		}
	}
	for _, c := range []struct {
		name, table string
		work        func(source ...string)
		limit       fetched
	}{
		{"cat", "packed", cat(files, size), fetched{3, 1472}},
		{"random files", "packed", randomFiles(files, size), fetched{41, 19712}},
		{"random blocks", "packed", randomBlocks, fetched{59, 9408}},
		{"cat", "small-pages", cat(files, size), fetched{3, 1472}},
		{"random files", "small-pages", randomFiles(files, size), fetched{41, 19712}},
		{"cat", "few", cat(files, size), fetched{51, 6528}},
		{"random files", "few", randomFiles(files, size), fetched{411, 35200}},
		{"cat", "indexed", cat(rows, 300), fetched{182, 39296}},
		{"random files", "indexed", randomFiles(rows, 300), fetched{182, 39296}},
	} {
		if c.table == "indexed" && !testutil.IsLong() {
			continue
		}
		server.Reset()
		c.work("--cache-dir", t.TempDir(), server.URL+"/"+c.table+".parquet")
		got := fetched{server.Traffic().Requests, server.Traffic().Sent >> 10}
		t.Logf("%s, %s: %+v", c.name, c.table, got)
		if got.requests > c.limit.requests*51/50 || got.kib > c.limit.kib*51/50 {
			t.Errorf("%s, %s: want at most %+v", c.name, c.table, c.limit)
		}
	}
}

func TestAMountWithSmallCachesFetchesNothingTwice(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t)
	server := webtest.Start(http.FileServer(http.Dir(cli.Path())))
	defer server.Close()
	for name, c := range map[string]struct{ files, size int }{"small": {400, 60_000}, "large": {8, 3 << 20}} {
		for i := range c.files {
			write(t, cli.Path(name, imageName(i)), noise(i, c.size))
		}
		cli.Must("pack", name, name+".parquet")
		server.Reset()
		mount := cli.Mount("--cache-size", "8M", "--disk-cache-size", "8M", "--cache-dir", t.TempDir(), server.URL+"/"+name+".parquet")
		for i := range c.files {
			if !bytes.Equal(read(t, mount.Path(imageName(i))), read(t, cli.Path(name, imageName(i)))) {
				t.Errorf("file %d has other bytes", i)
			}
		}
		mount.Unmount()
		got := server.Traffic()
		t.Logf("%s files: %v", name, got)
		// The end comes with opening too, and a large file's seek table before the rest of it.
		if got.Repeated > got.Sent/20 {
			t.Errorf("%s files: over a twentieth came twice", name)
		}
	}
}
