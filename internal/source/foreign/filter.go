package foreign

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"iter"
	"maps"
	"math"
	"path/filepath"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/parquetfs/parquetfs/internal/cache"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/layout"
	"github.com/parquetfs/parquetfs/internal/source/names"
	"github.com/parquetfs/parquetfs/internal/source/where"
)

// filtersRoom is what CACHE/filters may take.
const filtersRoom = 64 << 20

// filter is the outcome of --where. The names are settled before it, so a file has the
// same one with it as without.
type filter struct {
	Entries names.Filter
	Tally   tally
	// undecided holds the error of each row that --where could not read. Such a row is
	// shown, as a file that fails.
	undecided map[int64]error
}

func (t *Table) passesFilter(number uint32) bool {
	return t.filter == nil || t.filter.Entries.Shown.Contains(number)
}

func (t *Table) isShown(number uint32, e *names.Entry) bool {
	return e.Flags&names.Unlisted == 0 && t.passesFilter(number)
}

// applyWhere keeps the filter beside a name index that is kept.
func (t *Table) applyWhere(indexKey []byte, mayKeep bool) error {
	sum := sha256.Sum256(fmt.Appendf(nil, "%x %q", indexKey, t.env.Options.Where))
	path := filepath.Join(t.env.Options.CacheDir, "filters", hex.EncodeToString(sum[:16]))
	if mayKeep {
		saved := new(filter)
		if data, ok := cache.ReadFile(path, math.MaxInt32); ok && decode(data, saved) && saved.Entries.Shown != nil {
			t.filter = saved
			return nil
		}
	}
	var all filterResult
	if err := t.scan(func(opener *datafile.Opener) error { return t.decideAll(opener, &all) }); err != nil {
		return err
	}
	f := &filter{undecided: all.undecided}
	entries, err := t.names.Filter(func(row int64) bool { return all.kept.Contains(uint64(row)) })
	if err != nil {
		return err
	}
	f.Entries = *entries
	err = t.names.Each(func(number uint32, e *names.Entry) {
		if !entries.Shown.Contains(number) {
			return
		}
		f.Tally.count(number, e)
		if e.HasRow() && f.undecided[e.Row] != nil && t.misnamed[number] == nil {
			f.Tally.Undecided++
		}
	})
	if err != nil {
		return err
	}
	if mayKeep && len(f.undecided) == 0 {
		cache.WriteFile(path, encode(f), filtersRoom)
	}
	t.filter = f
	return nil
}

// filterResult holds row numbers.
type filterResult struct {
	kept      roaring64.Bitmap
	undecided map[int64]error
}

func (t *Table) decideAll(opener *datafile.Opener, all *filterResult) error {
	all.undecided = map[int64]error{}
	for some, err := range inOrder(t.workers(), t.decisions(opener)) {
		if err != nil {
			return err
		}
		all.kept.Or(&some.kept)
		maps.Copy(all.undecided, some.undecided)
	}
	return nil
}

// decisions yields a job for every few row groups.
func (t *Table) decisions(opener *datafile.Opener) iter.Seq[func() (*filterResult, error)] {
	bind, allowance := t.newBinder(), t.newBudget(true)
	return func(yield func(func() (*filterResult, error)) bool) {
		nth := -1
		for file, err := range t.footers(opener) {
			nth++
			var condition *where.Filter
			if err == nil {
				err = t.checkNumbering(nth, file.Rows())
			}
			if err == nil {
				condition, err = bind(file)
			}
			if err != nil {
				yield(func() (*filterResult, error) { return nil, err })
				return
			}
			shard := nth
			for groups := range slices.Chunk(file.RowGroups(), len(file.RowGroups())/(2*t.workers())+1) {
				if !yield(func() (*filterResult, error) { return t.decide(shard, file, groups, condition.Cursor(), allowance) }) {
					return
				}
			}
		}
	}
}

func (t *Table) decide(shard int, file *datafile.File, groups []parquet.RowGroup, cursor *where.Cursor, allowance *budget) (*filterResult, error) {
	some := &filterResult{undecided: map[int64]error{}}
	for _, rows := range groups {
		for row := range liveRows(file, rows) {
			keeps, err := cursor.Keeps(row)
			if !keeps && err == nil {
				continue
			}
			number := t.rows.numberOf(shard, row)
			some.kept.Add(uint64(number))
			if err != nil {
				some.undecided[number] = fmt.Errorf("%v cannot decide on row %d of %w", setting.Where, row, err)
				if err := allowance.spendFault(err); err != nil {
					return nil, err
				}
			}
		}
	}
	return some, nil
}

// newBinder returns a function that binds --where to one shard after another, and gives
// nil without it.
func (t *Table) newBinder() func(*datafile.File) (*where.Filter, error) {
	condition := t.env.Selection.Where
	if condition == nil {
		return func(*datafile.File) (*where.Filter, error) { return nil, nil }
	}
	binder := condition.Binder(func(yield func(where.Shard, error) bool) {
		for file, err := range t.footers(t.env.WithLazyFooters()) {
			if err != nil {
				yield(where.Shard{}, err)
				return
			}
			if !yield(where.Shard{File: file.File, Classes: file.Classes()}, nil) {
				return
			}
		}
	})
	return func(file *datafile.File) (*where.Filter, error) {
		bound, err := binder.Bind(where.Shard{File: file.File, Classes: file.Classes()})
		if err != nil {
			return nil, err
		}
		for _, n := range bound.Columns() {
			if err := layout.CheckKey(file, n); err != nil {
				return nil, err
			}
		}
		return bound, nil
	}
}
