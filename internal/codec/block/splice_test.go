package block

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/golang/snappy"
	"github.com/klauspost/compress/s2"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

// spliceAndCheck returns the new snappy block and its plain bytes, or nil if Splice
// keeps nothing. The library must decode that block, and we must be able to seek in it.
func spliceAndCheck(t *testing.T, p *Pool, head, stored, plain []byte, part Range) (newStored, newPlain []byte) {
	t.Helper()
	s, err := Splice(head, testutil.Must(p.Open(describe(Snappy, stored, Unknown))), part)
	testutil.Check(t, err)
	if s == nil {
		return nil, nil
	}
	newStored = slices.Concat(s.Front, stored[s.Kept.Off:][:s.Kept.Size], s.Back)
	newPlain = slices.Concat(head, plain[part.Off:][:part.Size])
	if got, err := snappy.Decode(nil, newStored); err != nil || !bytes.Equal(got, newPlain) {
		t.Fatalf("%d bytes and %v: the library decodes %d other bytes, %v", len(head), part, len(got), err)
	}
	if read := testutil.Must(io.ReadAll(io.NewSectionReader(s, 0, s.Size()))); !bytes.Equal(read, newStored) {
		t.Fatalf("%d bytes and %v: ReadAt gives other bytes", len(head), part)
	}
	if part.Size-s.KeptPlain >= 2*fragmentSize {
		t.Fatalf("only %d bytes of %v were kept", s.KeptPlain, part)
	}
	reopened := testutil.Must(p.Open(describe(Snappy, newStored, Unknown)))
	if _, ok := reopened.(*seekable); !ok {
		t.Fatalf("%d bytes and %v: the result is not seekable", len(head), part)
	}
	checkReads(t, reopened, newPlain)
	return newStored, newPlain
}

func TestASplicedBlockCanBeSplicedAgain(t *testing.T) {
	p, first := newPool(t, 1<<20), mixed(12*fragmentSize)
	for seed := range testutil.Repeats[uint64](12, 2000) {
		r := rand.New(rand.NewPCG(seed, 0))
		// Sizes are often next to those at which a literal's tag or a fragment changes.
		size := func() int {
			edges := []int{1, 60, 256, fragmentSize, r.IntN(2*fragmentSize) + 1}
			return edges[r.IntN(len(edges))] + r.IntN(3) - 1
		}
		stored, plain := snappy.Encode(nil, first), first
		for len(plain) >= 7*fragmentSize+2 && r.IntN(8) > 0 {
			start, end := size(), len(plain)-size()
			stored, plain = spliceAndCheck(t, p, text(seed, size()), stored, plain, Range{int64(start), int64(end - start)})
			if stored == nil {
				t.Fatalf("seed %d: nothing was kept of %d to %d", seed, start, end)
			}
		}
	}
}

func TestSpliceKeepsNothingOfABlockThatMustBeDecodedWhole(t *testing.T) {
	plain := mixed(1 << 20)
	for codec, stored := range map[Codec][]byte{Snappy: s2.EncodeSnappy(nil, plain), Zstd: compress(Zstd, plain), Gzip: compress(Gzip, plain)} {
		old := testutil.Must(newPool(t, 1<<20).Open(describe(codec, stored, Unknown)))
		if s, err := Splice(nil, old, Range{5, 900_000}); s != nil || err != nil {
			t.Errorf("%v: got %v, %v", codec, s, err)
		}
	}
}

func TestSpliceDecodesWhatItMade(t *testing.T) {
	data := &source{bytes: snappy.Encode(nil, noise(1, 5*fragmentSize))}
	old := testutil.Must(newPool(t, 1<<20).Open(data.stored(Snappy, Unknown)))
	// Reads through the seek map skip a literal's tag, so only decoding meets this.
	data.bytes[old.(*seekable).pieces.(*fragments).starts[2]+1]--
	if s, err := Splice(nil, old, Range{5, 4 * fragmentSize}); s != nil || !errors.Is(err, corrupt.Err) {
		t.Errorf("got %v, %v", s, err)
	}
}

// FuzzSplice splices any snappy block that the library can decode.
func FuzzSplice(f *testing.F) {
	repetitive := bytes.Repeat(text(1, 100), 2000)
	regular := compress(Snappy, repetitive)
	f.Add(regular, []byte("levels"), uint32(7), uint32(190_000))
	f.Add(appendSnappyFront(binary.AppendUvarint(nil, uint64(len(repetitive))), repetitive), []byte{}, uint32(0), uint32(200_000))
	p := newPool(f, 64<<20)
	f.Fuzz(func(t *testing.T, stored, head []byte, off, size uint32) {
		if n, _ := snappy.DecodedLen(stored); n > fuzzLimit {
			return
		}
		plain, err := Decompress(Snappy, stored, Unknown)
		if err == nil && len(stored) > 0 && int64(off)+int64(size) <= int64(len(plain)) {
			spliceAndCheck(t, p, head, stored, plain, Range{int64(off), int64(size)})
		}
	})
}
