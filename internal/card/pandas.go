package card

import (
	"fmt"
	"math"

	"go.yaml.in/yaml/v3"
)

// PandasKey is the footer key in which pandas notes each column's type, and its index.
const PandasKey = "pandas"

// editPandas keeps pandas' notes with their columns, since it fails on a column that has
// another type than the one noted under its name. Notes that are not JSON stay as they are.
func editPandas(notes string, columns []ColumnEdit) (string, error) {
	old, err := parse(PandasKey, notes)
	if err != nil || old.top == nil {
		return notes, nil //nolint:nilerr // Python also writes NaN
	}
	draft := old.draft()
	lists := []*yaml.Node{draft.get("columns"), draft.get("index_columns")}
	for _, column := range columns {
		for _, list := range lists {
			// A note under the new name is that of a column which another program dropped.
			removeEntries(list, func(e entry) bool { return column.New != "" && textOf(storedName(e[0])) == column.New })
			for _, note := range items(list) {
				switch {
				case column.Old == "" || textOf(storedName(note)) != column.Old:
				case column.New == "":
					removeEntries(list, func(e entry) bool { return e[0] == note })
				default:
					overwrite(storedName(note), text(column.New))
					if name := child(note, "name"); name != nil {
						overwrite(name, text(column.New))
					}
				}
			}
		}
	}
	return old.patched(draft.top)
}

// storedName returns the name of the Parquet column that a note is about, or nil.
func storedName(note *yaml.Node) *yaml.Node {
	if note.Kind == yaml.ScalarNode {
		return note
	}
	return child(note, "field_name")
}

// RangeIndex returns the name of an index that pandas stored in its notes alone, as a range
// of numbers, or "". pandas ignores a range that does not fit the number of rows.
func RangeIndex(notes string, rows int64) string {
	parsed, _ := parse(PandasKey, notes) // most writers leave them out
	for _, index := range items(parsed.get("index_columns")) {
		start, stop, step := numberOf(child(index, "start")), numberOf(child(index, "stop")), numberOf(child(index, "step"))
		if step != 0 && int64(math.Ceil(float64(stop-start)/float64(step))) == rows {
			return textOf(child(index, "name"))
		}
	}
	return ""
}

// LostIndexError is for a copy of a table that cannot keep its RangeIndex.
func LostIndexError(index string) error {
	return fmt.Errorf("the index %q would be lost, because pandas stored it only as a range; "+
		"write the source again with to_parquet(index=True)", index)
}
