package foreign

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/filevalue"
)

// The builder adds the entries that table.addLabels would, in the same order.

func (b *builder) addLabels(labelled labels, checksums [][]byte) error {
	g, nth := labelled.group, 0
	own, rowDirectory, itsRow := b.titles[g.title], place{}, int64(-1)
	for l, name := range labelled.all() {
		e := savedEntry{entry: entry{group: g.id, slot: l.slot, kind: l.kind, claim: l.claim, flags: l.flags}, row: g.file.firstRow + g.rowOf(int(l.slot))}
		if checksums != nil {
			e.checksum = checksums[nth]
		}
		nth++
		top, before := own, b.Entries
		if first, rest, nested := strings.Cut(name, "/"); nested && l.flags&(numbered|templated) == numbered {
			if itsRow != e.row {
				rowDirectory, itsRow = b.add(top, e.impliedDirectory(madeUp), first), e.row
			}
			top, name = rowDirectory, rest
		}
		if e.kind == directory {
			d := b.directoryAt(top, name, &e)
			if _, isRepeated := b.described[d.entry]; !isRepeated {
				b.described[d.entry] = e
			}
		} else {
			end := strings.LastIndexByte(name, '/')
			at := b.add(b.directoryAt(top, name[:max(end, 0)], &e), &e, name[end+1:])
			if e.kind == regular && len(b.References) < referencesToTry && g.slots[l.slot].placement() == filevalue.External {
				b.References = append(b.References, at.entry)
			}
		}
		if added := b.Entries - before; added > 1 {
			if err := b.allowance.spendEntries(int64(added - 1)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *savedEntry) impliedDirectory(c claim) *savedEntry {
	return &savedEntry{entry: entry{group: e.group, slot: e.slot, claim: c}, row: e.row}
}

func (b *builder) isReserved(parent uint32, name []byte) bool {
	return parent == root && b.reserved[string(name)]
}

func (b *builder) directoryAt(at place, path string, cause *savedEntry) place {
	if path == "" || path == "." {
		return at
	}
	for name := range strings.SplitSeq(path, "/") {
		next, found := b.directories[contest{at.entry, name}]
		if !found {
			added := cause.impliedDirectory(settled)
			if b.isReserved(at.entry, []byte(name)) {
				added.claim = stored
			}
			next = b.add(at, added, name)
			b.directories[contest{at.entry, strings.Clone(name)}] = next
		}
		at = next
	}
	return at
}

// A member of a family is its entry, and twice the place of its directory in their
// part, plus 1 if it is a directory itself.
const pairSize = 8

func addPair(to *spill, part, first, second uint32) {
	var record [pairSize]byte
	binary.LittleEndian.PutUint64(record[:], uint64(first)|uint64(second)<<32)
	to.add(int(part), record[:])
}

func eachPair(from *spill, part int, visit func(first, second uint32)) {
	for chunk := range from.chunks(part) {
		for ; len(chunk) > 0; chunk = chunk[pairSize:] {
			visit(binary.LittleEndian.Uint32(chunk), binary.LittleEndian.Uint32(chunk[4:]))
		}
	}
}

func (b *builder) add(parent place, e *savedEntry, name string) place {
	member := parent.folder / partCount * 2
	if e.isDir() {
		e.folder, member = b.Folders, member+1
		b.Folders++
	}
	if b.Entries != root {
		addPair(&b.families, parent.folder%partCount, b.Entries, member)
	}
	b.text = append(b.text[:0], name...)
	e.parent, e.text = parent.entry, b.text
	b.record = e.append(b.record[:0])
	b.asked.add(0, b.record)
	b.Entries++
	return place{b.Entries - 1, e.folder}
}

// writeChildren is a counting sort by parent. It finds the positions one part of the
// directories at a time, and then fills one part of the positions at a time.
func (b *builder) writeChildren() {
	folders, window := make([]folder, b.Folders/partCount+1), b.Entries/partCount+1
	var next uint32
	b.FolderList = b.out.offset()
	for part := range partCount {
		clear(folders)
		eachPair(&b.families, part, func(_, member uint32) {
			folders[member/2].children++
			folders[member/2].subdirectories += member % 2
		})
		for i := range folders {
			f := &folders[i]
			f.first, next, b.record = next, next+f.children, b.record[:0]
			for _, number := range [...]uint32{f.first, f.children, f.subdirectories} {
				b.record = binary.LittleEndian.AppendUint32(b.record, number)
			}
			b.out.write(b.record)
		}
		eachPair(&b.families, part, func(child, member uint32) {
			at := &folders[member/2].first
			addPair(&b.sorting, *at/window, child, *at%window)
			*at++
		})
	}
	b.Children = b.out.offset()
	children := slices.Repeat([]byte{0}, 4*int(window))
	for part := range partCount {
		clear(children)
		eachPair(&b.sorting, part, func(child, at uint32) { binary.LittleEndian.PutUint32(children[4*at:], child) })
		b.out.write(children)
	}
}
