package celltext

import (
	"slices"

	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/parquet"
)

// Labels holds the class names of each column that Hugging Face calls a
// ClassLabel. A nil Labels shows every number as a number.
type Labels map[*parquet.Node][]string

// LabelsOf finds the columns of a schema that have classes.
func LabelsOf(schema *parquet.Schema, features card.Features) Labels {
	labels := Labels{}
	for _, column := range schema.Columns() {
		if !IsInteger(column) {
			continue
		}
		if names := features.Classes(FieldPath(column)...); names != nil {
			labels[column] = names
		}
	}
	return labels
}

// FieldPath returns the names that lead to a node, without those that only spell a
// list. It is how package card names a field.
func FieldPath(n *parquet.Node) (path []string) {
	for ; n.Parent() != nil; n = n.Parent() {
		if !IsWrapped(n) {
			path = append(path, n.Name)
		}
	}
	slices.Reverse(path)
	return path
}

func (l Labels) name(column *parquet.Node, value []byte) (string, bool) {
	names, class := l[column], parquet.Entry{Value: value}.Int()
	if class < 0 || class >= int64(len(names)) {
		return "", false
	}
	return names[class], true
}
