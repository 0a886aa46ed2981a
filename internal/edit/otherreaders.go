package edit

import (
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/parquet"
)

// These checks find changes that Parquet could hold, but that another program would misread.

// checkRangeIndexes refuses to add or remove rows where pandas works out a named index from
// their positions, since the other rows would lose their values of it.
func (p *plan) checkRangeIndexes() {
	for _, out := range p.outputs {
		if len(out.arrivals) == 0 && out.rows == out.like.Rows() {
			continue
		}
		if index := card.RangeIndex(out.like.Value(card.PandasKey), out.like.Rows()); index != "" {
			p.problem(out.dir, "cannot gain or lose rows, because pandas stored its index %q only as a range; "+
				"write the table again with to_parquet(index=True)", index)
		}
	}
}

// checkCategories refuses more categories than a column's Arrow type can number, since
// pyarrow could no longer read the table.
func (p *plan) checkCategories() error {
	limits := map[string]int{} // by the column's path, since readers merge the shards
	added := map[string]map[string]bool{}
	for _, r := range p.rows {
		for _, set := range r.cells {
			limit := r.shard.rules.Categoricals[set.leaf]
			if limit == 0 || limit > math.MaxUint16 {
				continue
			}
			column := set.leaf.Path()
			if added[column] == nil {
				limits[column], added[column] = limit, map[string]bool{}
			}
			addValues(added[column], set.leaf, set.entries)
		}
	}
	for column, values := range added {
		categories, err := p.storedCategories(column)
		if err != nil {
			return err
		}
		stored := len(categories)
		maps.Copy(categories, values)
		if len(categories) > max(stored, limits[column]) {
			p.problem(".", "would have %d categories in %s, whose type has room for %d; "+
				"first make that column plain text, as with astype(str) in pandas", len(categories), column, limits[column])
		}
	}
	return nil
}

func addValues(set map[string]bool, leaf *parquet.Node, entries []parquet.Entry) {
	for _, e := range entries {
		if e.Def == leaf.MaxDef() && !set[string(e.Value)] {
			set[string(e.Value)] = true
		}
	}
}

// storedCategories also reads the rows, since those that were added may have more than the dictionary.
func (p *plan) storedCategories(column string) (map[string]bool, error) {
	categories := map[string]bool{}
	for _, s := range p.ownShards() {
		leaf := s.Schema().Find(column)
		if s.rules.Categoricals[leaf] == 0 {
			continue
		}
		first, err := parquet.FirstDictionary(s.File.File, leaf)
		if err != nil {
			return nil, err
		}
		for _, value := range first {
			categories[string(value)] = true
		}
		cursor := p.reader(s).cursor(leaf)
		for index := range s.Rows() {
			entries, err := cursor.Row(index)
			if err != nil {
				return nil, err
			}
			addValues(categories, leaf, entries)
		}
	}
	return categories, nil
}

// checkGeometries keeps true what GeoParquet's footer key says of a shard's bounds and kinds
// of geometry. Readers skip the shard by those.
func (p *plan) checkGeometries() {
	for _, out := range p.outputs {
		notes := out.like.Value(card.GeoKey)
		for _, name := range card.GeoColumns(notes) {
			isNewValue := func(r *row) bool {
				return r.cells.has(r.shard.Schema().Root().Child(name)) || !r.isNew && r.shard.Value(card.GeoKey) != notes
			}
			if slices.ContainsFunc(out.edited, isNewValue) || slices.ContainsFunc(out.arrivals, isNewValue) {
				p.problem(out.dir, "cannot take new values in %s, %s", name, describedByGeo)
			}
		}
	}
}

const describedByGeo = "because its GeoParquet metadata would no longer be true; make that change with GeoPandas or DuckDB"

// checkGuessedSplits is for a dataset without a card, whose splits `datasets` guesses from
// the shards' names. It passes over a shard whose name does not fit its guess.
func (p *plan) checkGuessedSplits() {
	nameOf := p.inRoot
	if p.source.InRoot == "" && filepath.Base(p.source.Name) == "data" { // the dataset is the folder above
		nameOf = func(out *output) string { return "data/" + out.name }
	}
	var before, after []string
	for _, out := range p.outputs {
		after = append(after, nameOf(out))
		if out.old != nil {
			before = append(before, nameOf(out))
		}
	}
	for _, out := range p.outputs {
		isNewSplit := p.tableAt[out.dir] == nil && !strings.Contains(out.dir, "=")
		if !isNewSplit || out.like.card != nil {
			continue
		}
		loaded := guessedFiles(after)
		for _, name := range append(guessedFiles(before), nameOf(out)) {
			if !slices.Contains(loaded, name) {
				p.problem(out.dir, "cannot be added as a split, because `datasets` would then pass over %s; "+
					"first start its %s with the three lines `---`, `configs: [{config_name: default}]` and `---`", name, card.Name)
				return
			}
		}
	}
}

func guessedFiles(names []string) (files []string) {
	for _, split := range card.DefaultSplits(names) {
		files = append(files, split.Files...)
	}
	return files
}
