package celltext

import (
	"fmt"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/parquet"
)

// Some values are hidden in JSON that is meant for other programs, which shows them as
// null: NaN, the infinities, and a class that has no name, such as -1 for "unlabelled".

// Exact makes the reader spell hidden values as "NaN", "+Inf" or -1, which ParseJSON reads
// back. Use it to compare values, or to show a change.
func (r *Reader) Exact() *Reader {
	r.isExact = true
	return r
}

// KeepHidden is for a cell that was parsed from an edited copy of a stored cell's JSON. Each
// null that stands for a hidden value gets that value back.
func (l Labels) KeepHidden(cell, stored Cell) error {
	for leaf, entries := range cell {
		isNull := func(e parquet.Entry) bool { return leaf.Repetition == parquet.Optional && e.Def == leaf.MaxDef()-1 }
		isHidden := func(e parquet.Entry) bool {
			return e.Def == leaf.MaxDef() && string(l.appendJSON(nil, leaf, e.Value, false)) == "null"
		}
		if !slices.ContainsFunc(entries, isNull) || !slices.ContainsFunc(stored[leaf], isHidden) {
			continue
		}
		if !slices.EqualFunc(entries, stored[leaf], func(a, b parquet.Entry) bool { return a.Rep == b.Rep }) {
			return fmt.Errorf(`%s has values that JSON shows as null, and its list has changed length, so write each null there as "NaN" or -1`,
				strings.Join(FieldPath(leaf), "."))
		}
		for i, old := range stored[leaf] {
			if isNull(entries[i]) && isHidden(old) {
				entries[i] = old
			}
		}
	}
	return nil
}
