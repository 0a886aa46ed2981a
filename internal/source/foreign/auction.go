package foreign

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
)

// auction gives each name of one part to its strongest bid. Its memory is used again
// for another part.
type auction struct {
	part    int
	holders []bid
	// seats is a hash table of positions in holders, plus 1. It grows with the names, and
	// not with the bids, all of which may be for one name.
	seats []uint32

	// losers and watched are for the settler, and table is the part's buckets.
	losers  roaring.Bitmap
	watched map[nameKey]bool
	table   []byte
}

func (a *auction) hold(bids *spill, part int) error {
	a.part, a.holders, a.watched = part, a.holders[:0], map[nameKey]bool{}
	a.losers.Clear()
	clear(a.seats)
	err := bids.read(part, func(chunk []byte) bool {
		for ; len(chunk) > 0; chunk = chunk[bidSize:] {
			a.take(parseBid(chunk))
		}
		return true
	})
	a.fillTable()
	return err
}

func (a *auction) take(b bid) {
	if 2*len(a.holders) >= len(a.seats) {
		a.seats = make([]uint32, max(16, 2*len(a.seats)))
		for i, holder := range a.holders {
			*a.seatOf(holder.nameKey) = uint32(i + 1)
		}
	}
	if seat := a.seatOf(b.nameKey); *seat != 0 {
		a.holders[*seat-1] = a.decide(a.holders[*seat-1], b)
	} else {
		a.holders = append(a.holders, b)
		*seat = uint32(len(a.holders))
	}
}

func (a *auction) seatOf(name nameKey) *uint32 {
	for at, mask := name.check*spread>>32, uint64(len(a.seats)-1); ; at++ {
		if seat := &a.seats[at&mask]; *seat == 0 || a.holders[*seat-1].nameKey == name {
			return seat
		}
	}
}

// decide returns the stronger of two bids, and notes what the other must do.
func (a *auction) decide(winner, loser bid) bid {
	if cmp.Or(cmp.Compare(winner.claim, loser.claim), cmp.Compare(winner.entry, loser.entry)) > 0 {
		winner, loser = loser, winner
	}
	if loser.claim == renamed {
		a.watched[loser.nameKey] = winner.claim != renamed
	} else {
		a.losers.Add(loser.entry)
	}
	return winner
}

func (a *auction) fillTable() {
	buckets := len(a.holders) + len(a.holders)/2 + 1
	table := slices.Grow(a.table[:0], buckets*bucketSize)[:buckets*bucketSize]
	clear(table)
	for _, b := range a.holders {
		at := int(firstBucket(b.hash, int64(buckets)))
		for binary.LittleEndian.Uint32(table[at*bucketSize:]) != root {
			if at++; at == buckets {
				at = 0
			}
		}
		binary.LittleEndian.PutUint64(table[at*bucketSize:], uint64(b.entry)|b.hash<<32)
	}
	a.table = table
}
