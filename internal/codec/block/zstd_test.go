package block

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/parquetfs/parquetfs/chunk"
	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

// zstdStream writes one frame that does not state its size.
func zstdStream(plain []byte, options ...zstd.EOption) []byte {
	var out bytes.Buffer
	w := testutil.Must(zstd.NewWriter(&out, options...))
	testutil.Must(w.Write(plain))
	if err := errors.Join(w.Flush(), w.Close()); err != nil {
		panic(err)
	}
	return out.Bytes()
}

// withSeekTable joins frames that each hold plain.
func withSeekTable(plain []byte, frames ...[]byte) []byte {
	var table seekTableWriter
	for _, frame := range frames {
		table.note(plain, len(frame))
	}
	return table.end(slices.Concat(frames...))
}

func TestASmallReadDecodesAtMostTwoFrames(t *testing.T) {
	plain := noise(1, 4<<20)
	data := &source{bytes: compress(Zstd, plain)}
	p, got := newPool(t, 64<<20), make([]byte, 4096)
	for off := 0; off+len(got) <= len(plain); off += 20_011 {
		data.reads.Store(0)
		b := testutil.Must(p.Open(data.stored(Zstd, 4<<20)))
		if reads := data.reads.Swap(0); reads > 2 || !b.SelfChecking() {
			t.Fatalf("Open made %d reads; self-checking: %v", reads, b.SelfChecking())
		}
		data.read.Store(0)
		testutil.Must(b.ReadAt(got, int64(off)))
		testutil.Must(b.ReadAt(got, int64(off)))
		if data.reads.Load() > 2 || data.read.Load() > 2*(chunk.MaxFrame+32) || !bytes.Equal(got, plain[off:][:len(got)]) {
			t.Fatalf("at %d: %d reads of %d bytes", off, data.reads.Load(), data.read.Load())
		}
	}
}

func TestNoFlippedBitGivesWrongBytes(t *testing.T) {
	const frameSize = 128
	for _, frameCount := range []int{1, 2, 3} {
		plain := slices.Concat(text(1, frameSize), noise(1, frameSize), make([]byte, frameSize))[:frameCount*frameSize]
		good := framed(plain, frameSize)
		var owner []int // the frame of each stored byte
		for i := range frameCount {
			owner = append(owner, slices.Repeat([]int{i}, len(framed(plain[i*frameSize:][:frameSize], frameSize)))...)
		}
		p := newPool(t, 1<<20)
		for bit := range 8 * len(good) {
			bad := slices.Clone(good)
			bad[bit/8] ^= 1 << (bit % 8)
			inFrame := bit/8 < len(owner) && frameCount > 1
			for _, stated := range []int64{int64(len(plain)), Unknown} {
				b, err := p.Open(describe(Zstd, bad, stated))
				if err != nil && (inFrame || !errors.Is(err, corrupt.Err)) || err == nil && b.Size() != int64(len(plain)) {
					t.Fatalf("%d frames, bit %d, stated size %d: Open gives %+v, %v", frameCount, bit, stated, b, err)
				}
				for i := 0; err == nil && i < 2*frameCount; i++ {
					want := plain[i/2*frameSize:][i%2 : frameSize] // a whole frame, then a part
					got := make([]byte, len(want))
					_, err := b.ReadAt(got, int64(i/2*frameSize+i%2))
					except := inFrame && owner[bit/8] != i/2
					if err == nil && !bytes.Equal(got, want) || err != nil && (except || !errors.Is(err, corrupt.Err)) {
						t.Fatalf("%d frames, bit %d, stated size %d: frame %d gives %q, %v", frameCount, bit, stated, i/2, got, err)
					}
				}
			}
		}
	}
}

func TestSelfCheckingNeedsChecksums(t *testing.T) {
	plain := text(1, 1000)
	checked := compress(Zstd, plain)
	unchecked := testutil.Must(zstd.NewWriter(nil, zstd.WithEncoderCRC(false))).EncodeAll(plain, nil)
	p := newPool(t, 1<<20)
	for _, c := range []struct {
		stored []byte
		frames int
		want   bool
	}{
		{checked, 1, true},
		{unchecked, 1, false},
		{withSeekTable(plain, checked, checked), 2, true},
		{withSeekTable(plain, unchecked, checked), 2, false},
		{withSeekTable(plain, zstdStream(plain), unchecked), 2, false},
		{slices.Concat(checked, unchecked), 2, false},
	} {
		for _, stated := range []int64{int64(c.frames) * 1000, Unknown} {
			b := testutil.Must(p.Open(describe(Zstd, c.stored, stated)))
			checkReads(t, b, bytes.Repeat(plain, c.frames))
			if b.SelfChecking() != c.want {
				t.Errorf("%d frames in %d bytes: self-checking is %v", c.frames, len(c.stored), !c.want)
			}
		}
	}
	b := testutil.Must(p.Open(describe(Zstd, withSeekTable(plain, checked, unchecked), 2000)))
	if _, err := b.ReadAt(make([]byte, 1), 1000); !errors.Is(err, corrupt.Err) {
		t.Errorf("a frame that lacks the promised checksum gives %v", err)
	}
}

func TestHugeFramesAreStreamed(t *testing.T) {
	plain := mixed(maxPiece + 1)
	frame := zstdStream(plain)
	b := testutil.Must(newPool(t, 1<<20).Open(describe(Zstd, withSeekTable(plain, frame, frame), 2*int64(len(plain)))))
	if _, ok := b.(*unseekable); !ok {
		t.Errorf("opened as %T", b)
	}
	checkReads(t, b, slices.Concat(plain, plain))
}

func TestAWindowOverTheLimitIsRefusedByName(t *testing.T) {
	const window256MiB = 18 << 3
	frame := []byte{0x28, 0xB5, 0x2F, 0xFD, 0, window256MiB, 0x0B, 0, 0, 'x'}
	_, err := readAll(newPool(t, 1<<20), describe(Zstd, frame, Unknown))
	testutil.WantError(t, err, "over the limit of 128 MiB")
}

func TestALongSeekTableStaysOutOfMemory(t *testing.T) {
	plain := text(1, 3*seekGroupSize*50+1)
	checkDecodes(t, Zstd, framed(plain, 50), plain)

	zeros := make([]byte, fixedFrameSize)
	data := &source{bytes: withSeekTable(zeros, slices.Repeat([][]byte{compress(Zstd, zeros)}, 5<<30/fixedFrameSize)...)}
	b := testutil.Must(newPool(t, 1<<20).Open(data.stored(Zstd, 5<<30)))
	data.reads.Store(0)
	got := noise(1, 4096)
	testutil.Must(b.ReadAt(got, 9<<29-100))
	if b.Footprint() > 4096 || data.reads.Load() > 4 || !bytes.Equal(got, zeros[:4096]) {
		t.Errorf("footprint %d, %d reads", b.Footprint(), data.reads.Load())
	}
}

func BenchmarkRead4KiB(b *testing.B) {
	block := testutil.Must(newPool(b, 1<<20).Open(describe(Zstd, compress(Zstd, mixed(32<<20)), 32<<20)))
	buf := make([]byte, 4096)
	for i := int64(0); b.Loop(); i++ {
		testutil.Must(block.ReadAt(buf, i*997%8192*4096))
	}
}
