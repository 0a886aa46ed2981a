package celltext

import (
	"strings"

	"github.com/parquetfs/parquetfs/internal/parquet"
)

// IsPair reports whether a node is the repeated key and value of a map.
func IsPair(n *parquet.Node) bool {
	return n.Repetition == parquet.Repeated && len(n.Children) > 0 && n.Parent() != nil && n.Parent().Annotation == parquet.AsMap
}

// HasScalarKey reports whether a node is a map's pair whose key is one value.
func HasScalarKey(n *parquet.Node) bool {
	return IsPair(n) && n.Children[0].Type != parquet.Group && n.Children[0].Repetition != parquet.Repeated
}

// IsWrapped reports whether a node's name is only part of how Parquet spells a
// list or a map, as "list" and "element" are in images.list.element.
func IsWrapped(n *parquet.Node) bool {
	parent := n.Parent()
	switch {
	case parent == nil || parent.Parent() == nil:
		return false
	case n.Repetition == parquet.Repeated && len(parent.Children) == 1 && (parent.Annotation == parquet.AsList || parent.Annotation == parquet.AsMap):
		return true
	case IsPair(parent):
		return n != parent.Children[0]
	}
	// Under these names, old writers meant a list of groups with one field.
	list := parent.Parent()
	return parent.Repetition == parquet.Repeated && len(parent.Children) == 1 && list.Annotation == parquet.AsList &&
		parent.Name != "array" && !strings.HasSuffix(parent.Name, "_tuple")
}

// IsInteger reports whether a column holds plain whole numbers.
func IsInteger(n *parquet.Node) bool {
	return (n.Type == parquet.Int32 || n.Type == parquet.Int64) && (n.Annotation == parquet.Unannotated || n.Annotation == parquet.AsUnsigned)
}

// IsText reports whether a column's bytes are promised to be UTF-8.
func IsText(n *parquet.Node) bool {
	return n.Annotation == parquet.AsString || n.Annotation == parquet.AsEnum || n.Annotation == parquet.AsJSON
}
