package block

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/parquetfs/parquetfs/internal/cache"
	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

// hold puts plain in the pool, and counts how often it is produced.
func hold(p *Pool, plain []byte) (Block, *int) {
	produced := new(int)
	return testutil.Must(p.Hold(cache.Key{Owner: cache.NewOwner()}, func() ([]byte, error) {
		*produced++
		return plain, nil
	})), produced
}

func TestHoldProducesOnceUntilEvicted(t *testing.T) {
	for _, size := range []int{100_000, 3 << 20} {
		p, plain := newPool(t, 1<<20), noise(1, size)
		p.spill.limit = 8
		b, produced := hold(p, plain)
		checkReads(t, b, plain)
		if *produced != 1 {
			t.Errorf("%d bytes were produced %d times", size, *produced)
		}
		for range 12 {
			hold(p, noise(2, size))
		}
		checkReads(t, b, plain)
		if *produced != 2 || p.spill.end > 8*extentSize {
			t.Errorf("%d bytes were produced %d times; the spill has %d", size, *produced, p.spill.end)
		}
	}
}

func TestABlockLargerThanTheSpillStays(t *testing.T) {
	p, plain := newPool(t, 1<<20), noise(1, 6<<20)
	p.spill.limit = 2
	b, produced := hold(p, plain)
	for range 4 {
		hold(p, noise(2, 1<<20))
	}
	checkReads(t, b, plain)
	if *produced != 1 || p.spill.end > 8*extentSize {
		t.Errorf("produced %d times; the spill has %d bytes", *produced, p.spill.end)
	}
}

func TestConcurrentReadsUnderEviction(t *testing.T) {
	p := newPool(t, 1<<20)
	p.spill.limit = 4
	var readers sync.WaitGroup
	for i, codec := range compressing {
		plain := append(noise(byte(i), 5000), mixed(1_200_000)...)
		s := describe(codec, compress(codec, plain), Unknown)
		s.Secret = i%2 == 0
		for range 3 {
			readers.Go(func() { checkReads(t, testutil.Must(p.Open(s)), plain) })
		}
	}
	readers.Wait()
}

func TestSecretsReachTheDiskEncrypted(t *testing.T) {
	plain := bytes.Repeat([]byte("a secret "), 100_000)
	for _, secret := range []bool{false, true} {
		dir := filepath.Join(t.TempDir(), "spill")
		p := NewPool(cache.New(1<<20), dir)
		s := describe(Gzip, compress(Gzip, plain), Unknown)
		s.Secret = secret
		b := testutil.Must(p.Open(s))
		onDisk := testutil.Must(io.ReadAll(io.NewSectionReader(p.spill.file, 0, p.spill.end)))
		if len(onDisk) != len(plain) || bytes.Contains(onDisk, []byte("a secret")) == secret {
			t.Errorf("secret: %v, but the disk has %d bytes: %.20q", secret, len(onDisk), onDisk)
		}
		if names, mode := testutil.Must(os.ReadDir(dir)), testutil.Must(os.Stat(dir)).Mode().Perm(); len(names) > 0 || mode != 0o700 {
			t.Errorf("the directory has mode %v and holds %v", mode, names)
		}
		if err := p.Close(); err != nil {
			t.Fatal(err)
		}
		if _, err := b.ReadAt(make([]byte, 1), 0); !errors.Is(err, os.ErrClosed) {
			t.Errorf("a read after Close gives %v", err)
		}
	}
}

func TestSpillFallsBackToTheTemporaryDirectory(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	p, plain := NewPool(cache.New(0), filepath.Join(os.DevNull, "not a directory")), noise(1, 1000)
	defer p.Close()
	b, _ := hold(p, plain)
	checkReads(t, b, plain)
}

// smallDisk is a file that cannot grow past its size.
type smallDisk struct {
	*os.File
	size int64
}

func (d smallDisk) WriteAt(p []byte, off int64) (int, error) {
	var stat syscall.Stat_t
	if err := syscall.Fstat(int(d.Fd()), &stat); err != nil {
		return 0, err
	}
	if stat.Blocks*512+int64(len(p)) > d.size {
		return 0, syscall.ENOSPC
	}
	return d.File.WriteAt(p, off)
}

func TestAFullDiskEvictsAndThenSaysSo(t *testing.T) {
	p := newPool(t, 1<<20)
	p.spill.file = smallDisk{testutil.Must(createSpillFile(t.TempDir())), 3 << 20}
	first, second := noise(1, 2<<20), noise(2, 2<<20)
	a, _ := hold(p, first)
	b, _ := hold(p, second)
	_, err := p.Open(describe(Gzip, compress(Gzip, make([]byte, 4<<20)), Unknown))
	if !errors.Is(err, syscall.ENOSPC) || errors.Is(err, corrupt.Err) || !strings.Contains(err.Error(), "option CacheDir") {
		t.Errorf("got %v", err)
	}
	checkReads(t, a, first)
	checkReads(t, b, second)
}

func TestLargePagesStayInBoundedMemory(t *testing.T) {
	testutil.Long(t)
	const pageSize, pages, variable = 100_000_000, 5, "BLOCK_TEST_PAGE"
	if path := os.Getenv(variable); path != "" {
		readPagesAtRandom(t, path, pageSize, pages)
		return
	}
	plain := mixed(pageSize)
	for codec, stored := range map[Codec][]byte{Gzip: compress(Gzip, plain), Zstd: zstdStream(plain), LZ4Raw: compress(LZ4Raw, plain), Brotli: compress(Brotli, plain)} {
		path := filepath.Join(t.TempDir(), codec.String())
		if err := os.WriteFile(path, stored, 0o600); err != nil {
			t.Fatal(err)
		}
		child := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), variable+"="+path)
		out, err := child.CombinedOutput()
		t.Logf("%v: %s", codec, out)
		if err != nil {
			t.Error(err)
		}
	}
}

func readPagesAtRandom(t *testing.T, path string, pageSize, pages int64) {
	p, file := newPool(t, 64<<20), testutil.Must(os.Open(path))
	var readers sync.WaitGroup
	for i := range uint64(32) {
		readers.Go(func() {
			r, buf := rand.New(rand.NewPCG(i, 0)), make([]byte, 128<<10)
			for range 100 {
				b := testutil.Must(p.Open(Stored{
					Key: cache.Key{A: r.Int64N(pages)}, Data: file, Size: testutil.Must(file.Stat()).Size(),
					Codec: testutil.Must(ParseCodec(filepath.Base(path))), Plain: pageSize,
				}))
				testutil.Must(b.ReadAt(buf, r.Int64N(pageSize-int64(len(buf)))))
			}
		})
	}
	readers.Wait()
	_, line, _ := strings.Cut(string(testutil.Must(os.ReadFile("/proc/self/status"))), "VmHWM:")
	var peakKiB int
	testutil.Must(fmt.Sscan(line, &peakKiB))
	t.Logf("peak RSS %d MiB", peakKiB>>10)
	if peakKiB > 128<<10 {
		t.Fail()
	}
}

func TestAValueOfManyGiBWithNoStatedSize(t *testing.T) {
	testutil.Long(t)
	const zeros = spillLimit + 100<<20
	var stored bytes.Buffer
	plain := io.MultiReader(io.LimitReader(testutil.Must(os.Open("/dev/zero")), zeros), strings.NewReader("end"))
	testutil.Must(testutil.Must(NewCompressor(Gzip, new(1), true)).Stream(&stored, Input{Body: plain, Size: zeros + 3}))
	s := describe(Gzip, stored.Bytes(), Unknown)
	s.Secret = true
	b, got := testutil.Must(newPool(t, 64<<20).Open(s)), make([]byte, 5)
	testutil.Must(b.ReadAt(got, zeros-2))
	if b.Size() != zeros+3 || string(got) != "\x00\x00end" {
		t.Errorf("%d bytes end with %q", b.Size(), got)
	}
}

func TestAPageThatExpandsHalfAMillionTimes(t *testing.T) {
	testutil.Long(t)
	const size = 1_400_000_000
	script := fmt.Sprintf("import sys, pyarrow; sys.stdout.buffer.write(pyarrow.compress(bytes(%d), 'brotli'))", size)
	stored := testutil.Must(exec.Command(testutil.Python(t), "-c", script).Output())
	if got, err := Decompress(Brotli, stored, size); err != nil || bytes.Count(got, []byte{0}) != size || len(stored) > size/500_000 {
		t.Errorf("%d bytes gave %d: %v", len(stored), len(got), err)
	}
}
