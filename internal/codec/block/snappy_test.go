package block

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/golang/snappy"
	"github.com/klauspost/compress/s2"

	"github.com/parquetfs/parquetfs/internal/testutil"
)

func TestSnappyMediaIsNotReadToOpenIt(t *testing.T) {
	plain := noise(1, 8<<20)
	data := &source{bytes: snappy.Encode(nil, plain)}
	b := testutil.Must(newPool(t, 1<<20).Open(data.stored(Snappy, Unknown)))
	if read := data.read.Swap(0); read > 16<<10 {
		t.Errorf("Open read %d bytes", read)
	}
	testutil.Must(b.ReadAt(make([]byte, 4), 5<<20-2))
	if read := data.read.Load(); read != 4 {
		t.Errorf("a read of 4 bytes read %d", read)
	}
	checkReads(t, b, plain)
}

func TestSnappySeeksOnlyInIndependentFragments(t *testing.T) {
	plain, far := mixed(1<<20), noise(2, 700_000)
	literal := func(b []byte) []byte {
		return append(binary.LittleEndian.AppendUint32([]byte{63 << 2}, uint32(len(b)-1)), b...)
	}
	longCopy := binary.LittleEndian.AppendUint32([]byte{9<<2 | 3}, 700_000)
	shortCopy := []byte{9<<2 | 2, 20, 0}
	sized := func(size int, elements ...[]byte) []byte {
		return append(binary.AppendUvarint(nil, uint64(size)), slices.Concat(elements...)...)
	}
	for name, c := range map[string]struct {
		stored   []byte
		seekable bool
	}{
		"ours":                  {compress(Snappy, plain), true},
		"golang/snappy":         {snappy.Encode(nil, plain), true},
		"klauspost":             {s2.EncodeSnappy(nil, plain), false},
		"a long literal":        {sized(700_000, literal(far)), false},
		"a distant copy":        {sized(700_010, literal(far), longCopy), false},
		"a copy over a border":  {sized(fragmentSize+5, literal(far[:fragmentSize-5]), shortCopy), false},
		"a copy after a border": {sized(fragmentSize+30, literal(far[:fragmentSize]), []byte{0, 'x'}, shortCopy, literal(far[:19])), false},
		"a short first literal": {sized(fragmentSize+30, literal(far[:30]), literal(far[:fragmentSize])), true},
		"a copy from that":      {sized(fragmentSize+40, literal(far[:30]), shortCopy, literal(far[:fragmentSize])), false},
	} {
		checkDecodes(t, Snappy, c.stored, testutil.Must(snappy.Decode(nil, c.stored)))
		if _, ok := testutil.Must(newPool(t, 1<<20).Open(describe(Snappy, c.stored, Unknown))).(*seekable); ok != c.seekable {
			t.Errorf("%s: seekable is %v", name, ok)
		}
	}
}

func BenchmarkOpenSnappy(b *testing.B) {
	for name, plain := range map[string][]byte{"media": noise(1, 100<<20), "text": text(1, 8<<20)} {
		b.Run(name, func(b *testing.B) {
			p, s := newPool(b, 1<<20), describe(Snappy, snappy.Encode(nil, plain), Unknown)
			b.SetBytes(int64(len(plain)))
			for b.Loop() {
				testutil.Must(p.Open(s))
			}
		})
	}
}
