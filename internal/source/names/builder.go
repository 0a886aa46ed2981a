package names

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/maphash"
	"iter"
	"slices"
	"strings"
)

// errNoRoom marks a failure of the disk, after which an index is built in memory.
var errNoRoom = errors.New("the name index could not be written")

// Builder writes an index. Of the entries it holds only the directories in memory.
//
// Its caller adds the entries, and then calls Settle.
type Builder struct {
	summary
	spec *Spec
	out  blockWriter
	// entries holds the records, spare their next version, and sorting the claims
	// and then the children.
	entries, spare, sorting spill
	record                  []byte
	attachmentStarts        []int64
	secret                  maphash.Seed
	// These are of the round whose claims are being made.
	lostEntries, lostSidecars *losers

	directories []directory // in the order of their entries
	// lastDirectory is the index of the one that was last wanted, and probably is again.
	lastDirectory int
	// byName holds the directories that a later path may lead through.
	byName map[place]uint32
	// described holds the row of each directory that has one.
	described        map[uint32]Entry
	repeatsDirectory bool
}

// place is a name in a directory.
type place struct {
	parent uint32
	name   string
}

type directory struct{ entry, children, subdirectories, nextChild uint32 }

// write runs fill, and writes what it added. Scratch files go in a folder, if there is one.
func (s *Spec) write(to storage, folder string, fill Fill) (Result, error) {
	b := &Builder{
		summary: summary{Key: s.Key}, spec: s, out: blockWriter{to: to, seed: s.seed(), next: 1},
		secret: maphash.MakeSeed(), byName: map[place]uint32{}, described: map[uint32]Entry{},
	}
	for _, scratch := range []*spill{&b.entries, &b.spare, &b.sorting} {
		file, err := newScratch(folder)
		if err != nil {
			return Result{}, fmt.Errorf("%w: %w", errNoRoom, err)
		}
		defer file.Close()
		scratch.file = file
		scratch.parts = make([]spilledPart, 1)
	}
	b.sorting.parts = make([]spilledPart, partCount)
	b.startRound()
	b.add(Root, "", &Entry{})
	result, err := fill(b)
	if err != nil {
		return Result{}, err
	}
	b.Meta = result.Meta
	b.writeChildren()
	b.writeSummary()
	return result, b.Err()
}

// Err says whether the index can still be written.
func (b *Builder) Err() error {
	if err := cmp.Or(b.out.err, b.entries.err, b.spare.err, b.sorting.err); err != nil {
		return fmt.Errorf("%w: %w", errNoRoom, err)
	}
	return nil
}

// InMemory reports whether the index takes memory, and not disk.
func (b *Builder) InMemory() bool {
	_, isMemory := b.out.to.(*memory)
	return isMemory
}

// Len is the number of entries so far.
func (b *Builder) Len() uint32 { return b.Entries }

// Grow says about how many entries will be added, which spares copying buffers.
func (b *Builder) Grow(entries int64) { b.sorting.reserve(entries * claimSize) }

// Attach stores some bytes of the caller's, which are numbered from 0.
func (b *Builder) Attach(data []byte) {
	b.attachmentStarts = append(b.attachmentStarts, b.out.offset())
	b.out.write(data)
}

// Add asks for a path below a directory, adds the directories that it implies, and
// returns the entry's number. Of several rows for one directory, the first counts.
// It fills in the entry's Name, Parent and FirstRow, and does not hold on to it.
func (b *Builder) Add(top uint32, path string, e *Entry) uint32 {
	if e.Kind == Directory {
		dir := b.directoryAt(top, path, e)
		if _, isRepeated := b.described[dir]; isRepeated {
			b.repeatsDirectory = true
		} else {
			b.described[dir] = *e
		}
		return dir
	}
	end := strings.LastIndexByte(path, '/')
	parent := b.directoryAt(top, path[:max(end, 0)], e)
	return b.add(parent, path[end+1:], e)
}

// RepeatsDirectory reports whether several rows were added for one directory.
func (b *Builder) RepeatsDirectory() bool { return b.repeatsDirectory }

// AddDirectory adds a directory at the top that no row needs yet.
func (b *Builder) AddDirectory(name string) uint32 { return b.directoryAt(Root, name, &Entry{}) }

// AddRenamedDirectory adds the directory at the top that wants one name, under the other
// that an earlier index gave it. Both lead to it in the paths that are added later.
func (b *Builder) AddRenamedDirectory(wanted, given string) {
	dir := b.add(Root, given, &Entry{Priority: ofDirectory, Flags: Displaced})
	b.byName[place{Root, wanted}] = dir
	b.byName[place{Root, given}] = dir
}

// TopDirectory returns the directory at the top that wants a name. It is for use before Settle.
func (b *Builder) TopDirectory(name string) (number uint32, found bool) {
	number, found = b.byName[place{Root, name}]
	return number, found
}

// AddRowDirectory adds a directory whose name is made up for one row. No other path
// leads through it, and it must compete for its name as a file does.
func (b *Builder) AddRowDirectory(parent uint32, name string, row int64) uint32 {
	return b.add(parent, name, &Entry{Row: row, Priority: MadeUp, Flags: Numbered})
}

// directoryAt returns the directory at a path below another, adding what is missing.
func (b *Builder) directoryAt(at uint32, path string, cause *Entry) uint32 {
	if path == "" || path == "." {
		return at
	}
	for name := range strings.SplitSeq(path, "/") {
		next, found := b.byName[place{at, name}]
		if !found {
			next = b.add(at, name, &Entry{Row: cause.Row, Priority: ofDirectory, Flags: cause.Flags & Unlisted})
			b.byName[place{at, strings.Clone(name)}] = next
		}
		at = next
	}
	return at
}

func (b *Builder) add(parent uint32, name string, e *Entry) uint32 {
	number := b.Entries
	b.Entries++
	e.Parent, e.Name, e.FirstRow = parent, name, e.Row
	if e.IsDir() {
		b.directories = append(b.directories, directory{entry: number})
	}
	if isChild(number, e) {
		d := b.directory(parent)
		d.children++
		if e.IsDir() {
			d.subdirectories++
		}
	}
	b.record = e.append(b.record[:0])
	b.entries.add(0, b.record)
	b.claimNames(number, e)
	return number
}

func isChild(number uint32, e *Entry) bool { return number != Root && e.Flags&Unlisted == 0 }

func (b *Builder) directory(entry uint32) *directory {
	if b.directories[b.lastDirectory].entry != entry {
		b.lastDirectory, _ = slices.BinarySearchFunc(b.directories, entry, func(d directory, entry uint32) int { return cmp.Compare(d.entry, entry) })
	}
	return &b.directories[b.lastDirectory]
}

// spilledEntry is an entry that has been read back from scratch space.
type spilledEntry struct {
	Entry
	record []byte // with its length
}

// all yields the entries in order, each with its number. The value is used again for
// the next.
func (b *Builder) all() iter.Seq2[uint32, *spilledEntry] {
	return func(yield func(uint32, *spilledEntry) bool) {
		var number uint32
		var e spilledEntry
		for chunk := range b.entries.chunks(0) {
			text := string(chunk)
			for ; len(chunk) > 0; number++ {
				record, rest, ok := cutRecord(chunk)
				end := len(text) - len(rest)
				if !ok || !e.parse(record, text[end-len(record):end]) {
					b.entries.err = ErrDamaged
					return
				}
				e.record = chunk[:len(chunk)-len(rest)]
				b.describe(number, &e.Entry)
				if !yield(number, &e) {
					return
				}
				chunk = rest
			}
		}
	}
}

// describe gives a directory its own row, which may have come after its record.
func (b *Builder) describe(number uint32, e *Entry) {
	if e.Kind != Implied {
		return
	}
	if own, found := b.described[number]; found {
		e.Kind, e.Row, e.Column, e.Nth, e.Flags = Directory, own.Row, own.Column, own.Nth, own.Flags|e.Flags&Displaced
	}
}

const childSize = 8 // a position among the children, and an entry

// childWindow is how many children are put in order at once.
func (b *Builder) childWindow() uint32 { return b.Entries/partCount + 1 }

// writeEntries also works out each entry's position in the list of children.
func (b *Builder) writeEntries(visit func(uint32, *Entry)) {
	window := b.childWindow()
	b.sorting.reset()
	b.spare.reset()
	noteStart := func() { b.spare.add(0, binary.LittleEndian.AppendUint64(b.record[:0], uint64(b.out.offset()))) }
	var children uint32
	for number, e := range b.all() {
		if e.IsDir() {
			d := b.directory(number)
			e.firstChild, e.Children, e.Subdirectories = children, d.children, d.subdirectories
			d.nextChild = children
			children += d.children
			e.record = e.append(nil)
		}
		if isChild(number, &e.Entry) {
			d := b.directory(e.Parent)
			b.record = binary.LittleEndian.AppendUint32(b.record[:0], d.nextChild%window)
			b.record = binary.LittleEndian.AppendUint32(b.record, number)
			b.sorting.add(int(d.nextChild/window), b.record)
			d.nextChild++
		}
		visit(number, &e.Entry)
		if number%entryStride == 0 {
			noteStart()
		}
		b.out.write(e.record)
	}
	noteStart()
	b.EntryStarts = b.out.offset()
	for chunk := range b.spare.chunks(0) {
		b.out.write(chunk)
	}
}

func (b *Builder) writeChildren() {
	b.Children = b.out.offset()
	window := make([]byte, 4*int(b.childWindow()))
	for part := range b.sorting.parts {
		clear(window)
		for child := range b.sorting.records(part, childSize) {
			copy(window[4*int(binary.LittleEndian.Uint32(child)):], child[4:])
		}
		b.out.write(window)
	}
}

func (b *Builder) writeSummary() {
	var text bytes.Buffer
	_ = gob.NewEncoder(&text).Encode(&b.summary) // plain data cannot fail
	start := b.out.offset()
	b.out.write(text.Bytes())
	b.out.endBlock()
	b.out.rewind(0)
	b.out.writeOffset(start)
	b.out.writeOffset(start + int64(text.Len()))
	b.out.endBlock()
}
