package filevalue

import (
	"slices"

	engine "github.com/parquetfs/parquetfs/internal/filevalue"
	table "github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/parquet"
)

// Column is a field of a schema that holds files. Get one from [Find].
type Column struct {
	// Node is the whole field: a group, a byte array, or a list of numbers.
	Node *parquet.Node
	// Inline is the column that holds the bytes, or nil if the group has none.
	Inline *parquet.Node
	// Path is the "path" of a Hugging Face group, and otherwise nil.
	Path *parquet.Node

	found *engine.Column
}

// Find returns the columns that hold files, in order. Given dotted paths, it looks
// only at and below those. If it finds none, the error lists the columns to choose from.
func Find(schema *parquet.Schema, paths ...string) ([]*Column, error) {
	found, err := engine.Find((*table.Schema)(schema), paths...)
	root := schema.Root()
	var columns []*Column
	for _, c := range found {
		columns = append(columns, &Column{Node: locate(root, c.Node), Inline: locate(root, c.Inline), Path: locate(root, c.Path), found: c})
	}
	return columns, err
}

// locate returns the node below root that stands for n. It goes by position,
// because two fields can have the same path.
func locate(root *parquet.Node, n *table.Node) *parquet.Node {
	switch {
	case n == nil:
		return nil
	case n.Parent() == nil:
		return root
	}
	return locate(root, n.Parent()).Children[slices.Index(n.Parent().Children, n)]
}

// Group describes an optional group with all of FILE's fields, for
// [parquet.NewSchema]. If annotated is set, the group has the FILE type, which few
// readers can open yet.
func Group(name string, annotated bool) *parquet.Node {
	// A schema is what turns the engine's nodes into public ones. This one is always valid.
	schema, _ := table.NewSchema(engine.Group(name, annotated))
	return (*parquet.Schema)(schema).Root().Children[0]
}
