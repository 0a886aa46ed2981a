package browse

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"github.com/parquetfs/parquetfs/internal/parquet"
)

// What it takes for a column to have "few values".
const (
	maxClasses  = 50_000
	maxTexts    = 1000
	maxIntegers = 12 // with more, a column gets a histogram
	maxLabel    = 200
)

// tally counts one column, in several shards at a time.
type tally struct {
	isUnusable atomic.Bool
	hasTooMany atomic.Bool

	mu      sync.Mutex
	kind    kind
	leaf    *parquet.Node // of any shard
	nonNull int
	values  map[string]*Bucket // by literal
	histogram
}

func newTally() *tally {
	return &tally{values: map[string]*Bucket{}, histogram: histogram{least: math.Inf(1), most: math.Inf(-1)}}
}

func (k kind) isNumber() bool { return k == integer || k == fraction }

func (k kind) mostValues() int {
	switch k {
	case class:
		return maxClasses
	case integer:
		return maxIntegers
	case fraction, timestamp:
		return 0
	}
	return maxTexts
}

// countValues counts each value until there prove to be too many, and finds the
// least and greatest of numbers.
func (t *tally) countValues(p part) error {
	kind := p.kindOf(p.leaf)
	counts := map[string]*int{}
	nonNull, least, most := 0, math.Inf(1), math.Inf(-1)
	if t.hasTooMany.Load() && !kind.isNumber() {
		return nil
	}
	err := p.each(func(value []byte) bool {
		nonNull++
		if kind.isNumber() {
			if number := p.number(p.leaf, value); isFinite(number) {
				least, most = min(least, number), max(most, number)
			}
		}
		switch count := counts[string(value)]; {
		case count != nil:
			*count++
		case len(counts) < kind.mostValues() && len(value) <= maxLabel:
			counts[string(value)] = new(1)
		default:
			t.hasTooMany.Store(true)
			return kind.isNumber()
		}
		return true
	})

	t.mu.Lock()
	defer t.mu.Unlock()
	if t.leaf != nil && t.kind != kind && (!t.kind.isNumber() || !kind.isNumber()) {
		t.isUnusable.Store(true) // no condition fits both shards
	}
	t.kind, t.leaf = max(t.kind, kind), p.leaf
	t.nonNull += nonNull
	t.least, t.most = min(t.least, least), max(t.most, most)
	for value, count := range counts {
		t.addValue(p, []byte(value), *count)
	}
	return err
}

func (t *tally) addValue(p part, value []byte, count int) {
	label := string(p.classes.AppendText(nil, p.leaf, value))
	literal := quote(label)
	switch number := (parquet.Entry{Value: value}).Int(); t.kind {
	case integer, boolean:
		literal = label
	case class:
		if number < 0 || number >= int64(len(p.classes[p.leaf])) {
			literal = label
		}
	}
	if t.values[literal] == nil {
		if len(t.values) >= t.kind.mostValues() || !utf8.ValidString(label) {
			t.hasTooMany.Store(true)
			return
		}
		t.values[literal] = &Bucket{Label: label, Where: columnName(p.leaf) + " = " + literal}
	}
	t.values[literal].Count += count
}

func (t *tally) chooseRanges() {
	if t.kind.isNumber() && t.hasTooMany.Load() {
		t.cut(t.kind == integer)
	}
}

func (t *tally) countRanges(p part) error {
	if len(t.edges) == 0 {
		return nil
	}
	// A condition compares a float at its own precision.
	isSingle := p.leaf.Type == parquet.Float || p.leaf.Annotation == parquet.AsFloat16
	bins := t.newBins(isSingle)
	err := p.each(func(value []byte) bool {
		bins.add(p.number(p.leaf, value))
		return true
	})
	t.mu.Lock()
	defer t.mu.Unlock()
	t.merge(bins)
	return err
}

// facet reports false for a column whose counts would say nothing.
func (t *tally) facet(path string, rows int) (Facet, bool) {
	f := Facet{Column: path}
	switch {
	case t.leaf == nil || rows == 0 || t.isUnusable.Load():
		return f, false
	case len(t.edges) > 0:
		f.Ranges, f.Values = t.buckets(columnName(t.leaf))
	case t.hasTooMany.Load(), t.kind == text && t.seldomRepeats():
		return f, false
	default:
		for _, bucket := range slices.SortedFunc(maps.Values(t.values), t.compareValues) {
			f.Values = append(f.Values, *bucket)
		}
	}
	if nulls := rows - t.nonNull; nulls > 0 {
		f.Values = append(f.Values, Bucket{Label: "null", Count: nulls, Where: columnName(t.leaf) + " is null", IsNull: true})
	}
	return f, true
}

// seldomRepeats is true of captions and names, however few rows there are.
func (t *tally) seldomRepeats() bool {
	distinct := len(t.values)
	return distinct > 1 && distinct == t.nonNull || distinct > maxIntegers && 2*distinct > t.nonNull
}

// compareValues puts integers in order, and anything else with the commonest first.
func (t *tally) compareValues(a, b *Bucket) int {
	if t.kind != integer {
		return cmp.Or(b.Count-a.Count, cmp.Compare(a.Where, b.Where))
	}
	first, _ := strconv.ParseFloat(a.Label, 64)
	second, _ := strconv.ParseFloat(b.Label, 64)
	return cmp.Or(cmp.Compare(first, second), cmp.Compare(a.Label, b.Label))
}
