package xet

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"testing"
	"testing/iotest"

	"github.com/parquetfs/parquetfs/internal/testutil"
)

// counterBytes is SHA-256(0), SHA-256(1) and so on, joined.
func counterBytes(size int) (data []byte) {
	for i := uint64(0); len(data) < size; i++ {
		sum := sha256.Sum256(binary.LittleEndian.AppendUint64(nil, i))
		data = append(data, sum[:]...)
	}
	return data
}

// hf-xet 1.7.0 gave these hashes.
func TestFileHashes(t *testing.T) {
	for _, c := range []struct {
		data   []byte
		chunks int
		want   string
	}{
		{nil, 0, "0000000000000000000000000000000000000000000000000000000000000000"},
		{[]byte("Hello World!"), 1, "a9dae0ad88b060bdd7e7c87abdcf95b132c95a0414b06d4f6beb68d287b87165"},
		{make([]byte, 1_000_000), 8, "c0c85185f4307d40facfd366573176e54fc9c76041e44e32d52489780a6d1eaa"},
		{counterBytes(1 << 20), 19, "e5f73148e689c5ee43366ce80167eed4a85aec9029c2f74ef2752e2842602077"},
		{counterBytes(4 << 20), 68, "017036ea7604528ee65d3468057eac411f71977669e463e9937c4624bf1a8778"},
	} {
		chunks := testutil.Must(Split(t.Context(), iotest.HalfReader(bytes.NewReader(c.data))))
		if got := FileHash(chunks); len(chunks) != c.chunks || got.String() != c.want || testutil.Must(ParseHash(c.want)) != got {
			t.Errorf("%d bytes give %d chunks and %s", len(c.data), len(chunks), got)
		}
	}
}

// The bytes before the least length of a chunk are skipped, which must move no cut.
func TestACutAtTheLeastLength(t *testing.T) {
	data := counterBytes(1 << 20)
	first := chunkLength(data[:maxChunk])
	if got := chunkLength(data[first-minChunk:][:maxChunk]); got != minChunk {
		t.Errorf("a cut after %d bytes was made after %d", minChunk, got)
	}
	if got := chunkLength(data[first-minChunk+1:][:maxChunk]); got < minChunk {
		t.Errorf("a chunk has %d bytes", got)
	}
}

func TestXorbsStayWithinTheLimits(t *testing.T) {
	for size, want := range map[int64]int{minChunk / 2: 3, maxChunk: 40} {
		chunks := make([]Chunk, 20_000)
		for i := range chunks {
			chunks[i].Size = size
			binary.LittleEndian.PutUint32(chunks[i].Hash[:], uint32(i))
		}
		r, _ := plan(chunks, index{})
		if len(r.xorbs) != want || len(r.terms) != want {
			t.Errorf("chunks of %d bytes make %d xorbs and %d terms, want %d", size, len(r.xorbs), len(r.terms), want)
		}
		for _, x := range r.xorbs {
			if x.size > 64<<20 || len(x.chunks) > 8192 {
				t.Fatalf("a xorb has %d chunks in %d bytes", len(x.chunks), x.size)
			}
		}
	}
}

func FuzzDecodeStored(f *testing.F) {
	seed := appendRecord(nil, recipeTag, recipeVersion, 0, footerSize)
	seed = appendRecord(seed, endOfSection)
	seed = appendRecord(seed, Hash{1}, 0, 1)
	seed = appendRecord(seed, Hash{2})
	seed = appendRecord(seed, endOfSection)
	f.Add(append(seed, make([]byte, footerSize)...))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, places, _ := decodeStored(data); len(places) > len(data)/recordSize {
			t.Errorf("%d bytes list %d chunks", len(data), len(places))
		}
	})
}
