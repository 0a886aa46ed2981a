package block

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/parquetfs/parquetfs/internal/cache"
	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

var compressing = []Codec{Snappy, Gzip, Brotli, LZ4, Zstd, LZ4Raw}

func noise(seed byte, n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(b)
	return b
}

func text(seed uint64, n int) []byte {
	r := rand.New(rand.NewPCG(seed, 0))
	var b []byte
	for len(b) < n {
		b = fmt.Appendf(b, "line %d of part %d says %x\n", r.IntN(1000), r.IntN(10), r.IntN(1<<16))
	}
	return b[:n]
}

// mixed is text, noise and zeros, in thirds.
func mixed(n int) []byte {
	b := make([]byte, n)
	copy(b, text(1, n/3))
	copy(b[n/3:], noise(1, n/3))
	return b
}

func compress(codec Codec, plain []byte) []byte {
	return testutil.Must(NewCompressor(codec, nil, true)).Append(nil, plain)
}

// framed writes a zstd block with frames of the given size.
func framed(plain []byte, frameSize int) []byte {
	c := testutil.Must(NewCompressor(Zstd, nil, false))
	c.pieces.longest = frameSize
	return c.Append(nil, plain)
}

func newPool(t testing.TB, cacheSize int64) *Pool {
	p := NewPool(cache.New(cacheSize), t.TempDir())
	t.Cleanup(func() { _ = p.Close() })
	return p
}

var errDisk = errors.New("the disk failed")

// source is stored bytes that count what is read of them, and can fail.
type source struct {
	bytes       []byte
	reads, read atomic.Int64
	failAt      int64 // the ordinal of the read that fails, from 1
}

func (s *source) ReadAt(p []byte, off int64) (int, error) {
	if s.reads.Add(1) == s.failAt {
		return 0, errDisk
	}
	s.read.Add(int64(len(p)))
	return bytes.NewReader(s.bytes).ReadAt(p, off)
}

func (s *source) stored(codec Codec, plain int64) Stored {
	return Stored{Key: cache.Key{Owner: cache.NewOwner()}, Data: s, Size: int64(len(s.bytes)), Codec: codec, Plain: plain}
}

func describe(codec Codec, stored []byte, plain int64) Stored {
	return (&source{bytes: stored}).stored(codec, plain)
}

func readAll(p *Pool, s Stored) ([]byte, error) {
	b, err := p.Open(s)
	if err != nil {
		return nil, err
	}
	out := make([]byte, b.Size())
	_, err = io.ReadFull(io.NewSectionReader(b, 0, b.Size()), out)
	return out, err
}

// checkReads reads b whole and at random, also across its end.
func checkReads(t testing.TB, b Block, want []byte) {
	t.Helper()
	if b.Size() != int64(len(want)) {
		t.Errorf("size %d, want %d", b.Size(), len(want))
		return
	}
	r := rand.New(rand.NewPCG(1, 2))
	for i := range 30 {
		off, n := r.IntN(len(want)+1), 1+r.IntN(1<<r.IntN(19))
		if i == 15 {
			off, n = 0, len(want)+1
		}
		got, expected := make([]byte, n), want[off:min(off+n, len(want))]
		read, err := b.ReadAt(got, int64(off))
		if !bytes.Equal(got[:read], expected) || (read < n) != errors.Is(err, io.EOF) || read == n && err != nil {
			t.Errorf("%d bytes at %d: got %d, right: %v, error: %v", n, off, read, bytes.Equal(got[:read], expected), err)
			return
		}
	}
}

// checkDecodes reads a block in every way that there is.
func checkDecodes(t *testing.T, codec Codec, stored, want []byte) {
	t.Helper()
	for _, plain := range []int64{int64(len(want)), Unknown} {
		if got, err := Decompress(codec, stored, plain); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("Decompress of %v with size %d: got %d bytes, want %d: %v", codec, plain, len(got), len(want), err)
		}
		for _, cacheSize := range []int64{64 << 20, 1 << 20} {
			s := describe(codec, stored, plain)
			s.Secret = plain == Unknown
			b, err := newPool(t, cacheSize).Open(s)
			if err != nil {
				t.Fatalf("Open of %v with size %d: %v", codec, plain, err)
			}
			checkReads(t, b, want)
		}
	}
}

func checkCorrupt(t *testing.T, label string, codec Codec, stored []byte, plain int64) {
	t.Helper()
	if _, err := Decompress(codec, stored, plain); !errors.Is(err, corrupt.Err) {
		t.Errorf("Decompress of %v, %s: got %v", codec, label, err)
	}
	p := NewPool(cache.New(8<<20), "")
	defer p.Close()
	if _, err := readAll(p, describe(codec, stored, plain)); !errors.Is(err, corrupt.Err) {
		t.Errorf("read of %v, %s: got %v", codec, label, err)
	}
}

func allocatedBy(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}
