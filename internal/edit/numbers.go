package edit

import (
	"cmp"
	"slices"
	"sort"

	"github.com/parquetfs/parquetfs/internal/source/foreign"
)

// runs gives the numbers of a shard's rows, in their stored order.
type runs []run

type run struct{ First, Count int64 }

func (r runs) rows() (count int64) {
	for _, one := range r {
		count += one.Count
	}
	return count
}

func (r runs) has(number int64) bool {
	return slices.ContainsFunc(r, func(one run) bool { return one.First <= number && number < one.First+one.Count })
}

// add appends rows, and joins them to the last run if they follow it.
func (r runs) add(first, count int64) runs {
	if count == 0 {
		return r
	}
	if last := len(r) - 1; last >= 0 && r[last].First+r[last].Count == first {
		r[last].Count += count
		return r
	}
	return append(r, run{first, count})
}

// without leaves out the rows at some indexes, which are in order.
func (r runs) without(indexes []int64) (kept runs) {
	var start int64
	for _, one := range r {
		next, end := start, start+one.Count
		for ; len(indexes) > 0 && indexes[0] < end; indexes = indexes[1:] {
			kept = kept.add(one.First+next-start, indexes[0]-next)
			next = indexes[0] + 1
		}
		kept = kept.add(one.First+next-start, end-next)
		start = end
	}
	return kept
}

// span is a run, and where it is stored.
type span struct {
	run
	shard *shard
	index int64 // of its first row
}

// spans finds a table's rows by their numbers.
type spans []span

func spansOf(shards []*shard) (all spans) {
	for _, s := range shards {
		var index int64
		for _, one := range s.numbers {
			all = append(all, span{one, s, index})
			index += one.Count
		}
	}
	slices.SortFunc(all, func(a, b span) int { return cmp.Compare(a.First, b.First) })
	return all
}

// find returns nil for a number that no row has.
func (all spans) find(number int64) (s *shard, index int64) {
	i := sort.Search(len(all), func(i int) bool { return all[i].First+all[i].Count > number })
	if i == len(all) || all[i].First > number {
		return nil, 0
	}
	return all[i].shard, all[i].index + number - all[i].First
}

func numberingOf(shards []*shard) foreign.Numbering {
	numbering := make(foreign.Numbering, len(shards))
	for i, s := range shards {
		for _, one := range s.numbers {
			numbering[i] = append(numbering[i], foreign.Run(one))
		}
	}
	return numbering
}
