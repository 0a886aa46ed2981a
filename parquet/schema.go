package parquet

import engine "github.com/parquetfs/parquetfs/internal/parquet"

type (
	// Schema is a tree of fields. Root returns its top, Columns its leaves, and
	// Find the node with a dotted path.
	Schema = engine.Schema
	// Node is a column or a group of fields, with a Name, Type, Repetition,
	// Annotation and Children. Once it is part of a Schema it must not change, and
	// MaxDef and MaxRep give its levels.
	Node = engine.Node
	// Type is how a column's values are stored.
	Type = engine.Type
	// Repetition is how often a node occurs in its parent.
	Repetition = engine.Repetition
	// Annotation is what a node's stored values mean.
	Annotation = engine.Annotation
	// Entry is a definition level Def, a repetition level Rep and, if Def is its
	// column's MaxDef, a Value.
	Entry = engine.Entry
)

// NewSchema makes a schema from copies of its top-level fields. A field from
// another schema keeps whatever its file said about it.
func NewSchema(fields ...*Node) (*Schema, error) { return engine.NewSchema(fields...) }

// The physical types, and Group for a node that has children instead.
const (
	Group             = engine.Group
	Boolean           = engine.Boolean
	Int32             = engine.Int32
	Int64             = engine.Int64
	Int96             = engine.Int96
	Float             = engine.Float
	Double            = engine.Double
	ByteArray         = engine.ByteArray
	FixedLenByteArray = engine.FixedLenByteArray
)

// The repetitions.
const (
	Required = engine.Required
	Optional = engine.Optional
	Repeated = engine.Repeated
)

// The annotations that a new node can be written with. A node that was read from
// a file may have another, and is written back with it.
const (
	Unannotated = engine.Unannotated
	AsString    = engine.AsString
	AsList      = engine.AsList
	AsMap       = engine.AsMap
	AsFile      = engine.AsFile
	AsTimestamp = engine.AsTimestamp
)
