package foreign

import (
	"iter"
	"path"
	"strings"
)

// labels holds the paths that a group's entries ask for, end to end.
type labels struct {
	group *group
	paths string
	list  []label
}

type label struct {
	slot, length uint32
	kind         kind
	claim        claim
	flags        flags
}

// all yields each label with its path.
func (s labels) all() iter.Seq2[label, string] {
	return func(yield func(label, string) bool) {
		paths := s.paths
		for _, l := range s.list {
			if !yield(l, paths[:l.length]) {
				return
			}
			paths = paths[l.length:]
		}
	}
}

func (s labels) rowOf(i int) uint32 { return s.group.slots[s.list[i].slot].row }

// take removes the first labels, and returns them.
func (s *labels) take(count int) labels {
	first := labels{s.group, s.paths, s.list[:count]}
	for _, l := range first.list {
		s.paths = s.paths[l.length:]
	}
	s.list = s.list[count:]
	return first
}

// addLabels makes an entry of each label, and the directories that it implies.
func (t *table) addLabels(labelled labels, allowance *budget) error {
	g, rowDirectory := labelled.group, uint32(root)
	for l, name := range labelled.all() {
		e := entry{group: g.id, slot: l.slot, kind: l.kind, claim: l.claim, flags: l.flags}
		top, before := g.folder, len(t.entries)
		first, rest, nested := strings.Cut(name, "/")
		switch {
		case l.flags&overridden != 0:
			top = root
		case nested && l.flags&(numbered|templated) == numbered:
			// A row's own directory is made up, so it must wait its turn for the name.
			if d := &t.entries[rowDirectory]; rowDirectory == root || g.slots[d.slot].row != g.slots[l.slot].row {
				rowDirectory = t.add(entry{parent: top, group: g.id, slot: l.slot, kind: implied, claim: madeUp}, first)
			}
			top, name = rowDirectory, rest
		}
		t.addPath(top, name, e)
		if added := len(t.entries) - before; added > 1 {
			if err := allowance.spendEntries(int64(added - 1)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *table) addPath(top uint32, name string, e entry) uint32 {
	if e.kind != directory {
		dir, base := path.Split(name)
		e.parent = t.directoryAt(top, strings.TrimSuffix(dir, "/"), e)
		return t.add(e, base)
	}
	at := t.directoryAt(top, name, e)
	if d := &t.entries[at]; d.kind == directory {
		t.repeatsDirectory = true
	} else {
		d.kind, d.group, d.slot, d.flags = directory, e.group, e.slot, e.flags
	}
	return at
}
