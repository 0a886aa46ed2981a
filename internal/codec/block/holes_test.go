package block

import (
	"bytes"
	"crypto/sha256"
	"io"
	"slices"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/sparsetest"
	"github.com/parquetfs/parquetfs/internal/view"
)

func streamSparse(t *testing.T, input Input, content *sparsetest.Content) []byte {
	body := io.NewSectionReader(content, 0, content.Size)
	input.Body, input.Size = body, content.Size
	input.Holes = &Holes{Skip: func(off int64) (start, end int64, err error) {
		start, end, _ = content.Data(off)
		_, err = body.Seek(start, io.SeekStart)
		return start, end, err
	}}
	var out bytes.Buffer
	if written := testutil.Must(testutil.Must(NewCompressor(Zstd, nil, true)).Stream(&out, input)); written != int64(out.Len()) {
		t.Errorf("%d bytes are counted as %d", out.Len(), written)
	}
	return out.Bytes()
}

func stretchesOf(b Block, from int64) (stretches []view.Range, err error) {
	for end := from; end < b.Size() && err == nil; {
		var start int64
		start, end, err = Data(b, end, b.Size())
		if start < end {
			stretches = append(stretches, view.Range{Off: start - from, Size: end - start})
		}
	}
	return stretches, err
}

func TestHolesAreNotReadAndAreFoundAgain(t *testing.T) {
	pool := newPool(t, 8<<20)
	for seed := range uint64(24) {
		content, head, sum := sparsetest.Random(seed), text(seed, int(seed%3*7)), sha256.New()
		stored := streamSparse(t, Input{Head: head, Hash: sum}, content)
		unread := content.Read.Load()
		for _, s := range content.Stretches {
			unread -= s.Size
		}
		body := content.Bytes(0, content.Size)
		if want := sha256.Sum256(body); unread != 0 || !bytes.Equal(sum.Sum(nil), want[:]) {
			t.Errorf("seed %d: the hash is wrong, or %d bytes of holes were read", seed, unread)
		}
		plain := slices.Concat(head, body)
		if !bytes.Equal(testutil.Must(Decompress(Zstd, stored, int64(len(plain)))), plain) {
			t.Errorf("seed %d: the decoder gives other bytes", seed)
		}
		b := testutil.Must(pool.Open(describe(Zstd, stored, int64(len(plain)))))
		checkReads(t, b, plain)
		if got := testutil.Must(stretchesOf(b, int64(len(head)))); !slices.Equal(got, content.Stretches) || !b.SelfChecking() {
			t.Errorf("seed %d: the data is at %v, want %v", seed, got, content.Stretches)
		}
	}
}

func TestZerosThatWereReadAreNoHole(t *testing.T) {
	plain := make([]byte, 3<<20)
	b := testutil.Must(newPool(t, 8<<20).Open(describe(Zstd, compress(Zstd, plain), Unknown)))
	if got := testutil.Must(stretchesOf(b, 0)); !slices.Equal(got, []view.Range{{Size: 3 << 20}}) {
		t.Errorf("the data is at %v", got)
	}
}

func TestDamageIsNeverAHole(t *testing.T) {
	const hole = 200 << 10
	content := &sparsetest.Content{Size: hole + 20, Stretches: []view.Range{{Off: hole, Size: 20}}}
	sound, pool := streamSparse(t, Input{}, content), newPool(t, 8<<20)
	for bit := range 8 * len(sound) {
		stored := slices.Clone(sound)
		stored[bit/8] ^= 1 << (bit % 8)
		b, err := pool.Open(describe(Zstd, stored, content.Size))
		if err != nil {
			continue
		}
		want := int64(hole)
		if int64(bit/8) < holeFrameSize(hole) {
			want = 0
		}
		if start, end, err := Data(b, 0, b.Size()); err == nil && (start > want || end != content.Size) {
			t.Errorf("with bit %d flipped, the data is from %d to %d", bit, start, end)
		}
	}
}
