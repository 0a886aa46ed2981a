package filevalue

import (
	"fmt"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/setting"
)

// Column is a node of a schema that holds payloads.
type Column struct {
	// Node is the group, the byte array itself, or a list of 8-bit integers.
	Node *parquet.Node
	// The fields of a FILE group; nil for any that it lacks. Inline is also a
	// bare byte array, the bytes of a Hugging Face group, and the integers of a list.
	URI, Offset, Size, ContentType, Checksum, Inline *parquet.Node
	// Path is the other field of a Hugging Face group.
	Path *parquet.Node
	// SamplingRate is nil unless Inline holds samples of audio.
	SamplingRate *parquet.Node
}

// Group returns an optional group with all of FILE's fields, for a new schema.
// Few readers can yet open a file in which it is annotated.
func Group(name string, annotated bool) *parquet.Node {
	field := func(name string, t parquet.Type, annotation parquet.Annotation) *parquet.Node {
		return &parquet.Node{Name: name, Type: t, Repetition: parquet.Optional, Annotation: annotation}
	}
	group := field(name, parquet.Group, parquet.Unannotated)
	if annotated {
		group.Annotation = parquet.AsFile
	}
	group.Children = []*parquet.Node{
		field("uri", parquet.ByteArray, parquet.AsString),
		field("offset", parquet.Int64, parquet.Unannotated),
		field("size", parquet.Int64, parquet.Unannotated),
		field("content_type", parquet.ByteArray, parquet.AsString),
		field("checksum", parquet.ByteArray, parquet.AsString),
		field("inline", parquet.ByteArray, parquet.Unannotated),
	}
	return group
}

// Find returns a schema's payload columns, in order: those at or below the dotted
// paths or, given none, all that have the shape. Finding none is an error that
// lists the columns there are.
func Find(schema *parquet.Schema, paths ...string) ([]*Column, error) {
	return FindExcept(schema, "", paths...)
}

// FindExcept is Find for a table whose files are named by the column with the
// path nameColumn, which is therefore not taken for a payload.
func FindExcept(schema *parquet.Schema, nameColumn string, picks ...string) ([]*Column, error) {
	if len(picks) == 0 {
		if found := findBelow(schema.Root(), nameColumn); found != nil {
			return found, nil
		}
		if found := findFallback(schema.Root(), nameColumn); found != nil {
			return found, nil
		}
		return nil, fmt.Errorf("no column holds files; %s", columnChoices(schema))
	}
	var found []*Column
	for _, pick := range picks {
		node := schema.Find(pick)
		if node == nil {
			return nil, fmt.Errorf("there is no column %q; %s", pick, columnChoices(schema))
		}
		below := findBelow(node, "")
		if below == nil {
			below = audioGroups(node)
		}
		if below == nil {
			below = bareColumns(node, func(n *parquet.Node) bool { return n == node || !isMapKey(n) })
		}
		if below == nil {
			below = byteLists(node)
		}
		if below == nil {
			return nil, fmt.Errorf("the column %q holds no bytes; %s", pick, columnChoices(schema))
		}
		for _, column := range below {
			if !slices.ContainsFunc(found, func(c *Column) bool { return c.Node == column.Node }) {
				found = append(found, column)
			}
		}
	}
	return found, nil
}

func findBelow(top *parquet.Node, nameColumn string) []*Column {
	if groups := findGroups(top); groups != nil {
		return groups
	}
	binary := bareColumns(top, func(n *parquet.Node) bool {
		return isEligible(n, nameColumn) && n.Annotation == parquet.Unannotated && naming.ColumnRank(n.Name) < 0
	})
	if binary != nil {
		return binary
	}
	return bareColumns(top, func(n *parquet.Node) bool { return isEligible(n, nameColumn) && naming.IsTextColumn(n.Name) })
}

// findFallback applies the rules for a table in which findBelow finds nothing.
func findFallback(top *parquet.Node, nameColumn string) []*Column {
	if text := bareColumns(top, func(n *parquet.Node) bool { return isEligible(n, nameColumn) && strings.EqualFold(n.Name, "contents") }); text != nil {
		return text
	}
	return byteLists(top)
}

func isEligible(n *parquet.Node, nameColumn string) bool {
	return n.Type == parquet.ByteArray && !isMapKey(n) && !insideOpaqueGroup(n) && (nameColumn == "" || n.Path() != nameColumn)
}

func findGroups(n *parquet.Node) (found []*Column) {
	if column := asGroup(n); column != nil {
		return []*Column{column}
	}
	for _, child := range n.Children {
		found = append(found, findGroups(child)...)
	}
	return found
}

// asGroup recognises a FILE group, annotated or not, and a Hugging Face group.
func asGroup(n *parquet.Node) *Column {
	if n.Type != parquet.Group || n.Parent() == nil {
		return nil
	}
	fitting := 0
	field := func(name string, t parquet.Type) *parquet.Node {
		child := n.Child(name)
		switch {
		case child == nil || child.Repetition == parquet.Repeated:
		case child.Type == t:
			fitting++
			return child
		case child.Type == parquet.Int32 && child.Annotation == parquet.AsOther:
			// Arrow gives this type to a field that was null in every row.
			fitting++
		}
		return nil
	}
	c := &Column{
		Node: n, URI: field("uri", parquet.ByteArray), Offset: field("offset", parquet.Int64), Size: field("size", parquet.Int64),
		ContentType: field("content_type", parquet.ByteArray), Checksum: field("checksum", parquet.ByteArray),
		Inline: field("inline", parquet.ByteArray),
	}
	if n.Annotation == parquet.AsFile && len(c.Fields()) > 0 ||
		fitting == len(n.Children) && (c.Inline != nil || c.URI != nil && (c.Checksum != nil || c.ContentType != nil)) {
		return c
	}
	fitting = 0
	c = &Column{Node: n, Inline: field("bytes", parquet.ByteArray), Path: field("path", parquet.ByteArray)}
	if fitting == 2 && len(n.Children) == 2 && (c.Inline != nil || c.Path != nil) {
		return c
	}
	return nil
}

// Fields lists the FILE fields that a column has, which a Writer fills in.
func (c *Column) Fields() []*parquet.Node {
	return slices.DeleteFunc([]*parquet.Node{c.URI, c.Offset, c.Size, c.ContentType, c.Checksum, c.Inline},
		func(n *parquet.Node) bool { return n == nil })
}

func bareColumns(top *parquet.Node, wanted func(*parquet.Node) bool) (found []*Column) {
	for _, n := range top.Columns() {
		if (n.Type == parquet.ByteArray || n.Type == parquet.FixedLenByteArray) && wanted(n) {
			found = append(found, &Column{Node: n, Inline: n})
		}
	}
	return found
}

func isMapKey(n *parquet.Node) bool {
	pair := n.Parent()
	return pair.Repetition == parquet.Repeated && pair.Children[0] == n && pair.Parent() != nil && pair.Parent().Annotation == parquet.AsMap
}

// insideOpaqueGroup is true of the byte arrays that make up a VARIANT.
func insideOpaqueGroup(n *parquet.Node) bool {
	for n = n.Parent(); n != nil; n = n.Parent() {
		if n.Annotation == parquet.AsOther {
			return true
		}
	}
	return false
}

func columnChoices(schema *parquet.Schema) string {
	const most = 40
	var paths []string
	for _, column := range slices.Concat(audioGroups(schema.Root()), bareColumns(schema.Root(), func(*parquet.Node) bool { return true }), byteLists(schema.Root())) {
		paths = append(paths, column.Node.Path())
		if len(paths) == most {
			paths = append(paths, "...")
			break
		}
	}
	if paths == nil {
		return fmt.Sprintf("the table has no binary or text column for %v to take, so there is nothing to show", setting.Columns)
	}
	return fmt.Sprintf("%v can take %s", setting.Columns, strings.Join(paths, ", "))
}
