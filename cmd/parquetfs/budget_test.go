package main

import (
	"bytes"
	"crypto/sha3"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/internal/testutil/hubtest"
)

func imageName(i int) string { return fmt.Sprintf("%08d.bin", i) }

// image follows from its name, so that a reader can check any file of a large table.
func image(i, size int) []byte { return sha3.SumSHAKE128([]byte(imageName(i)), size) }

const imagesScript = testutil.WithoutPandas + `
import hashlib, os, sys, pyarrow as pa, pyarrow.parquet as pq
out, codec, (first, rows, size) = sys.argv[1], sys.argv[2], map(int, sys.argv[3:])
names = [f"{i:08}.bin" for i in range(first, first + rows)]
images = [pa.array([hashlib.shake_128(name.encode()).digest(size) for name in names]), pa.array(names)]
os.makedirs(os.path.dirname(out), exist_ok=True)
pq.write_table(pa.table({"image": pa.StructArray.from_arrays(images, ["bytes", "path"]), "caption": names}), out, row_group_size=100, compression=codec)
`

// writeImages has pyarrow write a shard as `datasets` does.
func writeImages(t *testing.T, cli *clitest.CLI, name string, first, rows, size int, codec string) {
	python := cli.Program(testutil.Python(t), "-c", imagesScript, cli.Path(name), codec, fmt.Sprint(first), fmt.Sprint(rows), fmt.Sprint(size))
	if r := cli.Finish(python); r.Status != 0 {
		t.Fatal(r.Stderr)
	}
}

// memoryBudget is the one in docs/reference/limits.md.
func memoryBudget(cacheSize int64, readers int) int64 {
	return cacheSize*5/4 + 112<<20 + int64(readers)*4<<20
}

// imageFolder is a table, each of whose files is an image.
type imageFolder struct {
	path        string
	files, size int
}

// Each table fills the cache with another kind of thing: footers and names, whole pages, and frames.
func writeImageFolders(t *testing.T, cli *clitest.CLI, scale int) []imageFolder {
	folders := []imageFolder{{"data/train", 100_000 * scale, 30}, {"data/test", 1000 * scale, 20_000}, {"packed", 30 * scale, 400_000}}
	for shard := range scale {
		writeImages(t, cli, fmt.Sprintf("repo/data/train-%05d-of-%05d.parquet", shard, scale), shard*100_000, 100_000, folders[0].size, "snappy")
	}
	writeImages(t, cli, "repo/data/test-00000-of-00001.parquet", 0, folders[1].files, folders[1].size, "zstd")
	for i := range folders[2].files {
		write(t, cli.Path("src", imageName(i)), image(i, folders[2].size))
	}
	cli.Must("pack", "src", "repo/packed.parquet")
	return folders
}

func TestClientsGetTheRightBytesWithinTheMemoryBudget(t *testing.T) {
	t.Run("short", func(t *testing.T) {
		cli := clitest.New(t)
		folders := writeImageFolders(t, cli, 1)
		readWithinBudget(t, folders, serveImages(t, 8<<20, cli.Path("repo")), time.Second)
	})
	t.Run("long", func(t *testing.T) {
		testutil.Long(t)
		hub, cli := hubtest.Start(t), clitest.New(t)
		folders := writeImageFolders(t, cli, 10)
		hub.PushFolder("main", cli.Path("repo"))
		for command, start := range map[string]func(*testing.T, int64, string) imageDaemon{"serve": serveImages, "mount": mountImages} {
			for place, source := range map[string]string{"local": cli.Path("repo"), "remote": hubtest.URI} {
				for _, cacheSize := range []int64{128 << 20, 16 << 20} {
					t.Run(fmt.Sprintf("%s,%s,%dM", command, place, cacheSize>>20), func(t *testing.T) {
						readWithinBudget(t, folders, start(t, cacheSize, source), time.Minute)
					})
				}
			}
		}
	})
}

type imageDaemon struct {
	cacheSize int64
	peakRSS   func() int64
	get       func(name string, size int) ([]byte, error)
}

func serveImages(t *testing.T, cacheSize int64, source string) imageDaemon {
	server := clitest.New(t).Serve("--cache-size", fmt.Sprint(cacheSize), source)
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 32}}
	return imageDaemon{cacheSize, server.PeakRSS, func(name string, _ int) ([]byte, error) {
		response, err := client.Get(server.URL + name)
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		return io.ReadAll(response.Body)
	}}
}

func mountImages(t *testing.T, cacheSize int64, source string) imageDaemon {
	mount := clitest.New(t).Mount("--cache-size", fmt.Sprint(cacheSize), source)
	return imageDaemon{cacheSize, mount.PeakRSS, func(name string, size int) ([]byte, error) {
		data := make([]byte, size)
		return data, readUncached(mount.Path(name), data, 0)
	}}
}

// readWithinBudget has one client read files at random for a while, and then 32.
func readWithinBudget(t *testing.T, folders []imageFolder, d imageDaemon, duration time.Duration) {
	var reads atomic.Int64
	check := func(f imageFolder, i int) {
		if got, err := d.get(f.path+"/"+imageName(i), f.size); err != nil || !bytes.Equal(got, image(i, f.size)) {
			t.Errorf("file %d of %s: %.100q, and %v", i, f.path, got, err)
		}
		reads.Add(1)
	}
	for _, f := range folders {
		check(f, 0)
	}
	for _, round := range []struct {
		readers  int
		duration time.Duration
	}{{1, duration / 4}, {32, duration}} {
		var clients sync.WaitGroup
		deadline := time.Now().Add(round.duration)
		for seed := range round.readers {
			clients.Go(func() {
				for random := rand.New(rand.NewPCG(uint64(seed), 0)); time.Now().Before(deadline) && !t.Failed(); {
					f := folders[random.IntN(len(folders))]
					check(f, random.IntN(f.files))
				}
			})
		}
		clients.Wait()
		peak, budget := d.peakRSS(), memoryBudget(d.cacheSize, round.readers)
		t.Logf("%d at a time: %d files, in a peak RSS of %d MiB", round.readers, reads.Swap(0), peak>>20)
		if peak > budget && !clitest.Race() {
			t.Errorf("the budget is %d MiB", budget>>20)
		}
	}
}
