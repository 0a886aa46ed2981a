package encoding_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/parquetfs/parquetfs/internal/codec/encoding"
	"github.com/parquetfs/parquetfs/internal/corrupt"
)

// The expected values are the worked examples in the format's Encodings.md.
func TestTheStandardsExamples(t *testing.T) {
	upToSeven := []uint8{0, 1, 2, 3, 4, 5, 6, 7}
	if got, err := encoding.Hybrid[uint8]([]byte{0x03, 0b10001000, 0b11000110, 0b11111010}, 3, 8, 8); !slices.Equal(got, upToSeven) {
		t.Errorf("hybrid: %v, %v", got, err)
	}
	if got, err := encoding.LegacyLevels([]byte{0b00000101, 0b00111001, 0b01110111}, 3, 8, 7); !slices.Equal(got, upToSeven) {
		t.Errorf("bit-packed: %v, %v", got, err)
	}
	if got, _, err := encoding.Delta([]byte{8, 1, 8, 14, 3, 2, 0b11000000, 0b00111111}, 8); !slices.Equal(got, []int64{7, 5, 3, 1, 2, 3, 4, 5}) {
		t.Errorf("delta: %v, %v", got, err)
	}
	split := []byte{0xAA, 0x00, 0xA3, 0xBB, 0x11, 0xB4, 0xCC, 0x22, 0xC5, 0xDD, 0x33, 0xD6}
	if got, err := encoding.JoinStreams(split, 4, 3); !slices.Equal(got, []byte{0xAA, 0xBB, 0xCC, 0xDD, 0x00, 0x11, 0x22, 0x33, 0xA3, 0xB4, 0xC5, 0xD6}) {
		t.Errorf("byte stream split: %x, %v", got, err)
	}
}

func TestHybridRoundTrips(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		width := 1 + random.IntN(32)
		var values []uint32
		for range random.IntN(12) {
			values = append(values, slices.Repeat([]uint32{random.Uint32() >> (32 - width)}, 1+random.IntN(3)*random.IntN(12))...)
		}
		got, err := encoding.Hybrid[uint32](encoding.AppendHybrid(nil, values, width), width, len(values), 1<<width)
		if err != nil || !slices.Equal(got, values) {
			t.Fatalf("width %d: got %v, %v; want %v", width, got, err, values)
		}
	}
}

func TestALevelOverItsMaximumIsCorrupt(t *testing.T) {
	if _, err := encoding.Hybrid[uint8]([]byte{0x04, 3}, 2, 2, 3); !errors.Is(err, corrupt.Err) {
		t.Errorf("got %v", err)
	}
}

func FuzzEncodings(f *testing.F) {
	f.Add([]byte{0x03, 0x88, 0xc6, 0xfa}, uint8(3), uint16(8))
	f.Add([]byte{8, 1, 8, 14, 3, 2, 0xc0, 0x3f}, uint8(1), uint16(8))
	f.Add([]byte{0x80, 0x01, 4, 5, 2, 2, 0, 0, 0, 0}, uint8(40), uint16(5))
	f.Fuzz(func(t *testing.T, data []byte, width uint8, asked uint16) {
		count := int(asked)
		expect := func(produced int, err error) {
			t.Helper()
			if err == nil && produced != count || err != nil && !errors.Is(err, corrupt.Err) {
				t.Fatalf("%d values of %d, %v", produced, count, err)
			}
		}
		indexes, err := encoding.Hybrid[uint32](data, int(width), count, 1<<32)
		expect(len(indexes), err)
		levels, err := encoding.LegacyLevels(data, int(width%7)+1, count, 100)
		expect(len(levels), err)
		booleans, err := encoding.Booleans(data, count)
		expect(len(booleans), err)
		joined, err := encoding.JoinStreams(data, int(width)+1, count)
		expect(len(joined)/(int(width)+1), err)
		numbers, used, err := encoding.Delta(data, count)
		expect(len(numbers), err)
		if used > len(data) {
			t.Fatalf("delta used %d bytes of %d", used, len(data))
		}
	})
}
