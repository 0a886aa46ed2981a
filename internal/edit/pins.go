package edit

import (
	"cmp"
	"path"
	"slices"

	"github.com/parquetfs/parquetfs/internal/naming"
)

// pins is the entries that a version names itself: the directories above the tables,
// and whatever the mount's commits have touched. Every directory above a pin is one.
type pins struct {
	all  []pin // the top first, and then by path
	gone map[string]bool

	byPath   map[string]int
	byStem   map[string]int // of the first file with each path less its extension
	byRow    map[rowID][]int
	children map[int][]int
}

// rowID names a row for as long as it stays in its table.
type rowID struct {
	table  string
	number int64
}

func (a address) rowID() rowID { return rowID{a.Table, a.Row} }

func indexPins(all []pin, gone []string) pins {
	rank := func(p pin) int {
		if p.Path == "." {
			return 0
		}
		return 1
	}
	slices.SortFunc(all, func(a, b pin) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Path, b.Path)) })
	ps := pins{
		all: all, gone: map[string]bool{}, byPath: make(map[string]int, len(all)),
		byStem: map[string]int{}, byRow: map[rowID][]int{}, children: map[int][]int{},
	}
	for _, dir := range gone {
		ps.gone[dir] = true
	}
	for i := range all {
		ps.add(i)
	}
	return ps
}

func (ps *pins) add(i int) {
	p := &ps.all[i]
	ps.byPath[p.Path] = i
	if i > 0 {
		parent := ps.byPath[path.Dir(p.Path)]
		ps.children[parent] = append(ps.children[parent], i)
	}
	if p.HasRow {
		ps.byRow[p.Address.rowID()] = append(ps.byRow[p.Address.rowID()], i)
	}
	if p.Kind != fileKind {
		return
	}
	if _, isTaken := ps.byStem[naming.Stem(p.Path)]; !isTaken {
		ps.byStem[naming.Stem(p.Path)] = i
	}
}

// covers reports whether the tables' names have no say about a path.
func (ps *pins) covers(at string) bool {
	_, isPinned := ps.byPath[at]
	return isPinned || ps.gone[at]
}
