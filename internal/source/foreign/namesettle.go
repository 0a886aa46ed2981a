package foreign

import (
	"cmp"
	"encoding/binary"
	"hash/maphash"
	"maps"
	"slices"
	"sort"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/parquetfs/parquetfs/internal/naming"
)

const (
	// renamed is the claim of an entry to the name that it got in place of its own.
	renamed = madeUp + 1
	// maxRounds is only reached by names that were made to meet each other's marks.
	maxRounds = 8
	bidSize   = 21
)

// nameKey stands for a name in a directory. Its second half has a secret seed, so
// that no two names can be chosen to share one.
type nameKey struct{ hash, check uint64 }

// bid is an entry's claim to a name.
type bid struct {
	nameKey
	entry uint32
	claim claim
}

// settler gives the names that hierarchy.settle would, without holding them.
//
// Each round writes every entry, and renames those that are known to have lost as if
// their new names were free. It then looks for names that were written twice, one
// part at a time. A round that finds none has made only choices that were right.
type settler struct {
	*builder
	seed   maphash.Seed
	losers roaring.Bitmap
	// watched holds the new names that turned out not to be free, and whether some
	// entry asked for each.
	watched map[nameKey]bool
	tally   nameTally
	// lastRepeat is the group of the last file whose stored name was taken.
	lastRepeat uint32
}

// settle writes the entries and their hash tables, and adds the notices on names.
func (b *builder) settle() bool {
	s := &settler{builder: b, seed: maphash.MakeSeed(), watched: map[nameKey]bool{}}
	start := b.out.endBlock()
	for range maxRounds {
		b.out.rewind(start)
		if s.writeEntries(); s.writeBuckets() {
			s.report()
			return true
		}
	}
	return false
}

func (s *settler) report() {
	if i := sort.Search(len(s.advice), func(i int) bool { return s.advice[i].first > s.lastRepeat }); i > 0 {
		s.tally.advice = s.advice[i-1].text
	}
	guesses := s.Notices
	s.Notices = nil
	if s.tally.report(s.quiet, tableMark); !s.HasTreeColumns {
		s.Notices = append(s.Notices, guesses...)
	}
}

func (s *settler) keyOf(parent uint32, name []byte) nameKey {
	return nameKey{nameHash(parent, name), maphash.Bytes(s.seed, name) + uint64(parent)*spread}
}

func (s *settler) writeEntries() {
	s.sorting.clear()
	s.starts.clear()
	s.tally = nameTally{}
	noteStart := func() { s.starts.add(0, binary.LittleEndian.AppendUint64(s.record[:0], uint64(s.out.offset()))) }
	r := renamer{settler: s, taken: maps.Clone(s.watched), attempts: map[contest]int{}}
	losers := s.losers.Iterator()
	var i uint32
	for chunk := range s.asked.chunks(0) {
		for e := (savedEntry{}); len(chunk) > 0; i++ {
			rest, _ := e.parse(chunk)
			record := chunk[:len(chunk)-len(rest)]
			if chunk = rest; e.isDir() {
				if d, found := s.described[i]; found {
					e.kind, e.group, e.slot, e.flags, e.row = directory, d.group, d.slot, d.flags, d.row
				}
			}
			claim, lost := e.claim, losers.HasNext() && losers.PeekNext() == i
			if lost {
				losers.Next()
			}
			if lost || i != root && s.isReserved(e.parent, e.text) {
				e.text, e.flags, claim = r.rename(&e), e.flags|displaced, renamed
			}
			if s.tally.count(&e.entry) {
				s.lastRepeat = e.group
			}
			if e.kind == metadataFile && e.flags&displaced != 0 {
				s.tally.metadataName = string(e.text)
			}
			if i%entryStride == 0 {
				noteStart()
			}
			if e.isDir() || claim == renamed {
				s.record = e.append(s.record[:0])
				record = s.record
			}
			if i != root {
				s.addBid(bid{s.keyOf(e.parent, e.text), i, claim})
			}
			s.out.write(record)
		}
	}
	noteStart()
	s.EntryMap = s.out.offset()
	for chunk := range s.starts.chunks(0) {
		s.out.write(chunk)
	}
}

func (s *settler) addBid(b bid) {
	var record [bidSize]byte
	binary.LittleEndian.PutUint64(record[:], b.hash)
	binary.LittleEndian.PutUint64(record[8:], b.check)
	binary.LittleEndian.PutUint32(record[16:], b.entry)
	record[20] = byte(b.claim)
	s.sorting.add(partOf(b.hash), record[:])
}

func parseBid(record []byte) bid {
	key := nameKey{binary.LittleEndian.Uint64(record), binary.LittleEndian.Uint64(record[8:])}
	return bid{key, binary.LittleEndian.Uint32(record[16:]), claim(record[20])}
}

// renamer is the last loop of hierarchy.settle, for one round.
type renamer struct {
	*settler
	taken    map[nameKey]bool
	attempts map[contest]int
	row      int64
}

func (r *renamer) rename(e *savedEntry) []byte {
	if e.row != r.row {
		if r.row = e.row; len(r.attempts) > 1 { // clearing takes as long as a map was ever large
			r.attempts = map[contest]int{}
		}
		clear(r.attempts)
	}
	for lost := (contest{e.parent, string(e.text)}); ; {
		name := []byte(naming.WithRow(lost.name, r.row, r.attempts[lost]))
		r.attempts[lost]++
		key := r.keyOf(e.parent, name)
		if isTaken, isWatched := r.taken[key]; !isTaken && !r.isReserved(e.parent, name) {
			if isWatched {
				r.taken[key] = true
			}
			return name
		}
	}
}

// writeBuckets reports whether every name had only one bid.
func (s *settler) writeBuckets() (isSettled bool) {
	isSettled = true
	var holders []bid
	var table []byte
	known := map[nameKey]int32{}
	for part := range partCount {
		holders = holders[:0]
		clear(known)
		for chunk := range s.sorting.chunks(part) {
			for ; len(chunk) > 0; chunk = chunk[bidSize:] {
				b := parseBid(chunk)
				if at, found := known[b.nameKey]; found {
					holders[at], isSettled = s.decide(holders[at], b), false
				} else {
					known[b.nameKey], holders = int32(len(holders)), append(holders, b)
				}
			}
		}
		buckets := len(holders) + len(holders)/2 + 1
		table = slices.Grow(table[:0], buckets*bucketSize)[:buckets*bucketSize]
		clear(table)
		for _, b := range holders {
			at := int(firstBucket(b.hash, int64(buckets)))
			for binary.LittleEndian.Uint32(table[at*bucketSize:]) != root {
				at = (at + 1) % buckets
			}
			binary.LittleEndian.PutUint64(table[at*bucketSize:], uint64(b.entry)|b.hash<<32)
		}
		s.Buckets[part] = extent{s.out.offset(), int64(len(table))}
		s.out.write(table)
	}
	return isSettled
}

// decide returns the stronger of two bids, and notes what the other must do.
func (s *settler) decide(winner, loser bid) bid {
	if cmp.Or(cmp.Compare(winner.claim, loser.claim), cmp.Compare(winner.entry, loser.entry)) > 0 {
		winner, loser = loser, winner
	}
	if loser.claim == renamed {
		s.watched[loser.nameKey] = winner.claim != renamed
	} else {
		s.losers.Add(loser.entry)
	}
	return winner
}
