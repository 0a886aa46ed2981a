package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

func TestASourceThatChangesGivesOldBytesOrAnError(t *testing.T) {
	t.Parallel()
	const files, size = 40, 200 << 10
	for _, codec := range []string{"zstd", "none"} {
		cli := clitest.New(t)
		for version, name := range []string{"old", "new"} {
			for i := range files {
				write(t, cli.Path(name, fmt.Sprint(i)), noise(version*files+i, size))
			}
			cli.Must("pack", "--codec", codec, "--page-size=8M", name, name+".parquet")
		}
		for _, change := range []string{
			"cp new.parquet next; mv next t.parquet", "rm t.parquet", "cat new.parquet > t.parquet",
			"dd if=new.parquet of=t.parquet bs=1M conv=notrunc", "truncate -s 3M t.parquet", "truncate -s 0 t.parquet",
		} {
			cli.Shell("cp old.parquet t.parquet")
			mount := cli.Mount("t.parquet")
			read(t, mount.Path("0"))
			cli.Shell(change)
			for i := range files {
				// What was read before an error counts too.
				got, err := os.ReadFile(mount.Path(fmt.Sprint(i)))
				if !bytes.HasPrefix(noise(i, size), got) || err == nil && len(got) != size || os.IsNotExist(err) {
					t.Errorf("%s, %s: file %d gave %d bytes that are not the old ones, and %v", codec, change, i, len(got), err)
				}
			}
			mount.Unmount()
		}
	}
}

func TestManyReaders(t *testing.T) {
	t.Run("short", func(t *testing.T) { readAtRandom(t, 24, "4M", time.Second) })
	t.Run("long", func(t *testing.T) {
		testutil.Long(t)
		readAtRandom(t, 300, "64M", time.Minute)
	})
}

// readAtRandom has 32 readers share a table several times the size of the cache.
func readAtRandom(t *testing.T, files int, cacheSize string, duration time.Duration) {
	cli := clitest.New(t)
	contents := make([][]byte, files)
	for i := range contents {
		contents[i] = noise(i, 1000+i%8*(300<<10))
		for j := range contents[i] {
			contents[i][j] &= 0x3f // so that there is something to decode
		}
		write(t, cli.Path("src", fmt.Sprint(i)), contents[i])
	}
	cli.Must("pack", "--format=file", "src", "t.parquet")
	mount := cli.Mount("--cache-size", cacheSize, "t.parquet")
	read(t, mount.Path("1"))
	descriptors := mount.Descriptors()

	var reads atomic.Int64
	var readers sync.WaitGroup
	deadline := time.Now().Add(duration)
	for seed := range uint64(32) {
		readers.Go(func() {
			random, buffer := rand.New(rand.NewPCG(seed, 0)), make([]byte, 256<<10)
			for time.Now().Before(deadline) && !t.Failed() {
				i := random.IntN(files)
				off := random.IntN(len(contents[i]))
				got := buffer[:min(1+random.IntN(len(buffer)), len(contents[i])-off)]
				if err := readUncached(mount.Path(fmt.Sprint(i)), got, off); err != nil || !bytes.Equal(got, contents[i][off:][:len(got)]) {
					t.Errorf("file %d at %d: wrong bytes, or %v", i, off, err)
				}
				reads.Add(1)
			}
		})
	}
	readers.Wait()

	t.Logf("%d reads; peak RSS %s", reads.Load(), formatSize(mount.PeakRSS()))
	if now := mount.Descriptors(); now > descriptors {
		t.Errorf("descriptors grew from %d to %d", descriptors, now)
	}
	if mount.PeakRSS() > 200<<20 && !clitest.Race() {
		t.Error("RSS passed 200 MiB")
	}
	// SIGQUIT makes the runtime list its goroutines in the log.
	time.Sleep(100 * time.Millisecond)
	mount.Signal(unix.SIGQUIT)
	dump := []byte(mount.Log())
	if n := bytes.Count(dump, []byte("\ncreated by github.com/")); n == 0 || n > 64 || bytes.Contains(dump, []byte("DATA RACE")) {
		t.Errorf("%d goroutines are left, or there was a race:\n%.6000s", n, dump)
	}
	testutil.Check(t, os.Truncate(mount.LogFile, 0))
}

// readUncached keeps the kernel from answering in the daemon's place.
func readUncached(path string, p []byte, off int) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED); err != nil {
		return err
	}
	_, err = file.ReadAt(p, int64(off))
	return err
}
