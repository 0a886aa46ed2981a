package parquet

import (
	"time"

	engine "github.com/parquetfs/parquetfs/internal/parquet"
)

// Node describes a field of a schema: a column, or a group of fields. Fill in
// Nodes to make a schema with [NewSchema]. To read or write a column, pass the
// Node that [Schema.Find] or [Schema.Columns] returns for it.
//
// A schema hands out copies of its nodes, so compare two by [Node.Path].
type Node struct {
	Name       string        // within its parent; it may hold dots
	Type       Type          // Group, unless the node is a column
	Repetition Repetition    // whether it can be null, or occur many times
	Annotation Annotation    // what the stored values mean
	Children   []*Node       // the fields of a Group
	Width      int           // the length of a FixedLenByteArray
	Scale      int           // the number of decimal places under AsDecimal
	Unit       time.Duration // what one counts for under AsTime and AsTimestamp

	original *engine.Node // nil unless the node came from a schema
}

func copyNode(n *engine.Node) *Node {
	if n == nil {
		return nil
	}
	return &Node{
		Name: n.Name, Type: Type(n.Type), Repetition: Repetition(n.Repetition), Annotation: Annotation(n.Annotation),
		Children: mapSlice(n.Children, copyNode), Width: n.Width, Scale: n.Scale, Unit: n.Unit, original: n,
	}
}

// describe returns n as a field for a new schema. Starting from the original
// keeps what its file said that a Node has no field for.
func (n *Node) describe() *engine.Node {
	field := *n.originalOrZero()
	field.Name, field.Width, field.Scale, field.Unit = n.Name, n.Width, n.Scale, n.Unit
	field.Type = engine.Type(n.Type)
	field.Repetition = engine.Repetition(n.Repetition)
	field.Annotation = engine.Annotation(n.Annotation)
	field.Children = mapSlice(n.Children, (*Node).describe)
	return &field
}

func (n *Node) originalOrZero() *engine.Node {
	if n.original == nil {
		return &engine.Node{}
	}
	return n.original
}

// column returns nil, which the engine reports as a missing column, for a node
// that is in no schema.
func (n *Node) column() *engine.Node {
	if n == nil {
		return nil
	}
	return n.original
}

// Path returns the names from the top of the node's schema down to it, joined by dots.
func (n *Node) Path() string { return n.originalOrZero().Path() }

// MaxDef returns the definition level at which the node is not null.
func (n *Node) MaxDef() int { return n.originalOrZero().MaxDef() }

// MaxRep returns the number of repeated nodes from the top of the schema down to this one.
func (n *Node) MaxRep() int { return n.originalOrZero().MaxRep() }

// Schema is the tree of fields that all rows of a file have.
type Schema engine.Schema

// NewSchema makes a schema from its top-level fields. A field may come from
// another schema, and then keeps all that its file said about it.
func NewSchema(fields ...*Node) (*Schema, error) {
	schema, err := engine.NewSchema(mapSlice(fields, (*Node).describe)...)
	return (*Schema)(schema), err
}

// Root returns the group that holds the top-level fields.
func (s *Schema) Root() *Node { return copyNode((*engine.Schema)(s).Root()) }

// Columns returns the leaves of the tree, in the order of a row group's chunks.
func (s *Schema) Columns() []*Node { return mapSlice((*engine.Schema)(s).Columns(), copyNode) }

// Find returns the node with a dotted path, such as "image.bytes", or nil.
func (s *Schema) Find(path string) *Node { return copyNode((*engine.Schema)(s).Find(path)) }

// Type is how a column's values are stored.
type Type int32

// The physical types, and Group for a node that has children instead.
const (
	Group Type = iota
	Boolean
	Int32
	Int64
	Int96
	Float
	Double
	ByteArray
	FixedLenByteArray
)

// String returns the type's name in a printed schema, such as "binary".
func (t Type) String() string { return engine.Type(t).String() }

// Repetition is how often a node occurs in its parent.
type Repetition int32

// The repetitions.
const (
	Required Repetition = iota
	Optional
	Repeated
)

// String returns "required", "optional" or "repeated".
func (r Repetition) String() string { return engine.Repetition(r).String() }

// Annotation says what a node's stored values mean.
type Annotation int32

// The annotations. A new node can have any but AsUnsigned and AsOther. A node
// that was read from a file is written back with whatever it had.
const (
	Unannotated Annotation = iota
	AsString
	AsList
	AsMap
	AsFile
	AsTimestamp
	AsEnum
	AsJSON
	AsDecimal
	AsDate
	AsTime
	AsUnsigned
	AsUUID
	AsFloat16
	AsOther // one that this package does not interpret
)

// String returns a name such as "STRING", or "" for Unannotated.
func (a Annotation) String() string { return engine.Annotation(a).String() }

func mapSlice[From, To any](items []From, convert func(From) To) (converted []To) {
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}
