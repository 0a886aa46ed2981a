package lake

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/parquet"
)

// Project gives a data file some fields of its table: their names, order and types
// at every depth, whatever the file stores. added names those that are partition
// values.
func (file *File) Project(fields []Field, stored *parquet.File) (columns []parquet.Projection, added []string, err error) {
	root := stored.Schema().Root()
	if !hasIDs(root) && !slices.ContainsFunc(fields, func(f Field) bool { return len(f.StoredNames) > 0 }) {
		return nil, nil, errors.New("its columns have no field ids, and the table has no name mapping to find them by; " +
			"rewrite it with the table's engine")
	}
	columns, err = file.projectFields(fields, root, "")
	for _, column := range columns {
		if column.Constant != nil && file.partition(column.Name) != nil {
			added = append(added, column.Name)
		}
	}
	return columns, added, err
}

func (file *File) partition(path string) *Partition {
	i := slices.IndexFunc(file.Partition, func(p Partition) bool { return p.Column == path })
	if i < 0 {
		return nil
	}
	return &file.Partition[i]
}

// projectFields finds the fields of a struct in a stored group. prefix leads their paths.
func (file *File) projectFields(fields []Field, group *parquet.Node, prefix string) ([]parquet.Projection, error) {
	var all []parquet.Projection
	for _, f := range fields {
		path := prefix + f.Name
		node, partition := f.In(group), file.partition(path)
		var p parquet.Projection
		var err error
		switch {
		case partition != nil && (node == nil || partition.Overrides):
			p, err = f.Constant(partition.Value)
		case node == nil:
			p, err = f.Constant(f.Default)
		case node.Repetition != parquet.Repeated || node.Annotation == parquet.AsList:
			p, err = file.project(f, node, path)
		case f.Type == List: // a repeated field with no group around it
			p, err = file.project(f.Fields[0], node, path)
		default:
			err = fmt.Errorf("the table says that %s is a %s, but the file stores a list; restore the file", path, f.Type)
		}
		if err != nil {
			return nil, err
		}
		p.Name = f.Name
		if f.WritesID && p.From != nil {
			p.As = cmp.Or(p.As, p.From).With(parquet.Details{FieldID: &f.ID})
		}
		all = append(all, p)
	}
	return all, nil
}

// project shows one occurrence of a stored node as a field.
func (file *File) project(f Field, node *parquet.Node, path string) (p parquet.Projection, err error) {
	p.From = node
	isGroup := node.Type == parquet.Group
	isCollection := len(node.Children) == 1 && node.Children[0].Repetition == parquet.Repeated
	isNested := f.Type == Struct || f.Type == List || f.Type == Map || f.Type == Variant
	as := primitive(f.Type)
	switch {
	case as == nil && !isNested, f.Type == Struct && len(f.Fields) == 0:
		// Nothing says what it should be.
	case holdsOnlyNulls(node):
		return f.Constant(Value{})
	case as != nil && !isGroup:
		p.As, p.Convert = as, conversion(node, as, f.Type)
	case f.Type == Variant && isGroup:
		p.As = &parquet.Node{Annotation: parquet.AsOther}
	case f.Type == Struct && isGroup && node.Annotation != parquet.AsList && node.Annotation != parquet.AsMap:
		if node.Annotation != parquet.AsFile {
			p.As = &parquet.Node{}
		}
		p.Fields, err = file.projectFields(f.Fields, node, path+".")
	case f.Type == List && isCollection:
		return file.projectList(f.Fields[0], node, path)
	case f.Type == Map && isCollection && len(node.Children[0].Children) > 0:
		return file.projectMap(f.Fields[0], f.Fields[1], node, path)
	default:
		err = fmt.Errorf("the table says that %s is a %s, but the file stores %s; restore the file", path, f.Type, describe(node))
	}
	return p, err
}

// holdsOnlyNulls matches the type that Arrow gives a column with no values.
func holdsOnlyNulls(n *parquet.Node) bool {
	return n.Type == parquet.Int32 && n.Annotation == parquet.AsOther && n.Repetition == parquet.Optional
}

func describe(n *parquet.Node) string {
	if n.Annotation == parquet.Unannotated {
		return "a plain " + n.Type.String()
	}
	return fmt.Sprintf("a %v (%v)", n.Type, n.Annotation)
}

// projectList gives the levels of a list their standard names, since writers differ.
func (file *File) projectList(element Field, node *parquet.Node, path string) (parquet.Projection, error) {
	list := parquet.Projection{From: node, As: &parquet.Node{Annotation: parquet.AsList}}
	repeated := node.Children[0]
	if isElement(repeated, element) {
		inner, err := file.project(element, repeated, path+".element")
		inner.Name = "array" // by which every reader knows a list of two levels
		list.Fields = []parquet.Projection{inner}
		return list, err
	}
	inner, err := file.project(element, repeated.Children[0], path+".element")
	inner.Name = "element"
	list.Fields = []parquet.Projection{{Name: "list", From: repeated, Fields: []parquet.Projection{inner}}}
	return list, err
}

// isElement reports whether a list is of the older kind, whose repeated node is its element.
func isElement(repeated *parquet.Node, element Field) bool {
	if len(repeated.Children) != 1 || repeated.Children[0].Repetition == parquet.Repeated {
		return true
	}
	return element.Type == Struct && (repeated.Name == "array" || strings.HasSuffix(repeated.Name, "_tuple"))
}

func (file *File) projectMap(key, value Field, node *parquet.Node, path string) (p parquet.Projection, err error) {
	pair := node.Children[0]
	keys, err := file.project(key, pair.Children[0], path+".key")
	if err != nil {
		return p, err
	}
	values := parquet.Projection{Constant: value.Node()}
	if len(pair.Children) > 1 {
		values, err = file.project(value, pair.Children[1], path+".value")
	}
	keys.Name, values.Name = "key", "value"
	pairs := parquet.Projection{Name: "key_value", From: pair, As: &parquet.Node{}, Fields: []parquet.Projection{keys, values}}
	return parquet.Projection{From: node, As: &parquet.Node{Annotation: parquet.AsMap}, Fields: []parquet.Projection{pairs}}, err
}

// RequiredIn returns the nodes below a projected group that could be null, and that the
// table says must not be.
func RequiredIn(group *parquet.Node, fields []Field) (required []*parquet.Node) {
	for _, f := range fields {
		if n := group.Child(f.Name); n != nil {
			required = append(required, f.requiredAt(n)...)
		}
	}
	return required
}

func (f Field) requiredAt(n *parquet.Node) (required []*parquet.Node) {
	if f.IsRequired && n.Repetition == parquet.Optional {
		required = append(required, n)
	}
	switch {
	case f.Type == Struct:
		return append(required, RequiredIn(n, f.Fields)...)
	case f.Type == List && n.Annotation != parquet.AsList: // it is its own element
		return append(required, f.Fields[0].requiredAt(n)...)
	case f.Type == List:
		element := cmp.Or(n.Child("array"), n.Children[0].Child("element"))
		return append(required, f.Fields[0].requiredAt(element)...)
	case f.Type == Map:
		pair := n.Children[0]
		return slices.Concat(required, f.Fields[0].requiredAt(pair.Children[0]), f.Fields[1].requiredAt(pair.Children[1]))
	}
	return required
}
