package chunk

import (
	"encoding/binary"
	"testing"
)

func sumOf(first, second uint64) (sum [32]byte) {
	binary.BigEndian.PutUint64(sum[:], first)
	binary.BigEndian.PutUint64(sum[8:], second)
	return sum
}

func TestEndsPage(t *testing.T) {
	for _, c := range []struct {
		hash             uint64
		length, pageSize int64
		want             bool
	}{
		{5*250 + 99, 100, 1000, true},
		{5*250 + 100, 100, 1000, false},
		{1<<64 - 1, 250, 1000, true},
		{0, 0, 1000, false},
		{7, 1, 3, true},
	} {
		if got := EndsPage(sumOf(c.hash, 0), c.length, c.pageSize); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestEndsGroup(t *testing.T) {
	for _, c := range []struct {
		hash        uint64
		groupWeight int64
		want        bool
	}{
		{0, 999, false},
		{3*1000 + 299, 1000, true},
		{3*1000 + 300, 1000, false},
		{999, 3999, false},
		{999, 4000, true},
	} {
		if got := EndsGroup(sumOf(0, c.hash), Weight(44), c.groupWeight, 4000); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
