package names

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"slices"
	"strings"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/parquetfs/parquetfs/internal/naming"
)

// An index holds, in this order:
//
//	block 0           where the summary starts and ends
//	attachments       the caller's
//	attachmentStarts  where each starts, and where the last ends
//	hash tables       each has where its buckets start, then entry | role | some of the hash
//	entries           each as Entry.append writes it
//	entryStarts       where every eighth entry starts, and where the last ends
//	children          the entries of each directory, in order
//	summary           a gob
const (
	// Version must be part of every key. It changes with the format, and with any rule
	// for collisions.
	Version = 4

	entryStride   = 8
	bucketLoad    = 4
	itemSize      = 8
	itemHashShift = 40
)

// summary is all of an index that is loaded.
type summary struct {
	Key, Meta                               []byte
	Entries                                 uint32
	Attachments                             int
	AttachmentStarts, EntryStarts, Children int64
	HashTables                              [partCount]hashTable
}

type hashTable struct{ Offset, Buckets int64 }

func nameHash(parent uint32, name string) uint64 {
	return xxhash.Sum64String(name) + uint64(parent)*spread
}

// The top 8 bits of a hash choose the table, the next 32 the bucket, and the rest are
// kept in the item.
func partOf(hash uint64) int { return int(hash >> 56) }

func (t hashTable) bucketOf(hash uint64) int64 {
	return int64(uint64(uint32(hash>>24)) * uint64(t.Buckets) >> 32)
}

// Index is a settled tree. It trusts nothing that it reads to be in range, and is safe
// for concurrent use.
type Index struct {
	summary  summary
	sidecars []string
	// block returns the data of a block that has passed its check.
	block func(number int64) ([]byte, error)
	file  *indexFile // nil in memory
	// recent spares parsing an entry, and those above it, for each of the calls that
	// reading one file takes.
	recent [256]recentEntry
}

// recentEntry is overwritten in place, so that a listing allocates nothing but names.
type recentEntry struct {
	mu     sync.Mutex
	isSet  bool
	number uint32
	entry  Entry
}

func (r *recentEntry) get(number uint32, into *Entry) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	found := r.isSet && r.number == number
	if found {
		*into = r.entry
	}
	return found
}

func (r *recentEntry) set(number uint32, e *Entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.isSet, r.number, r.entry = true, number, *e
}

func parseIndex(s *Spec, block func(int64) ([]byte, error)) (*Index, error) {
	x := &Index{sidecars: s.Sidecars, block: block}
	data, err := x.between(0)
	if err != nil {
		return nil, err
	}
	err = gob.NewDecoder(bytes.NewReader(data)).Decode(&x.summary)
	if err != nil || !bytes.Equal(x.summary.Key, s.Key) || x.summary.Entries == 0 {
		return nil, ErrDamaged
	}
	return x, nil
}

// read allocates only what it has found to exist. The result must not be changed.
func (x *Index) read(offset, size int64) ([]byte, error) {
	if offset < 0 || size < 0 {
		return nil, ErrDamaged
	}
	var data []byte
	for size > 0 {
		block, err := x.block(offset / blockData)
		if err != nil {
			return nil, err
		}
		block = block[offset%blockData:]
		if size <= int64(len(block)) && data == nil {
			return block[:size], nil
		}
		block = block[:min(size, int64(len(block)))]
		data = append(data, block...)
		offset += int64(len(block))
		size -= int64(len(block))
	}
	return data, nil
}

// between reads from one stored offset to the next.
func (x *Index) between(at int64) ([]byte, error) {
	ends, err := x.read(at, 16)
	if err != nil {
		return nil, err
	}
	start, end := binary.LittleEndian.Uint64(ends), binary.LittleEndian.Uint64(ends[8:])
	return x.read(int64(start), int64(end-start))
}

// Len is the number of entries.
func (x *Index) Len() uint32 { return x.summary.Entries }

// Meta is that of the Result.
func (x *Index) Meta() []byte { return x.summary.Meta }

// Attachment returns what was given to Attach, which must not be changed.
func (x *Index) Attachment(nth int) ([]byte, error) {
	if nth < 0 || nth >= x.summary.Attachments {
		return nil, ErrDamaged
	}
	return x.between(x.summary.AttachmentStarts + 8*int64(nth))
}

// Entry returns the entry with a number.
func (x *Index) Entry(number uint32) (e Entry, err error) {
	if number >= x.Len() {
		return Entry{}, ErrDamaged
	}
	recent := &x.recent[number%uint32(len(x.recent))]
	if recent.get(number, &e) {
		return e, nil
	}
	if err := x.scan(number, number+1, &e, func(uint32) {}); err != nil {
		return Entry{}, err
	}
	recent.set(number, &e)
	return e, nil
}

// Each visits the entries in order. The Entry is used again for the next.
func (x *Index) Each(visit func(number uint32, e *Entry)) error {
	var e Entry
	for first := uint32(0); first < x.Len(); first += entryStride {
		err := x.scan(first, min(first+entryStride, x.Len()), &e, func(number uint32) { visit(number, &e) })
		if err != nil {
			return err
		}
	}
	return nil
}

// scan parses some entries of one stride, one after another.
func (x *Index) scan(first, end uint32, e *Entry, parsed func(number uint32)) error {
	data, err := x.between(x.summary.EntryStarts + 8*int64(first/entryStride))
	if err != nil {
		return err
	}
	for number := first - first%entryStride; number < end; number++ {
		record, rest, ok := cutRecord(data)
		if !ok {
			return ErrDamaged
		}
		data = rest
		if number < first {
			continue
		}
		if !e.parse(record, string(record)) || number != Root && e.Parent >= number {
			return ErrDamaged
		}
		parsed(number)
	}
	return nil
}

// Holder is what has a name: an entry, or one of its sidecars.
type Holder struct {
	Entry   uint32
	Sidecar int // -1 for the entry itself
}

// Find returns what has a name in a directory, listed or not.
func (x *Index) Find(parent uint32, name string) (Holder, bool, error) {
	number, r, found, err := x.find(parent, name)
	return Holder{number, int(r) - 1}, found && r != stemName, err
}

// FindStem returns the first file in a directory that has a stem. It finds none in an
// index without sidecars.
func (x *Index) FindStem(parent uint32, stem string) (uint32, bool, error) {
	number, _, found, err := x.find(parent, stem+stemSuffix)
	return number, found, err
}

func (x *Index) find(parent uint32, name string) (number uint32, r role, found bool, err error) {
	hash := nameHash(parent, name)
	table := x.summary.HashTables[partOf(hash)]
	ends, err := x.read(table.Offset+4*table.bucketOf(hash), 8)
	if err != nil {
		return 0, 0, false, err
	}
	start, end := int64(binary.LittleEndian.Uint32(ends)), int64(binary.LittleEndian.Uint32(ends[4:]))
	items, err := x.read(table.Offset+4*(table.Buckets+1)+start*itemSize, (end-start)*itemSize)
	if err != nil {
		return 0, 0, false, err
	}
	for ; len(items) > 0; items = items[itemSize:] {
		item := binary.LittleEndian.Uint64(items)
		if (item^hash<<itemHashShift)>>itemHashShift != 0 {
			continue
		}
		number, r := uint32(item), role(item>>32)
		e, err := x.Entry(number)
		if err != nil {
			return 0, 0, false, err
		}
		if e.Parent == parent && x.hasName(&e, r, name) {
			return number, r, true, nil
		}
	}
	return 0, 0, false, nil
}

func (x *Index) hasName(e *Entry, r role, name string) bool {
	switch {
	case r == ownName:
		return e.Name == name
	case r == stemName:
		return naming.Stem(e.Name)+stemSuffix == name
	case int(r) > len(x.sidecars):
		return false
	}
	own, _ := e.Sidecar(int(r)-1, x.sidecars[r-1])
	return own == name
}

// Children gives the number of each listed entry of a directory from some position on,
// until yield returns false.
func (x *Index) Children(dir *Entry, from uint64, yield func(position uint64, child uint32) bool) error {
	const batch = 256
	for from < uint64(dir.Children) {
		count := min(batch, uint64(dir.Children)-from)
		data, err := x.read(x.summary.Children+4*(int64(dir.firstChild)+int64(from)), 4*int64(count))
		if err != nil {
			return err
		}
		for ; len(data) > 0; data = data[4:] {
			if !yield(from, binary.LittleEndian.Uint32(data)) {
				return nil
			}
			from++
		}
	}
	return nil
}

// Path is "." for the root.
func (x *Index) Path(number uint32) (string, error) {
	if number == Root {
		return ".", nil
	}
	var parts []string
	for number != Root {
		e, err := x.Entry(number)
		if err != nil {
			return "", err
		}
		parts, number = append(parts, e.Name), e.Parent
	}
	slices.Reverse(parts)
	return strings.Join(parts, "/"), nil
}
