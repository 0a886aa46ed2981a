package block

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/golang/snappy"
	"github.com/klauspost/compress/s2"
	"github.com/pierrec/lz4/v4"

	"github.com/parquetfs/parquetfs/internal/corrupt"
)

// fuzzLimit keeps inputs that rightly expand a long way from slowing the search.
const fuzzLimit = 4 << 20

// FuzzSnappy holds the walk and both ways of reading to the library's verdict.
func FuzzSnappy(f *testing.F) {
	repetitive := bytes.Repeat(text(1, 100), 700)
	for _, seed := range [][]byte{compress(Snappy, mixed(300)), compress(Snappy, repetitive), s2.EncodeSnappy(nil, repetitive)} {
		f.Add(seed)
	}
	p := newPool(f, 64<<20)
	f.Fuzz(func(t *testing.T, stored []byte) {
		got, err := readAll(p, describe(Snappy, stored, Unknown))
		if size, _ := snappy.DecodedLen(stored); size > fuzzLimit || len(stored) == 0 {
			return
		}
		want, libraryErr := snappy.Decode(nil, stored)
		// The library also takes a size that is padded past five bytes.
		padded := len(stored) > 5 && slices.Min(stored[:5]) >= 0x80
		if err == nil && (libraryErr != nil || !bytes.Equal(got, want)) || err != nil && (libraryErr == nil && !padded || !errors.Is(err, corrupt.Err)) {
			t.Fatalf("got %d bytes, %v; the library gives %d, %v", len(got), err, len(want), libraryErr)
		}
	})
}

// FuzzSeekTable checks that what is read by seeking is what a stream gives.
func FuzzSeekTable(f *testing.F) {
	f.Add(framed(mixed(300), 100), int64(300))
	f.Add(framed(mixed(300), 100), Unknown)
	f.Add(framed(text(1, 50), 100), Unknown)
	f.Add(framed(noise(1, 2*minRawFrame), minRawFrame), int64(2*minRawFrame))
	f.Add(withSeekTable(text(1, 20), zstdStream(text(1, 20)), zstdStream(text(2, 20))), int64(40))
	p := newPool(f, 64<<20)
	f.Fuzz(func(t *testing.T, stored []byte, plain int64) {
		s := describe(Zstd, stored, plain)
		var want bytes.Buffer
		streamErr := decodeStream(&want, describe(Zstd, stored, Unknown), fuzzLimit)
		if errors.Is(streamErr, errPastLimit) || plain > fuzzLimit {
			return
		}
		got, err := readAll(p, s)
		if err != nil && !errors.Is(err, corrupt.Err) || err == nil && streamErr == nil && !bytes.Equal(got, want.Bytes()) {
			t.Fatalf("got %d bytes, %v; a stream gives %d, %v", len(got), err, want.Len(), streamErr)
		}
	})
}

// FuzzDecompress checks every codec for panics, and LZ4 against the library.
func FuzzDecompress(f *testing.F) {
	for _, codec := range compressing {
		f.Add(uint8(codec), compress(codec, mixed(300)), int64(300))
		f.Add(uint8(codec), compress(codec, text(1, 60)), Unknown)
	}
	f.Fuzz(func(t *testing.T, number uint8, stored []byte, plain int64) {
		codec := Codec(number % 8)
		if err := decodeStream(io.Discard, describe(codec, stored, Unknown), fuzzLimit); errors.Is(err, errPastLimit) {
			return
		}
		got, err := Decompress(codec, stored, plain)
		if err != nil && !errors.Is(err, corrupt.Err) || err == nil && plain != Unknown && int64(len(got)) != plain {
			t.Fatalf("got %d bytes, %v", len(got), err)
		}
		if err == nil && codec == LZ4Raw && len(got) > 0 {
			want := make([]byte, len(got))
			if n, err := lz4.UncompressBlock(stored, want); err != nil || !bytes.Equal(got, want[:n]) {
				t.Fatalf("got %d bytes; the library gives %d, %v", len(got), n, err)
			}
		}
	})
}
