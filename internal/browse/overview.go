package browse

import (
	"context"

	"github.com/parquetfs/parquetfs/internal/parquet"
)

// maxFacets is how many of a table's scalar columns are counted.
const maxFacets = 64

// Overview counts a Selection.
type Overview struct {
	problems
	Rows   int     `json:"rows"`
	Files  int     `json:"files"`
	Facets []Facet `json:"columns"`
	// Uncounted is the number of columns past the limit.
	Uncounted int `json:"uncounted_columns,omitempty"`
}

// Facet shares out every row by one column.
type Facet struct {
	Column string `json:"name"`
	// Ranges is a histogram. Values then has only what fits in no range, such as nulls.
	Ranges []Bucket `json:"ranges,omitempty"`
	Values []Bucket `json:"values,omitempty"`
}

// Bucket is the rows that have a value, or one in a range.
type Bucket struct {
	Label string `json:"label"` // the value, or where the range starts
	End   string `json:"end,omitempty"`
	Count int    `json:"count"`
	// Where is the condition that keeps these rows.
	Where  string `json:"where"`
	IsNull bool   `json:"-"`
}

func (*Overview) weight() int { return 0 }

func (s *Selection) unsorted() Query {
	return Query{Folder: s.query.Folder, Where: s.query.Where, Search: s.query.Search}
}

// IsCounted reports whether Overview will return at once, or nearly.
func (s *Selection) IsCounted() bool {
	_, isReady := s.browser.overviews.peek(s.unsorted())
	return !s.IsPartial() && (isReady || len(s.index.files) <= firstFiles)
}

// Overview counts a selection that is not partial.
func (s *Selection) Overview(ctx context.Context) (*Overview, error) {
	return s.browser.overviews.get(ctx, s.unsorted(), s.newOverview)
}

func (s *Selection) newOverview(ctx context.Context) (*Overview, error) {
	counted := s.sortable[:min(len(s.sortable), maxFacets)]
	rowless := between(s.kept, 0, s.index.search(file{shard: 1}))
	o := &Overview{Rows: len(s.kept) - len(rowless), Files: s.files, Facets: []Facet{}, Uncounted: len(s.sortable) - len(counted)}
	o.messages = s.Problems()
	tallies := map[string]*tally{}
	for _, path := range counted {
		tallies[path] = newTally()
	}
	if err := s.countColumns(ctx, o, tallies, (*tally).countValues); err != nil {
		return nil, err
	}
	// Only now is it known where a histogram's ranges lie.
	for _, t := range tallies {
		t.chooseRanges()
	}
	if err := s.countColumns(ctx, o, tallies, (*tally).countRanges); err != nil {
		return nil, err
	}
	for _, path := range counted {
		if facet, ok := tallies[path].facet(path, o.Rows); ok {
			o.Facets = append(o.Facets, facet)
		}
	}
	return o, nil
}

// part is one shard's share of a column of a selection.
type part struct {
	*columns
	leaf *parquet.Node
	each func(visit func(value []byte) bool) error
}

// countColumns hands each tally every part of its column. A column that cannot be
// read is a problem, and gets no facet.
func (s *Selection) countColumns(ctx context.Context, o *Overview, tallies map[string]*tally, count func(*tally, part) error) error {
	return s.browser.eachShard(ctx, s.index, func(c *columns, first, end int32) error {
		rows := between(s.kept, first, end)
		for _, leaf := range c.scalars() {
			t := tallies[leaf.Path()]
			if t == nil {
				continue
			}
			err := count(t, part{c, leaf, func(visit func([]byte) bool) error {
				return c.eachValue(s.index, leaf, rows, func(_ int32, value []byte) bool { return visit(value) && ctx.Err() == nil })
			}})
			if err != nil {
				o.note(err)
				t.isUnusable.Store(true)
			}
		}
		return nil
	})
}
