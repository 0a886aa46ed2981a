package foreign

import (
	"iter"

	"github.com/parquetfs/parquetfs/parquet"
)

// verdict says what becomes of a row.
type verdict = byte

const (
	shown   verdict = iota
	deleted         // it is no part of the table, and has no name
)

// selection says which rows of a row group are shown.
type selection struct {
	verdicts []verdict // nil if all are
	count    int64     // of the rows that are
}

func (s *shard) selectRows(rows parquet.RowGroup) *selection {
	chosen := &selection{count: rows.Rows}
	if s.Deleted == nil {
		return chosen
	}
	gone := s.Deleted.Iterator()
	for gone.AdvanceIfNeeded(uint64(rows.FirstRow)); gone.HasNext() && gone.PeekNext() < uint64(rows.FirstRow+rows.Rows); {
		chosen.hide(int64(gone.Next())-rows.FirstRow, deleted)
	}
	return chosen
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
			for row := int64(0); row < s.count && yield(row); row++ {
			}
		}
		for row, v := range s.verdicts {
			if v == wanted && !yield(int64(row)) {
				return
			}
		}
	}
}
