package names

import (
	"cmp"
	"encoding/binary"
	"errors"
	"hash/maphash"
	"iter"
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
		b.add(Root, name, Entry{Kind: Placeholder, Priority: ofAnotherTable, Flags: Unlisted})
	}
	for _, path := range reserved {
		b.Add(Root, path, Entry{Kind: Placeholder, Priority: ofReserved, Flags: Unlisted})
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
	for r, name := range namesOf(e, b.spec.Sidecars) {
		c := claim{b.keyOf(e.Parent, name), e.Row, number, r, e.Priority, e.Kind != Placeholder}
		if r != ownName {
			c.priority = ofSidecar
		}
		if len(name) > view.MaxName {
			b.lose(&c)
		} else {
			b.deal(&c)
		}
	}
	if e.Kind == File && len(b.spec.Sidecars) > 0 {
		b.deal(&claim{b.keyOf(e.Parent, naming.Stem(e.Name)+stemSuffix), e.Row, number, stemName, ofSidecar, false})
	}
}

func (b *Builder) deal(c *claim) {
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
	positions := map[key]int32{}
	for part := range partCount {
		winners = winners[:0]
		clear(positions)
		for record := range b.sorting.records(part, claimSize) {
			c := parseClaim(record)
			at, isContested := positions[c.key]
			if !isContested {
				positions[c.key] = int32(len(winners))
				winners = append(winners, c)
				continue
			}
			if c.beats(&winners[at]) {
				c, winners[at] = winners[at], c
			}
			b.lose(&c)
		}
		b.HashTables[part] = b.writeHashTable(winners)
	}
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
