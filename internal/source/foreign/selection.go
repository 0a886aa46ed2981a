package foreign

import (
	"fmt"
	"iter"
	"sync"

	"github.com/parquetfs/parquetfs/internal/source/where"
	"github.com/parquetfs/parquetfs/parquet"
)

// verdict says what becomes of a row.
type verdict = byte

const (
	shown    verdict = iota
	deleted          // it is no part of the table, and has no name
	rejected         // --where leaves it out, but it keeps its name
)

// selection says which rows of a row group are shown.
type selection struct {
	verdicts []verdict // nil if all are
	count    int64     // of the rows that are
	// undecided holds the error of each row that --where could not read. Such a
	// row is shown, as a file that fails.
	undecided map[int64]error
}

// selections gives, for each row group of each shard, a function that selects its
// rows once for all the payload columns.
type selections map[*shard][]func() (*selection, error)

func (t *table) newSelections(allowance *budget) (selections, error) {
	filters, err := t.bindFilters()
	if err != nil {
		return nil, err
	}
	all := selections{}
	for i, s := range t.shards {
		for _, rows := range s.RowGroups() {
			all[s] = append(all[s], sync.OnceValues(func() (*selection, error) { return s.selectRows(rows, filters[i], allowance) }))
		}
	}
	return all, nil
}

func (all selections) of(g *group) (*selection, error) { return all[g.file][g.ordinal]() }

// bindFilters returns each shard's filter, which is nil without --where.
func (t *table) bindFilters() ([]*where.Filter, error) {
	if t.env.Options.Where == "" {
		return make([]*where.Filter, len(t.shards)), nil
	}
	condition, err := where.Parse(t.env.Options.Where)
	if err != nil {
		return nil, err
	}
	files := make([]*parquet.File, len(t.shards))
	for i, s := range t.shards {
		files[i] = s.File.File
	}
	filters, err := condition.Bind(files...)
	for i, filter := range filters {
		for _, n := range filter.Columns() {
			if err := t.shards[i].checkKey(n); err != nil {
				return nil, err
			}
		}
	}
	return filters, err
}

func (s *shard) selectRows(rows parquet.RowGroup, filter *where.Filter, allowance *budget) (*selection, error) {
	chosen := &selection{count: rows.Rows, undecided: map[int64]error{}}
	if s.Deleted != nil {
		gone := s.Deleted.Iterator()
		for gone.AdvanceIfNeeded(uint64(rows.FirstRow)); gone.HasNext() && gone.PeekNext() < uint64(rows.FirstRow+rows.Rows); {
			chosen.hide(int64(gone.Next())-rows.FirstRow, deleted)
		}
	}
	if filter == nil {
		return chosen, nil
	}
	cursor := filter.Cursor()
	for row := range rows.Rows {
		if chosen.verdicts != nil && chosen.verdicts[row] == deleted {
			continue
		}
		keeps, err := cursor.Keeps(rows.FirstRow + row)
		if err != nil {
			chosen.undecided[row] = fmt.Errorf("--where cannot decide on row %d of %w", rows.FirstRow+row, err)
			if err := allowance.spendFault(err); err != nil {
				return nil, err
			}
		} else if !keeps {
			chosen.hide(row, rejected)
		}
	}
	return chosen, nil
}

func (s *selection) hide(row int64, why verdict) {
	if s.verdicts == nil {
		s.verdicts = make([]verdict, s.count)
	}
	s.verdicts[row] = why
	s.count--
}

// with yields the rows that have a verdict, counted from the start of the group.
func (s *selection) with(wanted verdict) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		if s.verdicts == nil && wanted == shown {
			for row := range s.count {
				if !yield(row) {
					return
				}
			}
		}
		for row, v := range s.verdicts {
			if v == wanted && !yield(int64(row)) {
				return
			}
		}
	}
}
