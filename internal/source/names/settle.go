package names

import (
	"cmp"
	"encoding/binary"
	"errors"
	"hash/maphash"
	"iter"
	"math/bits"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/view"
)

// role says which of an entry's names is meant: its own, its stem, or that of a sidecar,
// whose role is its number plus 1.
type role uint8

const (
	ownName  role = 0
	stemName role = 255
)

// stemSuffix sets a stem apart from every name.
const stemSuffix = "/"

// key stands for a name in a directory. Its second half has a secret seed, so that no
// two names can be chosen to share one.
type key struct{ hash, check uint64 }

func (b *Builder) keyOf(parent uint32, name string) key {
	return key{nameHash(parent, name), maphash.String(b.secret, name) + uint64(parent)*spread}
}

// claim is an entry's wish for a name.
type claim struct {
	key
	row      int64
	entry    uint32
	role     role
	priority Priority
	// needsName is false if it may lose, and do without.
	needsName bool
}

const claimSize = 31

func (c *claim) append(data []byte) []byte {
	data = binary.LittleEndian.AppendUint64(data, c.hash)
	data = binary.LittleEndian.AppendUint64(data, c.check)
	data = binary.LittleEndian.AppendUint64(data, uint64(c.row))
	data = binary.LittleEndian.AppendUint32(data, c.entry)
	var needsName byte
	if c.needsName {
		needsName = 1
	}
	return append(data, byte(c.role), byte(c.priority), needsName)
}

func parseClaim(record []byte) claim {
	return claim{
		key: key{binary.LittleEndian.Uint64(record), binary.LittleEndian.Uint64(record[8:])},
		row: int64(binary.LittleEndian.Uint64(record[16:])), entry: binary.LittleEndian.Uint32(record[24:]),
		role: role(record[28]), priority: Priority(record[29]), needsName: record[30] == 1,
	}
}

// beats is the one rule for who gets a name.
func (c *claim) beats(other *claim) bool {
	return cmp.Or(cmp.Compare(c.priority, other.priority), cmp.Compare(c.role, other.role),
		cmp.Compare(c.row, other.row), cmp.Compare(c.entry, other.entry)) < 0
}

// losers is the claims that need another name, with the role above the entry.
type losers struct {
	claims roaring64.Bitmap
	// rows holds the rows that have a loser, and crowded those that have several.
	rows, crowded roaring64.Bitmap
}

func loserID(entry uint32, r role) uint64 { return uint64(r)<<32 | uint64(entry) }

func (l *losers) add(c *claim) {
	l.claims.Add(loserID(c.entry, c.role))
	l.addRow(c.row)
}

func (l *losers) addRow(row int64) {
	if !l.rows.CheckedAdd(uint64(row)) {
		l.crowded.Add(uint64(row))
	}
}

// Settle gives every entry and sidecar a name of its own. taken holds the names at the
// top that belong to other tables. reserved holds paths that no file may be given; their
// directories keep their names from files too, but are not listed for that. visit then
// sees each entry as it is stored.
func (b *Builder) Settle(taken, reserved []string, visit func(number uint32, e *Entry)) error {
	for _, name := range taken {
		b.add(Root, name, &Entry{Kind: Placeholder, Priority: ofAnotherTable, Flags: Unlisted})
	}
	for _, path := range reserved {
		b.Add(Root, path, &Entry{Kind: Placeholder, Priority: ofReserved, Flags: Unlisted})
	}
	b.byName = nil
	b.endAttachments()
	// Most tables need one round. The entries may need a second, and their sidecars a third.
	start := b.out.next
	for range 3 {
		b.out.rewind(start)
		b.writeHashTables()
		switch {
		case b.Err() != nil:
			return b.Err()
		case !b.lostEntries.claims.IsEmpty():
			b.rename(b.lostEntries, nil)
		case !b.lostSidecars.claims.IsEmpty():
			b.rename(b.lostSidecars, b.spec.Sidecars)
		default:
			b.writeEntries(visit)
			return b.Err()
		}
	}
	return errors.New("a bug in parquetfs; please report it: the table's names did not settle")
}

func (b *Builder) endAttachments() {
	end := b.out.offset()
	b.Attachments, b.AttachmentStarts = len(b.attachmentStarts), end
	for _, start := range b.attachmentStarts {
		b.out.writeOffset(start)
	}
	b.out.writeOffset(end)
	b.out.endBlock()
}

// namesOf yields an entry's name, and those of some sidecars if it is a file.
func namesOf(e *Entry, sidecars []string) iter.Seq2[role, string] {
	return func(yield func(role, string) bool) {
		if !yield(ownName, e.Name) || e.Kind != File {
			return
		}
		for nth, extension := range sidecars {
			name, _ := e.Sidecar(nth, extension)
			if !yield(role(nth+1), name) {
				return
			}
		}
	}
}

func (b *Builder) startRound() {
	b.sorting.reset()
	b.lostEntries, b.lostSidecars = new(losers), new(losers)
}

// claimNames deals an entry's claims into parts, by their hashes.
func (b *Builder) claimNames(number uint32, e *Entry) {
	if number == Root {
		return
	}
	c := claim{row: e.Row, entry: number, role: ownName, priority: e.Priority, needsName: e.Kind != Placeholder}
	b.claimName(&c, e.Parent, e.Name)
	if e.Kind != File || len(b.spec.Sidecars) == 0 {
		return
	}
	c.priority = ofSidecar
	for nth, extension := range b.spec.Sidecars {
		name, _ := e.Sidecar(nth, extension)
		c.role = role(nth + 1)
		b.claimName(&c, e.Parent, name)
	}
	c.role, c.needsName = stemName, false
	b.claimName(&c, e.Parent, naming.Stem(e.Name)+stemSuffix)
}

func (b *Builder) claimName(c *claim, parent uint32, name string) {
	if len(name) > view.MaxName && c.role != stemName {
		b.lose(c)
		return
	}
	c.key = b.keyOf(parent, name)
	b.record = c.append(b.record[:0])
	b.sorting.add(partOf(c.hash), b.record)
}

func (b *Builder) lose(c *claim) {
	switch {
	case !c.needsName:
	case c.role == ownName:
		b.lostEntries.add(c)
	default:
		b.lostSidecars.add(c)
	}
}

// writeHashTables gives each name to its strongest claim, and writes a table of each
// part's winners.
func (b *Builder) writeHashTables() {
	var winners []claim
	var slots []uint32
	for part := range partCount {
		// A Go map is much slower. This table is at most half
		// full, and goes by the secret half of a key, so that no choice of names can slow it.
		size := 2 << bits.Len64(uint64(b.sorting.size(part)/claimSize))
		slots = slices.Grow(slots[:0], size)[:size]
		clear(slots)
		winners = b.findWinners(part, slots, winners[:0])
		b.HashTables[part] = b.writeHashTable(winners)
	}
}

// findWinners appends the strongest claim to each name of a part. slots is an empty table
// for linear probing, in which each is a position among the winners, plus 1.
func (b *Builder) findWinners(part int, slots []uint32, winners []claim) []claim {
	mask := uint64(len(slots) - 1)
	for record := range b.sorting.records(part, claimSize) {
		c := parseClaim(record)
		at := c.check & mask
		for slots[at] != 0 && winners[slots[at]-1].key != c.key {
			at = (at + 1) & mask
		}
		if slots[at] == 0 {
			winners = append(winners, c)
			slots[at] = uint32(len(winners))
			continue
		}
		if best := &winners[slots[at]-1]; c.beats(best) {
			c, *best = *best, c
		}
		b.lose(&c)
	}
	return winners
}

// writeHashTable is a counting sort by bucket, so that no choice of names can slow it.
func (b *Builder) writeHashTable(winners []claim) hashTable {
	table := hashTable{Offset: b.out.offset(), Buckets: int64(len(winners)/bucketLoad + 1)}
	starts := make([]uint32, table.Buckets+1)
	for i := range winners {
		starts[table.bucketOf(winners[i].hash)+1]++
	}
	b.record = b.record[:0]
	for i := range starts {
		if i > 0 {
			starts[i] += starts[i-1]
		}
		b.record = binary.LittleEndian.AppendUint32(b.record, starts[i])
	}
	b.out.write(b.record)
	items := slices.Grow(b.record[:0], len(winners)*itemSize)[:len(winners)*itemSize]
	for i := range winners {
		c := &winners[i]
		next := &starts[table.bucketOf(c.hash)]
		binary.LittleEndian.PutUint64(items[int(*next)*itemSize:], uint64(c.entry)|uint64(c.role)<<32|c.hash<<itemHashShift)
		*next++
	}
	b.out.write(items)
	b.record = items
	return table
}
