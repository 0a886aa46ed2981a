package foreign

import (
	"encoding/binary"
	"hash/maphash"
	"maps"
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
	// firstEntryBlock follows the one that says where the summary is.
	firstEntryBlock = 1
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

// round is what the builder notes as it writes every entry.
type round struct {
	seed  maphash.Seed
	tally nameTally
	// lastRepeat is the group of the last file whose stored name was taken.
	lastRepeat uint32
	// needsRewrite is set if some entry is known not to stay as it was added.
	needsRewrite bool
}

// settler gives the names that hierarchy.settle would, without holding them.
//
// Each round writes every entry, and renames those that are known to have lost as if
// their new names were free. It then looks for names that were written twice, one
// part at a time. A round that finds none has made only choices that were right.
// Most tables need only the first, whose entries were written as they were added.
type settler struct {
	*builder
	losers roaring.Bitmap
	// watched holds the new names that turned out not to be free, and whether some
	// entry asked for each.
	watched map[nameKey]bool
}

// settle writes the hash tables of the entries, and adds the notices on names.
func (b *builder) settle() bool {
	s := &settler{builder: b, watched: map[nameKey]bool{}}
	s.endEntries()
	isSettled := s.writeBuckets() && !s.needsRewrite
	if !isSettled {
		s.keepAsked()
	}
	for rounds := 1; !isSettled; rounds++ {
		if rounds == maxRounds || s.cannotWrite() {
			return false
		}
		s.rewriteEntries()
		isSettled = s.writeBuckets()
	}
	s.report()
	return true
}

// keepAsked copies the entries of the first round, which the next will overwrite.
func (s *settler) keepAsked() {
	s.out.endBlock()
	var data []byte
	for number, left := int64(firstEntryBlock), s.EntryMap-firstEntryBlock*blockData; left > 0 && s.out.err == nil; number, left = number+1, left-blockData {
		var block []byte
		block, s.out.err = readBlock(s.out.to, s.out.seed, number)
		data = append(data, block[:min(int64(len(block)), left)]...)
		var e savedEntry
		whole := 0
		for rest, ok := e.parse(data); ok; rest, ok = e.parse(rest) {
			whole = len(data) - len(rest)
		}
		s.asked.add(0, data[:whole])
		data = append(data[:0], data[whole:]...)
	}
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

func (r *round) keyOf(parent uint32, name []byte) nameKey {
	return nameKey{nameHash(parent, name), maphash.Bytes(r.seed, name) + uint64(parent)*spread}
}

func (s *settler) rewriteEntries() {
	s.out.rewind(firstEntryBlock)
	s.sorting.clear()
	s.starts.clear()
	s.tally = nameTally{}
	r := renamer{settler: s, taken: maps.Clone(s.watched), attempts: map[contest]int{}}
	losers := s.losers.Iterator()
	var i uint32
	for chunk := range s.asked.chunks(0) {
		for e := (savedEntry{}); len(chunk) > 0; i++ {
			if chunk, _ = e.parse(chunk); e.isDir() {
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
			s.writeEntry(i, &e, claim)
		}
	}
	s.endEntries()
}

func (b *builder) writeEntry(i uint32, e *savedEntry, c claim) {
	if b.tally.count(&e.entry) {
		b.lastRepeat = e.group
	}
	if e.kind == metadataFile && e.flags&displaced != 0 {
		b.tally.metadataName = string(e.text)
	}
	if i%entryStride == 0 {
		b.noteStart()
	}
	if i != root {
		b.addBid(bid{b.keyOf(e.parent, e.text), i, c})
	}
	b.record = e.append(b.record[:0])
	b.out.write(b.record)
}

func (b *builder) noteStart() {
	b.starts.add(0, binary.LittleEndian.AppendUint64(b.record[:0], uint64(b.out.offset())))
}

func (b *builder) endEntries() {
	b.noteStart()
	b.EntryMap = b.out.offset()
	for chunk := range b.starts.chunks(0) {
		b.out.write(chunk)
	}
}

func (b *builder) addBid(offer bid) {
	var record [bidSize]byte
	binary.LittleEndian.PutUint64(record[:], offer.hash)
	binary.LittleEndian.PutUint64(record[8:], offer.check)
	binary.LittleEndian.PutUint32(record[16:], offer.entry)
	record[20] = byte(offer.claim)
	b.sorting.add(partOf(offer.hash), record[:])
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
	spare := make(chan *auction, workers()+1)
	for range cap(spare) {
		spare <- new(auction)
	}
	jobs := func(yield func(func() (*auction, error)) bool) {
		for part := range partCount {
			a := <-spare
			if !yield(func() (*auction, error) { return a, a.hold(&s.sorting, part) }) {
				return
			}
		}
	}
	for a, err := range inOrder(workers(), jobs) {
		if err != nil {
			s.sorting.err = err
			return false
		}
		s.losers.Or(&a.losers)
		maps.Copy(s.watched, a.watched)
		isSettled = isSettled && a.losers.IsEmpty() && len(a.watched) == 0
		s.Buckets[a.part] = extent{s.out.offset(), int64(len(a.table))}
		s.out.write(a.table)
		spare <- a
	}
	return isSettled
}
