package block

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/parquetfs/parquetfs/internal/corrupt"
)

func TestRoundTrip(t *testing.T) {
	for _, codec := range append([]Codec{Uncompressed}, compressing...) {
		t.Run(codec.String(), func(t *testing.T) {
			for _, plain := range [][]byte{nil, {7}, text(1, 300), noise(1, 1<<16), text(2, 1<<16+1), make([]byte, 1<<20), mixed(2<<20 + 5)} {
				checkDecodes(t, codec, compress(codec, plain), plain)
			}
			checkDecodes(t, codec, nil, nil)
		})
	}
}

func TestAWrongStatedSizeIsCorrupt(t *testing.T) {
	for _, codec := range append([]Codec{Uncompressed}, compressing...) {
		for _, size := range []int64{0, 1000, 1_200_000} {
			stored := compress(codec, mixed(int(size)))
			for _, stated := range []int64{size + 1, size - 1, size / 2, -2} {
				if stated != size && stated != Unknown {
					checkCorrupt(t, fmt.Sprintf("%d stated as %d", size, stated), codec, stored, stated)
				}
			}
		}
		checkCorrupt(t, "no stored bytes", codec, nil, 1)
	}
}

func TestABlockMustEndWhereItsBytesDo(t *testing.T) {
	plain := text(1, 200)
	for _, codec := range compressing {
		stored := compress(codec, plain)
		for n := 1; n < len(stored); n++ {
			stated := Unknown
			if codec == LZ4 || codec == LZ4Raw {
				stated = 200 // these have no mark at their end
			}
			checkCorrupt(t, fmt.Sprintf("cut to %d bytes", n), codec, stored[:n], stated)
		}
		for _, extra := range []string{"x", "xyz", "a longer run of stray bytes"} {
			checkCorrupt(t, "followed by "+extra, codec, append(slices.Clone(stored), extra...), Unknown)
		}
	}
}

func TestAnLZ4BlockThatPromisesAMatchIsCutShort(t *testing.T) {
	checkCorrupt(t, "no match", LZ4Raw, []byte("\x31abc"), Unknown)
	checkCorrupt(t, "no match in its frame", LZ4, []byte("\x00\x00\x00\x08\x00\x00\x00\x04\x31abc\x01\x00\x00"), Unknown)
}

func TestReadFailuresAreNotDamage(t *testing.T) {
	for _, codec := range append([]Codec{Uncompressed}, compressing...) {
		plain := mixed(300_000)
		stored := compress(codec, plain)
		for _, stated := range []int64{300_000, Unknown} {
			for _, cacheSize := range []int64{64 << 20, 1 << 20} {
				p := newPool(t, cacheSize)
				for failAt := int64(1); ; failAt++ {
					data := &source{bytes: stored, failAt: failAt}
					s := data.stored(codec, stated)
					_, err := readAll(p, s)
					if data.reads.Load() < failAt {
						break
					}
					if !errors.Is(err, errDisk) || errors.Is(err, corrupt.Err) {
						t.Fatalf("%v, read %d fails: got %v", codec, failAt, err)
					}
					if got, err := readAll(p, s); err != nil || !bytes.Equal(got, plain) {
						t.Fatalf("%v, after read %d failed: %v", codec, failAt, err)
					}
				}
			}
		}
	}
}

func TestAClaimOfAHugeSizeAllocatesLittle(t *testing.T) {
	hugeFrame := binary.LittleEndian.AppendUint32([]byte{0x28, 0xB5, 0x2F, 0xFD, 0xA0}, 100<<20)
	allocated := allocatedBy(func() {
		for _, codec := range compressing {
			for _, stated := range []int64{1<<31 - 1, 1 << 60} {
				checkCorrupt(t, "huge stated size", codec, compress(codec, nil), stated)
			}
		}
		checkCorrupt(t, "huge frame", Zstd, append(hugeFrame, 0x0B, 0, 0, 'x'), Unknown)
		checkCorrupt(t, "huge size", Snappy, append(binary.AppendUvarint(nil, 1<<31), 0, 'x'), Unknown)
		checkCorrupt(t, "huge frame", LZ4, []byte{0x0F, 0xFF, 0xFF, 0xFF, 0, 0, 0, 2, 0x10, 'x'}, Unknown)
	})
	if allocated > 48<<20 {
		t.Errorf("allocated %d MiB", allocated>>20)
	}
}

func TestExpansionIsLimited(t *testing.T) {
	for _, codec := range compressing {
		s := describe(codec, compress(codec, make([]byte, 1<<20)), Unknown)
		if err := decodeStream(io.Discard, s, 1<<20-1); !errors.Is(err, errPastLimit) || !errors.Is(err, corrupt.Err) {
			t.Errorf("%v: got %v", codec, err)
		}
	}
	for stored, want := range map[int64]int64{1: ExpansionFloor, 1 << 20: 32 << 30, 1 << 62: MaxStreamed} {
		if got := streamLimit(stored); got != want {
			t.Errorf("%d stored bytes may give %d, want %d", stored, got, want)
		}
	}
}

func TestNothingIsServedBeforeTheChecksum(t *testing.T) {
	stored := compress(Gzip, noise(1, 1<<20))
	stored[len(stored)/2] ^= 1
	if _, err := newPool(t, 1<<20).Open(describe(Gzip, stored, 1<<20)); !errors.Is(err, corrupt.Err) {
		t.Errorf("got %v", err)
	}
}

func TestJoinedStreams(t *testing.T) {
	a, b := text(1, 5000), text(2, 70_000)
	checkDecodes(t, Gzip, slices.Concat(compress(Gzip, a), compress(Gzip, nil), compress(Gzip, b)), slices.Concat(a, b))

	skippable := []byte{0x50, 0x2A, 0x4D, 0x18, 3, 0, 0, 0, 1, 2, 3}
	unsized := zstdStream(b, zstd.WithEncoderCRC(false))
	checkDecodes(t, Zstd, slices.Concat(skippable, compress(Zstd, a), skippable, unsized, skippable), slices.Concat(a, b))
	checkDecodes(t, Zstd, slices.Concat(compress(Zstd, a), compress(Zstd, a)), slices.Concat(a, a))
	checkDecodes(t, Zstd, slices.Concat(framed(a, 1000), framed(b, 1000)), slices.Concat(a, b))
}

func TestLegacyLZ4Forms(t *testing.T) {
	a, b := text(1, 5000), text(2, 70_000)
	sized := func(block []byte) []byte {
		return append(binary.BigEndian.AppendUint32(nil, uint32(len(block))), block...)
	}
	frame := slices.Concat(binary.BigEndian.AppendUint32(nil, 75_000), sized(appendLZ4(nil, a)), sized(appendLZ4(nil, b)))
	checkDecodes(t, LZ4, slices.Concat(frame, frame), slices.Concat(a, b, a, b))
	checkDecodes(t, LZ4, appendLZ4(nil, b), b)
	for _, empty := range [][]byte{{0}, {0, 0, 0, 0}, {0, 0, 0, 0, 0, 0, 0, 1, 0}} {
		checkDecodes(t, LZ4, empty, nil)
	}
}

func TestCodecNames(t *testing.T) {
	for _, codec := range []Codec{Uncompressed, Snappy, Gzip, Brotli, Zstd, LZ4Raw} {
		if got, err := ParseCodec(codec.String()); got != codec || err != nil {
			t.Errorf("%v parses as %v, %v", codec, got, err)
		}
	}
	if _, err := ParseCodec("lz4"); err == nil || !strings.Contains(err.Error(), "lz4_raw") {
		t.Errorf("got %v", err)
	}
	for codec, name := range map[Codec]string{LZO: "lzo", 99: "codec 99", -1: "codec -1"} {
		if _, err := Decompress(codec, []byte{1}, 1); !errors.Is(err, corrupt.Err) || !strings.Contains(err.Error(), name) {
			t.Errorf("got %v", err)
		}
	}
}
