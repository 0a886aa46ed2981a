package foreign

import (
	"encoding/binary"
	"iter"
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
		if l.flags&(numbered|templated) == numbered && strings.Contains(name, "/") {
			first, rest, _ := strings.Cut(name, "/")
			if itsRow != e.row {
				rowDirectory, itsRow = b.add(top, e.impliedDirectory(madeUp), first), e.row
			}
			top, name = rowDirectory, rest
		}
		if e.kind == directory {
			d := b.directoryAt(top, name, &e)
			if _, isRepeated := b.described[d.entry]; !isRepeated {
				b.described[d.entry], b.needsRewrite = e, true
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
	return parent == root && len(b.reserved) > 0 && b.reserved[string(name)]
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

// siblings is consecutive entries of one directory.
type siblings struct {
	first, count uint32
	// at is twice the number of their directory within its part, plus 1 if they are
	// directories themselves; and later their position within a part of the children.
	at   uint32
	part int
}

const siblingsSize = 12

func (s siblings) addTo(to *spill) {
	var record [siblingsSize]byte
	binary.LittleEndian.PutUint64(record[:], uint64(s.first)|uint64(s.count)<<32)
	binary.LittleEndian.PutUint32(record[8:], s.at)
	to.add(s.part, record[:])
}

func siblingsIn(from *spill, part int) iter.Seq[siblings] {
	return func(yield func(siblings) bool) {
		for chunk := range from.chunks(part) {
			for ; len(chunk) > 0; chunk = chunk[siblingsSize:] {
				if !yield(siblings{binary.LittleEndian.Uint32(chunk), binary.LittleEndian.Uint32(chunk[4:]), binary.LittleEndian.Uint32(chunk[8:]), part}) {
					return
				}
			}
		}
	}
}

// add writes an entry under the name that it asks for, which is the first round of settling.
func (b *builder) add(parent place, e *savedEntry, name string) place {
	next := siblings{first: b.Entries, count: 1, at: parent.folder / partCount * 2, part: int(parent.folder % partCount)}
	if e.isDir() {
		e.folder = b.Folders
		b.Folders++
		next.at++
	}
	switch last := &b.siblings; {
	case b.Entries == root:
	case last.count > 0 && last.at == next.at && last.part == next.part:
		last.count++
	default:
		last.addTo(&b.families)
		*last = next
	}
	b.text = append(b.text[:0], name...)
	e.parent, e.text = parent.entry, b.text
	b.needsRewrite = b.needsRewrite || b.Entries != root && b.isReserved(e.parent, e.text)
	b.writeEntry(b.Entries, e, e.claim)
	b.Entries++
	return place{b.Entries - 1, e.folder}
}

// writeChildren is a counting sort by parent. It finds the positions one part of the
// directories at a time, and then fills one part of the positions at a time.
func (b *builder) writeChildren() {
	b.siblings.addTo(&b.families)
	b.sorting.clear()
	folders, window := make([]folder, b.Folders/partCount+1), b.Entries/partCount+1
	var next uint32
	b.FolderList = b.out.offset()
	for part := range partCount {
		clear(folders)
		for s := range siblingsIn(&b.families, part) {
			folders[s.at/2].children += s.count
			folders[s.at/2].subdirectories += s.at % 2 * s.count
		}
		for i := range folders {
			f := &folders[i]
			f.first, next, b.record = next, next+f.children, b.record[:0]
			for _, number := range [...]uint32{f.first, f.children, f.subdirectories} {
				b.record = binary.LittleEndian.AppendUint32(b.record, number)
			}
			b.out.write(b.record)
		}
		for s := range siblingsIn(&b.families, part) {
			for at := &folders[s.at/2].first; s.count > 0; {
				count := min(s.count, window-*at%window)
				siblings{s.first, count, *at % window, int(*at / window)}.addTo(&b.sorting)
				*at, s.first, s.count = *at+count, s.first+count, s.count-count
			}
		}
	}
	b.Children = b.out.offset()
	children := make([]byte, 4*int(window))
	for part := range partCount {
		clear(children)
		for s := range siblingsIn(&b.sorting, part) {
			for i := range s.count {
				binary.LittleEndian.PutUint32(children[4*(s.at+i):], s.first+i)
			}
		}
		b.out.write(children)
	}
}
