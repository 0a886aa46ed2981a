package serve

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/parquetfs/parquetfs/internal/browse"
)

// A facet shows its first values, and has more in a part that can be opened.
const (
	firstValues = 8
	maxValues   = 1000
)

// overview is the counts of a folder, each with a link that filters by it.
type overview struct {
	Rows, Files, Uncounted int
	Facets                 []facet
}

type facet struct {
	Column               string
	Ranges, Values, More []bucket
	From, To             string // of the ranges
	Omitted              int
}

type bucket struct {
	browse.Bucket
	Href    string
	IsOn    bool // the link takes it out of the filter
	Percent int  // of the facet's largest
}

func (x *exchange) newOverview(dir entry, counts *browse.Overview) *overview {
	o := &overview{Rows: counts.Rows, Files: counts.Files, Uncounted: counts.Uncounted}
	for _, counted := range counts.Facets {
		values := counted.Values[:min(len(counted.Values), maxValues)]
		largest := 1
		for _, b := range slices.Concat(counted.Ranges, values) {
			largest = max(largest, b.Count)
		}
		f := facet{
			Column: shown(counted.Column), Omitted: len(counted.Values) - len(values),
			Ranges: x.buckets(dir, counted.Ranges, largest), Values: x.buckets(dir, values, largest),
		}
		if len(f.Ranges) > 0 {
			f.From, f.To = f.Ranges[0].Label, f.Ranges[len(f.Ranges)-1].End
		}
		if len(f.Values) > firstValues+2 {
			f.Values, f.More = f.Values[:firstValues], f.Values[firstValues:]
		}
		o.Facets = append(o.Facets, f)
	}
	return o
}

func (x *exchange) buckets(dir entry, counted []browse.Bucket, largest int) (buckets []bucket) {
	for _, c := range counted {
		b, toggled := bucket{Bucket: c, Percent: (100*c.Count + largest - 1) / largest}, x.state
		toggled.Where, b.IsOn = browse.Toggle(x.state.Where, c.Where)
		b.Href = x.href(dir.path, true) + toggled.String()
		buckets = append(buckets, b)
	}
	return buckets
}

// sendOverview gives a program the counts.
func (x *exchange) sendOverview(dir entry) error {
	selection, err := x.selected(dir)
	if err != nil {
		return err
	}
	counts, err := selection.Overview(x.ctx)
	if err != nil {
		return err
	}
	if problems := counts.Problems(); len(problems) > 0 {
		return errors.New(problems[0])
	}
	x.Header().Set("Content-Type", "application/json")
	out := json.NewEncoder(x)
	out.SetEscapeHTML(false)
	return out.Encode(counts)
}
