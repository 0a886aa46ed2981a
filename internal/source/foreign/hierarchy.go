package foreign

import (
	"hash/maphash"
	"math/bits"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/naming"
)

// root is the index of the top directory. An entry's ID is its index plus 1.
const root = 0

type kind uint8

const (
	implied   kind = iota // a directory that no row stands for
	directory             // one that has a row
	regular
	symlink
	metadataFile
)

// claim is the strength of an entry's right to the name that it asks for.
type claim uint8

const (
	settled claim = iota // it has the name already, as most directories do
	stored
	madeUp
)

type flags uint8

const (
	altered    flags = 1 << iota // the stored name was not safe
	displaced                    // another entry got the name
	numbered                     // the path has the row's number in it
	templated                    // the path is from --name
	overridden                   // the path is from an override
	hidden                       // it holds its name, but --where leaves it out
)

// entry is a file, a link or a directory. It holds no pointer, so that millions
// of them cost the garbage collector nothing.
type entry struct {
	ino    uint64
	parent uint32
	name   uint32 // where it starts in the arena
	// group and slot are the entry's row or, for an implied directory, the first
	// below it. group is 0 if there is none.
	group, slot uint32
	length      uint8 // of the name
	kind        kind
	claim       claim
	flags       flags
}

func (e *entry) isDir() bool { return e.kind <= directory }

// hierarchy is the names of a table. Directories get their names as they are
// added, and everything else waits for settle.
type hierarchy struct {
	entries []entry
	arena   *strings.Builder

	// buckets is a hash table of the entries that have their name, by parent and
	// name, with linear probing. 0 is free, since the root is not in it.
	buckets []uint32
	filled  int
	seed    maphash.Seed
	// reserved holds the names in the root that belong to other tables, each with
	// the directory that wanted it, if any.
	reserved map[string]uint32

	// The children of entry i are children[first[i]:first[i+1]], in row order.
	first, children []uint32
	subdirectories  map[uint32]uint32
}

func newHierarchy(expected int64, taken []string) hierarchy {
	h := hierarchy{
		entries: make([]entry, 1, expected+expected/16+16), arena: &strings.Builder{},
		buckets: make([]uint32, 64), seed: maphash.MakeSeed(), reserved: map[string]uint32{}, subdirectories: map[uint32]uint32{},
	}
	for _, name := range taken {
		h.reserved[name] = root
	}
	return h
}

func (h *hierarchy) nameOf(e *entry) string {
	return h.arena.String()[e.name:][:e.length]
}

func (h *hierarchy) setName(e *entry, name string) {
	e.name, e.length = uint32(h.arena.Len()), uint8(len(name))
	h.arena.WriteString(name)
}

// path is "." for the root.
func (h *hierarchy) path(i uint32) string {
	if i == root {
		return "."
	}
	var parts []string
	for ; i != root; i = h.entries[i].parent {
		parts = append(parts, h.nameOf(&h.entries[i]))
	}
	slices.Reverse(parts)
	return strings.Join(parts, "/")
}

func (h *hierarchy) add(e entry, name string) uint32 {
	h.setName(&e, name)
	h.entries = append(h.entries, e)
	return uint32(len(h.entries) - 1)
}

func (h *hierarchy) firstProbe(parent uint32, name string, buckets int) int {
	at, _ := bits.Mul64(maphash.String(h.seed, name)+uint64(parent)*spread, uint64(buckets))
	return int(at)
}

// bucket returns the one that holds a name, or else the free one where it goes.
func (h *hierarchy) bucket(parent uint32, name string) *uint32 {
	for at := h.firstProbe(parent, name, len(h.buckets)); ; at++ {
		if at == len(h.buckets) {
			at = 0
		}
		b := &h.buckets[at]
		if e := &h.entries[*b]; *b == 0 || e.parent == parent && h.nameOf(e) == name {
			return b
		}
	}
}

func (h *hierarchy) resize(entries int) {
	old := h.buckets
	h.buckets = make([]uint32, 2*entries)
	for _, i := range old {
		if e := &h.entries[i]; i != 0 {
			*h.bucket(e.parent, h.nameOf(e)) = i
		}
	}
}

// take gives a name in its directory to an entry, if it is free.
func (h *hierarchy) take(i uint32, name string) bool {
	parent := h.entries[i].parent
	if _, isReserved := h.reserved[name]; isReserved && parent == root {
		return false
	}
	b := h.bucket(parent, name)
	if *b != 0 {
		return false
	}
	*b = i
	h.filled++
	return true
}

// directoryAt returns the directory at a path below another, adding what is
// missing. cause is the entry that needs it.
func (h *hierarchy) directoryAt(at uint32, path string, cause entry) uint32 {
	if path == "" || path == "." {
		return at
	}
	for name := range strings.SplitSeq(path, "/") {
		added := entry{parent: at, group: cause.group, slot: cause.slot}
		if wanted, isReserved := h.reserved[name]; isReserved && at == root {
			if at = wanted; at == root {
				added.claim = stored
				at = h.add(added, name)
				h.reserved[name] = at
			}
		} else if at = *h.bucket(at, name); at == 0 {
			if 2*h.filled >= len(h.buckets) {
				h.resize(2 * h.filled)
			}
			at = h.add(added, name)
			h.take(at, name)
		}
	}
	return at
}

// contest is a name in a directory.
type contest struct {
	parent uint32
	name   string
}

// settle gives each name to the strongest claim, and among equals to the first.
// Only then do the losers get other names, so that none displaces anything.
func (h *hierarchy) settle(rowOf func(*entry) int64) {
	h.resize(len(h.entries))
	for _, turn := range [...]claim{stored, madeUp} {
		for i := range h.entries {
			if e := &h.entries[i]; e.claim == turn && !h.take(uint32(i), h.nameOf(e)) {
				e.flags |= displaced
			}
		}
	}
	// attempts keeps a list of n equal names from costing n² tries.
	attempts, row := map[contest]int{}, int64(0)
	for i := range h.entries {
		e := &h.entries[i]
		if e.flags&displaced == 0 {
			continue
		}
		if next := rowOf(e); next != row {
			attempts, row = map[contest]int{}, next
		}
		for lost, named := (contest{e.parent, h.nameOf(e)}), false; !named; attempts[lost]++ {
			name := naming.WithRow(lost.name, row, attempts[lost])
			if named = h.take(uint32(i), name); named {
				h.setName(e, name)
			}
		}
	}
}

// listChildren is a counting sort by parent.
func (h *hierarchy) listChildren() {
	h.first, h.children = make([]uint32, len(h.entries)+1), make([]uint32, len(h.entries)-1)
	for i := range h.entries[1:] {
		e := &h.entries[i+1]
		if e.flags&hidden != 0 {
			continue
		}
		if h.first[e.parent]++; e.isDir() {
			h.subdirectories[e.parent]++
		}
	}
	for i := range h.entries {
		h.first[i+1] += h.first[i]
	}
	for i := len(h.entries) - 1; i > root; i-- {
		if h.entries[i].flags&hidden != 0 {
			continue
		}
		end := &h.first[h.entries[i].parent]
		*end--
		h.children[*end] = uint32(i)
	}
}

func (h *hierarchy) childrenOf(i uint32) []uint32 { return h.children[h.first[i]:h.first[i+1]] }
