package foreign

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"math"
	"slices"
	"strings"
	"syscall"

	"github.com/cespare/xxhash/v2"

	"github.com/parquetfs/parquetfs/internal/view"
)

// A name index is a table's settled hierarchy, searched where it lies:
//
//	block 0      where the summary is
//	entries      each as savedEntry.append writes it
//	entryStarts  where every eighth entry starts, and where the last ends
//	buckets      partCount hash tables of entry | the low half of its hash
//	slots        of each group, as in its own index
//	slotStarts   where each group's slots start, and where the last end
//	folders      for each directory: first child | children | subdirectories
//	children     the entries of each directory, in order
//	summary      JSON
//
// The same key always gives the same bytes, so a damaged index can be replaced
// while it is in use.
const (
	// namesVersion also changes with any rule for names, order or notices.
	namesVersion = 2
	entryStride  = 8
	folderSize   = 12
	bucketSize   = 8
	maxChecksum  = math.MaxUint8
	maxSavedSize = 5 + 5*binary.MaxVarintLen64 + view.MaxName + maxChecksum

	spread = 0x9E3779B97F4A7C15
)

// summary is all of a name index that is loaded.
type summary struct {
	Key                                        []byte
	Entries, Folders, Groups                   uint32
	SlotStarts, FolderList, Children, EntryMap int64
	Buckets                                    [partCount]extent
	Shards                                     []shardSummary
	HasTreeColumns                             bool
	// References holds the first entries that are external.
	References []uint32
	Notices    []savedNotice
}

// shardSummary places a shard's groups and rows among those of its table.
type shardSummary struct {
	GroupsBefore            uint32
	FirstRow, Rows, Deleted int64
}

// savedNotice has tableMark for the table's name, which depends on how it was reached.
type savedNotice struct {
	Topic   string
	Message []byte
}

const tableMark = "\x00table\x00"

// savedEntry is an entry with what the hierarchy would hold for it.
type savedEntry struct {
	entry
	row            int64  // in the table
	folder         uint32 // a directory's number among the directories
	text, checksum []byte
}

func (e *savedEntry) append(data []byte) []byte {
	data = append(data, byte(e.kind), byte(e.claim), byte(e.flags), byte(len(e.text)), byte(len(e.checksum)))
	data = binary.AppendUvarint(data, uint64(e.parent))
	data = binary.AppendUvarint(data, uint64(e.group))
	data = binary.AppendUvarint(data, uint64(e.slot))
	data = binary.AppendUvarint(data, uint64(e.row))
	data = binary.AppendUvarint(data, uint64(e.folder))
	return append(append(data, e.text...), e.checksum...)
}

// parse reads the first entry of some data, which it then points into.
func (e *savedEntry) parse(data []byte) (rest []byte, ok bool) {
	const fixed = 5
	if len(data) < fixed {
		return nil, false
	}
	var numbers [5]uint64
	rest = data[fixed:]
	for i := range numbers {
		var width int
		if numbers[i], width = binary.Uvarint(rest); width <= 0 {
			return nil, false
		}
		rest = rest[width:]
	}
	text, end := int(data[3]), int(data[3])+int(data[4])
	if len(rest) < end {
		return nil, false
	}
	e.kind, e.claim, e.flags = kind(data[0]), claim(data[1]), flags(data[2])
	e.parent, e.group, e.slot, e.row, e.folder = uint32(numbers[0]), uint32(numbers[1]), uint32(numbers[2]), int64(numbers[3]), uint32(numbers[4])
	e.text, e.checksum = rest[:text], rest[text:end]
	return rest[end:], true
}

func nameHash(parent uint32, name []byte) uint64 { return xxhash.Sum64(name) + uint64(parent)*spread }

func partOf(hash uint64) int { return int(hash >> 56) }

func firstBucket(hash uint64, buckets int64) int64 {
	return int64(uint64(uint32(hash>>24)) * uint64(buckets) >> 32)
}

// folderPlace keeps together the directories that are in one part.
func folderPlace(folder, folders uint32) int64 {
	return int64(folder%partCount)*int64(folders/partCount+1) + int64(folder/partCount)
}

// nameIndex reads one. It trusts nothing in it to be in range.
type nameIndex struct {
	summary
	// block returns the data of a block that has passed its check.
	block func(number int64) ([]byte, error)
}

func parseNameIndex(block func(int64) ([]byte, error), key []byte, shards int) (*nameIndex, error) {
	x := &nameIndex{block: block}
	data, err := x.between(0, math.MaxInt32)
	if err != nil {
		return nil, err
	}
	isOrdered := func(a, b shardSummary) int { return int(a.GroupsBefore) - int(b.GroupsBefore) }
	if json.Unmarshal(data, &x.summary) != nil || !bytes.Equal(x.Key, key) || x.Entries == 0 ||
		len(x.Shards) != shards || x.Shards[0].GroupsBefore != 0 || !slices.IsSortedFunc(x.Shards, isOrdered) {
		return nil, errBadIndex
	}
	return x, nil
}

// read allocates only what it has found to exist. The result must not be changed.
func (x *nameIndex) read(offset, size int64) (data []byte, _ error) {
	if offset < 0 || size < 0 {
		return nil, errBadIndex
	}
	for number, skip := offset/blockData, offset%blockData; size > 0; number, skip = number+1, 0 {
		block, err := x.block(number)
		if err != nil {
			return nil, err
		}
		block = block[skip:min(blockData, skip+size)]
		if size -= int64(len(block)); size == 0 && data == nil {
			return block, nil
		}
		data = append(data, block...)
	}
	return data, nil
}

// between reads from one stored offset to the next.
func (x *nameIndex) between(at, limit int64) ([]byte, error) {
	ends, err := x.read(at, 16)
	if err != nil {
		return nil, err
	}
	start, end := binary.LittleEndian.Uint64(ends), binary.LittleEndian.Uint64(ends[8:])
	if end-start > uint64(limit) {
		return nil, errBadIndex
	}
	return x.read(int64(start), int64(end-start))
}

func (x *nameIndex) slots(group uint32) ([]byte, error) {
	return x.between(x.SlotStarts+8*int64(group-1), 4*maxIndexedEntries)
}

func (x *nameIndex) entry(i uint32) (e savedEntry, _ error) {
	data, err := x.between(x.EntryMap+8*int64(i/entryStride), entryStride*maxSavedSize)
	if err != nil {
		return e, err
	}
	ok := i < x.Entries
	for n := uint32(0); ok && n <= i%entryStride; n++ {
		data, ok = e.parse(data)
	}
	hasRow := e.kind != implied && e.kind != metadataFile
	if !ok || e.kind > metadataFile || i != root && e.parent >= i || e.group > x.Groups || hasRow && e.group == 0 {
		return e, errBadIndex
	}
	return e, nil
}

func (x *nameIndex) entryOf(id view.ID) (savedEntry, error) {
	if id < view.Root || id > view.ID(x.Entries) {
		return savedEntry{}, syscall.ENOENT
	}
	return x.entry(indexOf(id))
}

// find returns root if no entry has the name.
func (x *nameIndex) find(parent uint32, name []byte) (uint32, error) {
	hash := nameHash(parent, name)
	table := x.Buckets[partOf(hash)]
	buckets := table.Size / bucketSize
	for tried, at := int64(0), firstBucket(hash, buckets); tried < buckets; tried, at = tried+1, (at+1)%buckets {
		bucket, err := x.read(table.Offset+at*bucketSize, bucketSize)
		if err != nil {
			return root, err
		}
		i := binary.LittleEndian.Uint32(bucket)
		if i == root {
			return root, nil
		}
		if binary.LittleEndian.Uint32(bucket[4:]) == uint32(hash) {
			if e, err := x.entry(i); err != nil || e.parent == parent && bytes.Equal(e.text, name) {
				return i, err
			}
		}
	}
	return root, errBadIndex // each table has a free bucket
}

// folder is a directory's part of the list of children.
type folder struct{ first, children, subdirectories uint32 }

func (x *nameIndex) folder(e *savedEntry) (folder, error) {
	data, err := x.read(x.FolderList+folderSize*folderPlace(e.folder, x.Folders), folderSize)
	if err != nil {
		return folder{}, err
	}
	return folder{binary.LittleEndian.Uint32(data), binary.LittleEndian.Uint32(data[4:]), binary.LittleEndian.Uint32(data[8:])}, nil
}

func (x *nameIndex) child(f folder, nth uint32) (uint32, error) {
	data, err := x.read(x.Children+4*(int64(f.first)+int64(nth)), 4)
	if err != nil {
		return 0, err
	}
	return binary.LittleEndian.Uint32(data), nil
}

// path is "." for the root.
func (x *nameIndex) path(i uint32) (string, error) {
	if i == root {
		return ".", nil
	}
	var parts []string
	for i != root {
		e, err := x.entry(i)
		if err != nil {
			return "", err
		}
		parts, i = append(parts, string(e.text)), e.parent
	}
	slices.Reverse(parts)
	return strings.Join(parts, "/"), nil
}
