package chunk

import (
	"slices"
	"testing"
)

func frames(data []byte) (all []string) {
	for len(data) > 0 {
		n := Frame(data)
		all, data = append(all, string(data[:n])), data[n:]
	}
	return all
}

func TestFrameEndsAtTheFirstMatchPastTheMinimum(t *testing.T) {
	for data := append(noise(2, 4<<20), make([]byte, 1<<20+3)...); len(data) > 0; {
		var hash uint64
		want := 0
		for want < min(len(data), MaxFrame) && (want <= minFrame || hash>>(64-frameBits) != 0) {
			hash = hash<<1 + gearTables()[0][data[want]]
			want++
		}
		if got := Frame(data); got != want {
			t.Fatalf("%d bytes from the end: got %d, want %d", len(data), got, want)
		}
		data = data[want:]
	}
}

func TestAnEditChangesOnlyNearbyFrames(t *testing.T) {
	data := noise(3, 8<<20)
	before := frames(data)
	const edits = 20
	changed := 0
	for i := range edits {
		for _, frame := range frames(slices.Insert(slices.Clone(data), i*300_001, noise(4, 1+i*2000)...)) {
			if !slices.Contains(before, frame) {
				changed++
			}
		}
	}
	if changed < edits || changed > 4*edits {
		t.Errorf("%d insertions changed %d frames", edits, changed)
	}
}

func BenchmarkFrame(b *testing.B) {
	data := noise(1, 8<<20)
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		for rest := data; len(rest) > 0; {
			rest = rest[Frame(rest):]
		}
	}
}
