package browse

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/where"
)

// parseWhere gives nil for no condition.
func parseWhere(text string) (*where.Condition, error) {
	if text == "" {
		return nil, nil
	}
	condition, err := where.Parse(text)
	if err != nil {
		return nil, badFilter(err)
	}
	return condition, nil
}

// badFilter words a mistake in a condition for someone who typed it into a page. It leaves
// out the name of the shard that it was tried on, which is not to blame.
func badFilter(err error) error {
	if mistake, isMistake := errors.AsType[*where.Error](err); isMistake {
		return QueryError{errors.New(mistake.Calling("the filter"))}
	}
	return QueryError{err}
}

// bind makes the filter of the first shard. The others tell a column that it lacks from a typo.
func bind(condition *where.Condition, shards ...*datafile.File) (*where.Filter, error) {
	files := make([]where.Shard, len(shards))
	for i, f := range shards {
		files[i] = where.Shard{File: f.File, Classes: f.Classes()}
	}
	filters, err := condition.BindShards(files...)
	if err != nil {
		return nil, badFilter(err)
	}
	return filters[0], nil
}

// schemasFor returns the shards against which to read a condition. Those of a class
// folder may lack a column that others of its table have.
func (s *Selection) schemasFor(ctx context.Context, condition *where.Condition) ([]*datafile.File, error) {
	schemas, table := s.index.schemas, tableOf(s.query.Folder)
	if len(schemas) == 0 || s.query.Folder == table || s.IsPartial() {
		return schemas, nil
	}
	if _, err := bind(condition, schemas...); err == nil {
		return schemas, nil
	}
	whole, err := s.browser.index(ctx, scope{table, maxFiles})
	if err != nil {
		return nil, err
	}
	return whole.schemas, nil
}

// filter keeps the rows for which a condition is true. One that damage leaves in
// doubt stays, and is a problem.
func (s *Selection) filter(ctx context.Context, condition *where.Condition) error {
	if condition == nil {
		return nil
	}
	schemas, err := s.schemasFor(ctx, condition)
	if err != nil {
		return err
	}
	marked := make([]bool, s.index.rows())
	err = s.browser.eachShard(ctx, s.index, func(c *columns, first, end int32) error {
		filter, err := bind(condition, slices.Concat([]*datafile.File{c.file}, schemas)...)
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
	uncancelled := context.WithoutCancel(ctx) // as in findRows
	for _, row := range s.kept {
		if err := ctx.Err(); err != nil {
			return err
		}
		for _, f := range s.index.filesOf(row) {
			name, err := s.browser.tree.Path(uncancelled, f.id)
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
