package browse

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
)

// ByName sorts by the path of a row's first file, unless the table has a column of this name.
const ByName = "file_name"

// maxKey is how many bytes of a text decide its place.
const maxKey = 256

// sortKey orders values of any type by its fields in turn.
type sortKey struct {
	number float64
	exact  int64 // what number has no room for
	text   string
	isSet  bool
}

func (a sortKey) compare(b sortKey) int {
	// Negated, so that NaN is above every number, as in SQL.
	return cmp.Or(cmp.Compare(-b.number, -a.number), cmp.Compare(a.exact, b.exact), strings.Compare(a.text, b.text))
}

func (c *columns) keyOf(leaf *parquet.Node, value []byte) sortKey {
	key := sortKey{isSet: true}
	switch c.kindOf(leaf) {
	case integer:
		key.number, key.exact = c.number(leaf, value), parquet.Entry{Value: value}.Int()
	case fraction:
		key.number = c.number(leaf, value)
	case timestamp:
		t := celltext.Time(leaf, value)
		key.number, key.exact = float64(t.Unix()), int64(t.Nanosecond())
	default:
		key.text = string(c.classes.AppendText(nil, leaf, value[:min(len(value), maxKey)]))
	}
	return key
}

// number reads an integer or a fraction.
func (c *columns) number(leaf *parquet.Node, value []byte) float64 {
	switch {
	case leaf.Annotation == parquet.AsDecimal, leaf.Annotation == parquet.AsUnsigned:
		number, err := strconv.ParseFloat(string(c.classes.AppendText(nil, leaf, value)), 64)
		if err != nil {
			return math.NaN()
		}
		return number
	case celltext.IsInteger(leaf):
		return float64(parquet.Entry{Value: value}.Int())
	}
	return celltext.Float(leaf, value)
}

// sort puts nulls last, and leaves equal rows in the order of the tree.
func (s *Selection) sort(ctx context.Context) error {
	s.order = slices.Clone(s.kept)
	inTree := func(a, b int32) int { return cmp.Compare(s.index.first(a).walkOrder, s.index.first(b).walkOrder) }
	if s.query.Sort == "" {
		slices.SortFunc(s.order, inTree)
		return nil
	}
	keys, err := s.sortKeys(ctx)
	if err != nil {
		return err
	}
	direction := 1
	if s.query.Descending {
		direction = -1
	}
	slices.SortFunc(s.order, func(a, b int32) int {
		switch {
		case keys[a].isSet && !keys[b].isSet:
			return -1
		case keys[b].isSet && !keys[a].isSet:
			return 1
		}
		if order := keys[a].compare(keys[b]); order != 0 {
			return direction * order
		}
		return inTree(a, b)
	})
	return nil
}

func (s *Selection) sortKeys(ctx context.Context) ([]sortKey, error) {
	keys := make([]sortKey, s.index.rows())
	switch {
	case slices.Contains(s.sortable, s.query.Sort):
		return keys, s.browser.eachShard(ctx, s.index, func(c *columns, first, end int32) error {
			leaf := c.scalar(s.query.Sort)
			if leaf == nil {
				return nil
			}
			s.note(c.eachValue(s.index, leaf, between(s.kept, first, end), func(row int32, value []byte) bool {
				keys[row] = c.keyOf(leaf, value)
				return ctx.Err() == nil
			}))
			return nil
		})
	case s.query.Sort == ByName:
		uncancelled := context.WithoutCancel(ctx) // as in findRows
		for _, row := range s.kept {
			name, err := s.browser.tree.Path(uncancelled, s.index.first(row).id)
			s.note(err)
			keys[row] = sortKey{text: name, isSet: true}
		}
	case len(s.kept) > 0:
		return nil, QueryError{fmt.Errorf("there is no column %.80q to sort by; choose one of %s", s.query.Sort, strings.Join(append([]string{ByName}, s.sortable...), ", "))}
	}
	return keys, nil
}

// scalar gives nil if the shard has no such column.
func (c *columns) scalar(path string) *parquet.Node {
	for _, leaf := range c.scalars() {
		if leaf.Path() == path {
			return leaf
		}
	}
	return nil
}
