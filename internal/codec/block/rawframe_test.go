package block

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

// Every bit of the headers and the checksum is flipped, and a sample of the rest.
func TestARawFrameIsCheckedInFullThoughReadInPart(t *testing.T) {
	const size, margin = minRawFrame + 200, 100
	plain := noise(1, 2*size)
	good := testutil.Must(NewCompressor(Zstd, nil, true)).Append(nil, plain, size)
	pool, got := newPool(t, 1<<20), make([]byte, size-2*margin)
	read := func(data *source) error {
		b := testutil.Must(pool.Open(data.stored(Zstd, 2*size)))
		data.reads.Store(0)
		_, err := b.ReadAt(got, size+margin)
		if err == nil && !bytes.Equal(got, plain[size+margin:][:len(got)]) {
			t.Fatal("wrong bytes were given out")
		}
		return err
	}
	sound := &source{bytes: good}
	if err := read(sound); err != nil || sound.reads.Load() != 3 {
		t.Fatalf("%d reads, not one each for the headers, the bytes and the checksum: %v", sound.reads.Load(), err)
	}
	if err := read(&source{bytes: good, failAt: 3}); !errors.Is(err, errDisk) {
		t.Errorf("a failed read gives %v", err)
	}
	start := bytes.Index(good, plain[size:][:16])
	for at := start - 10; at < start+size+frameChecksumSize; at++ {
		inBytes := at >= start && at < start+size
		for bit := 0; bit < 8 && (!inBytes || at%37 == 0); bit++ {
			bad := slices.Clone(good)
			bad[at] ^= 1 << bit
			// A header has a bit that means nothing.
			if err := read(&source{bytes: bad}); !errors.Is(err, corrupt.Err) && (err != nil || at >= start) {
				t.Fatalf("bit %d of byte %d: %v", bit, at-start, err)
			}
		}
	}
}
