package gear

import (
	"math/rand/v2"
	"testing"
)

func TestFindStopsWhereAPlainLoopDoes(t *testing.T) {
	table, random := Default(), rand.NewChaCha8([32]byte{1})
	for size := range 600 {
		data := make([]byte, size)
		_, _ = random.Read(data)
		const limit = 1 << (64 - 8)
		start := random.Uint64()
		want, taken, isCut := start, 0, false
		for taken < size && !isCut {
			want = want<<1 + table[data[taken]]
			taken, isCut = taken+1, want < limit
		}
		if hash, n, found := table.Find(start, limit, data); hash != want || n != taken || found != isCut || table.Roll(start, data[:n]) != want {
			t.Fatalf("in %d bytes, Find gave %x, %d, %t, and not %x, %d, %t", size, hash, n, found, want, taken, isCut)
		}
	}
}
