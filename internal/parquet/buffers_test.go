package parquet

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestBuffersHaveRoomAndKeepTheirBytes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		// As append leaves them, with any capacity.
		giveBuffer(make([]byte, random.IntN(5000)))
		n, more := random.IntN(5000), random.IntN(5000)
		b := takeBuffer(n)
		if len(b) != 0 || cap(b) < n {
			t.Fatalf("asked for %d bytes, and got %d of %d", n, len(b), cap(b))
		}
		want := bytes.Repeat([]byte{byte(n) | 1}, n)
		b = growBuffer(append(b, want...), more)
		clear(takeBuffer(n)[:n])
		if !bytes.Equal(b, want) || cap(b) < n+more {
			t.Fatalf("%d bytes grown by %d were changed, or have a capacity of %d", n, more, cap(b))
		}
		giveBuffer(b)
	}
}
