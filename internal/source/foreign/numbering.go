package foreign

import (
	"cmp"
	"slices"
	"sort"
)

// Run is the numbers of some consecutive rows.
type Run struct{ First, Count int64 }

// Numbering holds, for each shard, the numbers of its rows in their stored order. They
// are unique, but need not ascend or be dense. A nil one counts from 0 through the shards.
type Numbering [][]Run

// span is a Run, and where it is stored.
type span struct {
	Run
	shard int
	row   int64
}

// rowMap goes from a row's number to where it is stored, and back.
type rowMap struct {
	numbering Numbering
	byShard   [][]span
	byNumber  []span
}

func newRowMap(numbering Numbering) *rowMap {
	m := &rowMap{numbering: numbering, byShard: make([][]span, len(numbering))}
	for shard, runs := range numbering {
		var row int64
		for _, run := range runs {
			if run.Count > 0 {
				m.byShard[shard] = append(m.byShard[shard], span{run, shard, row})
				row += run.Count
			}
		}
	}
	m.byNumber = slices.Concat(m.byShard...)
	slices.SortFunc(m.byNumber, func(a, b span) int { return cmp.Compare(a.First, b.First) })
	return m
}

// find fails for a row that the table no longer has.
func (m *rowMap) find(number int64) (shard int, row int64, ok bool) {
	i := sort.Search(len(m.byNumber), func(i int) bool { return m.byNumber[i].First+m.byNumber[i].Count > number })
	if i == len(m.byNumber) || number < m.byNumber[i].First {
		return 0, 0, false
	}
	s := m.byNumber[i]
	return s.shard, s.row + number - s.First, true
}

func (m *rowMap) numberOf(shard int, row int64) int64 {
	spans := m.byShard[shard]
	if len(spans) == 1 {
		return spans[0].First + row
	}
	i := sort.Search(len(spans), func(i int) bool { return spans[i].row+spans[i].Count > row })
	return spans[i].First + row - spans[i].row
}

func (m *rowMap) rowsIn(shard int) int64 {
	if shard >= len(m.byShard) || len(m.byShard[shard]) == 0 {
		return 0
	}
	last := m.byShard[shard][len(m.byShard[shard])-1]
	return last.row + last.Count
}
