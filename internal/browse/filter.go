package browse

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/selection"
	"github.com/parquetfs/parquetfs/internal/source/where"
	"github.com/parquetfs/parquetfs/option"
)

// parseWhere gives nil for no condition.
func parseWhere(text string) (*where.Condition, error) {
	parsed, err := selection.Parse(option.Read{Where: text})
	if err != nil {
		return nil, QueryError{err}
	}
	return parsed.Where, nil
}

// bind makes the filter of the first shard. The others tell a column that it lacks from a typo.
func bind(condition *where.Condition, shards ...*datafile.File) (*where.Filter, error) {
	files := make([]where.Shard, len(shards))
	for i, f := range shards {
		files[i] = where.Shard{File: f.File, Classes: f.Classes()}
	}
	filters, err := condition.BindShards(files...)
	if err != nil {
		return nil, QueryError{cmp.Or(errors.Unwrap(err), err)} // without the name of a shard that is not to blame
	}
	return filters[0], nil
}

// kindsFor returns the shards against which to read a condition. Those of a class
// folder may lack a column that others of its table have.
func (s *Selection) kindsFor(ctx context.Context, condition *where.Condition) ([]*datafile.File, error) {
	kinds, table := s.index.kinds, tableOf(s.query.Folder)
	if len(kinds) == 0 || s.query.Folder == table || s.IsPartial() {
		return kinds, nil
	}
	if _, err := bind(condition, kinds...); err == nil {
		return kinds, nil
	}
	whole, err := s.browser.index(ctx, scope{table, maxFiles})
	if err != nil {
		return nil, err
	}
	return whole.kinds, nil
}

// filter keeps the rows for which a condition is true. One that damage leaves in
// doubt stays, and is a problem.
func (s *Selection) filter(ctx context.Context, condition *where.Condition) error {
	if condition == nil {
		return nil
	}
	kinds, err := s.kindsFor(ctx, condition)
	if err != nil {
		return err
	}
	marked := make([]bool, s.index.rows())
	err = s.browser.eachShard(ctx, s.index, func(c *columns, first, end int32) error {
		filter, err := bind(condition, slices.Concat([]*datafile.File{c.file}, kinds)...)
		if err != nil {
			return err
		}
		cursor := filter.Cursor()
		for row := first; row < end && ctx.Err() == nil; row++ {
			keeps, err := cursor.Keeps(s.index.first(row).row)
			if err != nil {
				s.note(err)
			}
			marked[row] = keeps || err != nil
		}
		return nil
	})
	s.keepOnly(marked)
	return err
}

// search keeps the rows that have some text in a file's name or in a column.
func (s *Selection) search(ctx context.Context) error {
	wanted := strings.ToLower(s.query.Search)
	if wanted == "" {
		return nil
	}
	matches := func(text string) bool { return strings.Contains(strings.ToLower(text), wanted) }
	marked := make([]bool, s.index.rows())
	steady := context.WithoutCancel(ctx)
	for _, row := range s.kept {
		if err := ctx.Err(); err != nil {
			return err
		}
		for _, f := range s.index.filesOf(row) {
			name, err := s.browser.tree.Path(steady, f.id)
			s.note(err)
			if !strings.Contains(wanted, "/") {
				name = path.Base(name)
			}
			marked[row] = marked[row] || matches(name)
		}
	}
	err := s.browser.eachShard(ctx, s.index, func(c *columns, first, end int32) error {
		var text []byte
		for _, leaf := range c.texts() {
			s.note(c.eachValue(s.index, leaf, between(s.kept, first, end), func(row int32, value []byte) bool {
				text = c.classes.AppendText(text[:0], leaf, value)
				marked[row] = marked[row] || matches(string(text))
				return ctx.Err() == nil
			}))
		}
		return nil
	})
	s.keepOnly(marked)
	return err
}
