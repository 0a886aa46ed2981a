package browse

import (
	"fmt"
	"math"
	"sort"
	"strconv"
)

const maxRanges = 16

// histogram counts numbers in ranges of equal width, with round edges.
type histogram struct {
	least, most float64 // of the finite numbers
	edges       []string
	counts      []int
	notFinite   [len(notFiniteNames)]int
}

var notFiniteNames = [...]string{"-inf", "inf", "nan"}

func isFinite(number float64) bool { return !math.IsNaN(number) && !math.IsInf(number, 0) }

// cut chooses the edges. It leaves none for numbers that are too large, or too close
// together, for a condition in decimals to split them exactly as a float does.
func (h *histogram) cut(isInteger bool) {
	const largest, mostPlaces, mostSteps = 1e15, 15, 1e14
	size := max(math.Abs(h.least), math.Abs(h.most))
	if size >= largest {
		return
	}
	wanted := (h.most - h.least) / (maxRanges - 2)
	if wanted == 0 || isInteger {
		wanted = max(wanted, 1)
	}
	exponent := math.Floor(math.Log10(wanted))
	step := math.Pow(10, exponent)
	for _, factor := range []float64{1, 2, 5, 10} {
		if factor*step >= wanted {
			step *= factor
			break
		}
	}
	places := int(max(0, -math.Floor(math.Log10(step)+1e-9)))
	if places > mostPlaces || size/step > mostSteps {
		return
	}
	// The spare range at each end takes what rounding puts there, and is dropped if empty.
	for n := math.Floor(h.least/step) - 1; n <= math.Floor(h.most/step)+2; n++ {
		h.edges = append(h.edges, strconv.FormatFloat(n*step, 'f', places, 64))
	}
	h.counts = make([]int, len(h.edges)-1)
}

// bins is a histogram's counts for one shard.
type bins struct {
	edges     []float64
	counts    []int
	notFinite [len(notFiniteNames)]int
}

func (h *histogram) newBins(isSingle bool) *bins {
	bits := 64
	if isSingle {
		bits = 32
	}
	b := &bins{counts: make([]int, len(h.counts))}
	for _, text := range h.edges {
		edge, _ := strconv.ParseFloat(text, bits)
		b.edges = append(b.edges, edge)
	}
	return b
}

func (b *bins) add(number float64) {
	switch {
	case math.IsInf(number, -1):
		b.notFinite[0]++
	case math.IsInf(number, 1):
		b.notFinite[1]++
	case math.IsNaN(number):
		b.notFinite[2]++
	default:
		b.counts[sort.Search(len(b.counts)-1, func(i int) bool { return number < b.edges[i+1] })]++
	}
}

func (h *histogram) merge(b *bins) {
	for i, count := range b.counts {
		h.counts[i] += count
	}
	for i, count := range b.notFinite {
		h.notFinite[i] += count
	}
}

func (h *histogram) buckets(column string) (ranges, values []Bucket) {
	for i, count := range h.counts {
		from, to := h.edges[i], h.edges[i+1]
		condition := fmt.Sprintf("%s >= %s and %[1]s < %[3]s", column, from, to)
		if i == len(h.counts)-1 { // a float may be so coarse that it equals the last edge
			condition = fmt.Sprintf("%s between %s and %s", column, from, to)
		}
		if count > 0 || len(ranges) > 0 {
			ranges = append(ranges, Bucket{Label: from, End: to, Count: count, Where: condition})
		}
	}
	for len(ranges) > 0 && ranges[len(ranges)-1].Count == 0 {
		ranges = ranges[:len(ranges)-1]
	}
	for i, name := range notFiniteNames {
		if h.notFinite[i] > 0 {
			values = append(values, Bucket{Label: name, Count: h.notFinite[i], Where: column + " = " + quote(name)})
		}
	}
	return ranges, values
}
