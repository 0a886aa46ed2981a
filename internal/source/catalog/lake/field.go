package lake

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/parquet"
)

// Field is a column of a table, or a part of one.
type Field struct {
	Name string
	// Type is a primitive's name in Iceberg's spelling, or Struct, List or Map.
	Type string
	// Fields holds a struct's fields, a list's element, or a map's key and value.
	Fields []Field

	// ID finds the field in a data file that has field ids, if ByID is set.
	ID   int32
	ByID bool
	// StoredNames find it otherwise.
	StoredNames []string
	// Default is its value in a file that does not store it.
	Default Value
}

// The types that have Fields.
const (
	Struct = "struct"
	List   = "list"
	Map    = "map"
)

// MaxDepth bounds the nesting of a schema.
const MaxDepth = 64

// ErrTooDeep is the error for a schema that is nested past MaxDepth.
var ErrTooDeep = fmt.Errorf("its schema is nested over the limit of %d levels", MaxDepth)

// HoldsBytes reports whether a field is binary, or has a part that is.
func (f Field) HoldsBytes() bool {
	return f.Type == "binary" || slices.ContainsFunc(f.Fields, Field.HoldsBytes)
}

// In returns the child of a stored group that holds the field, or nil.
func (f Field) In(group *parquet.Node) *parquet.Node {
	byID := f.ByID && hasIDs(group)
	var otherCase *parquet.Node
	for _, child := range group.Children {
		id, hasID := child.FieldID()
		switch {
		case byID:
			if hasID && id == f.ID {
				return child
			}
		case slices.Contains(f.StoredNames, child.Name):
			return child
		case !f.ByID && slices.ContainsFunc(f.StoredNames, func(name string) bool { return strings.EqualFold(name, child.Name) }):
			otherCase = child
		}
	}
	return otherCase
}

func hasIDs(group *parquet.Node) bool {
	return slices.ContainsFunc(group.Children, func(child *parquet.Node) bool {
		_, has := child.FieldID()
		return has
	})
}

// Fill returns what a file's rows have in a top-level field that it does not store.
func (file *File) Fill(f Field) (value Value, from *Partition) {
	for i := range file.Partition {
		if p := &file.Partition[i]; p.Column == f.Name {
			return p.Value, p
		}
	}
	return f.Default, nil
}

// Project gives a data file the table's columns. added names those that are
// partition values.
func (t *Table) Project(file *File, stored *parquet.File) (columns []parquet.Projection, added []string, err error) {
	root := stored.Schema().Root()
	if !hasIDs(root) && !slices.ContainsFunc(t.Fields, func(f Field) bool { return len(f.StoredNames) > 0 }) {
		return nil, nil, errors.New("its columns have no field ids, and the table has no name mapping to find them by; " +
			"rewrite it with the table's engine")
	}
	for _, f := range t.Fields {
		value, partition := file.Fill(f)
		if node := f.In(root); node != nil && (partition == nil || !partition.Overrides) {
			column, kept, err := f.project(node)
			if err != nil {
				return nil, nil, err
			}
			if kept {
				column.Name = f.Name
				columns = append(columns, column)
				continue
			}
		}
		column, err := f.Constant(value)
		if err != nil {
			return nil, nil, err
		}
		if columns = append(columns, column); partition != nil {
			added = append(added, f.Name)
		}
	}
	return columns, added, nil
}

// project renames what is inside a stored field. It keeps nothing of a struct
// whose stored fields have all been dropped.
func (f Field) project(node *parquet.Node) (p parquet.Projection, kept bool, err error) {
	p.From = node
	switch {
	case len(f.Fields) == 0 || f.Type == List && node.Repetition == parquet.Repeated && node.Type != parquet.Group:
		return p, true, nil
	case node.Type != parquet.Group:
		return p, false, fmt.Errorf("the table says that %s is a %s, but the file stores a plain %v; restore the file", f.Name, f.Type, node.Type)
	case f.Type == Struct:
		return f.projectStruct(node)
	case len(node.Children) != 1: // a repeated group that is the list and its element at once
		return f.Fields[0].project(node)
	}
	repeated := node.Children[0]
	inner := parquet.Projection{From: repeated}
	if f.Type == List && (len(repeated.Children) != 1 || !celltext.IsWrapped(repeated.Children[0])) {
		inner, kept, err = f.Fields[0].project(repeated) // an older list, of two levels
		p.Fields = []parquet.Projection{inner}
		return p, kept, err
	}
	for i, child := range repeated.Children[:min(len(repeated.Children), len(f.Fields))] {
		part, kept, err := f.Fields[i].project(child)
		if !kept {
			return p, false, err
		}
		inner.Fields = append(inner.Fields, part)
	}
	p.Fields = []parquet.Projection{inner}
	return p, true, nil
}

func (f Field) projectStruct(node *parquet.Node) (parquet.Projection, bool, error) {
	p := parquet.Projection{From: node}
	for _, field := range f.Fields {
		child := field.In(node)
		if child == nil && field.Default.Valid {
			return p, false, Unsupported("the nested field %s.%s has a default value", f.Name, field.Name)
		}
		if child == nil {
			continue
		}
		part, kept, err := field.project(child)
		if err != nil {
			return p, false, err
		}
		if part.Name = field.Name; kept {
			p.Fields = append(p.Fields, part)
		}
	}
	return p, p.Fields != nil, nil
}
