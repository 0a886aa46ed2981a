// Package filevalue turns the values of a Parquet table into bytes, and bytes
// into values.
//
// A payload [Column] is a FILE group, a group that looks like one, Hugging
// Face's {bytes, path}, or a bare byte array. [Find] picks them out of a schema.
// A value's bytes are in one of three places:
//
//	inline set                 in a page of the column
//	offset and size, no uri    a self-reference: a range of the same file,
//	                           compressed and encrypted like the inline chunk
//	uri, perhaps with a range  another file
//
// A [Resolver] hides the difference: each [Value] opens as [Content], which has
// an exact size, reads at any offset, and checks bytes before it gives them out.
// A [Writer] places each payload by its length.
//
// Self-references are outside the published Parquet standard. Other readers see
// only their offset and size, and an engine that rewrites the table loses them.
package filevalue

import (
	engine "github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/parquet"
)

type (
	// Column is a Node that holds payloads, with those of its fields that it has:
	// URI, Offset, Size, ContentType, Checksum, Inline and Path.
	Column = engine.Column
	// Placement is where a value's bytes are.
	Placement = engine.Placement
	// Dialect is what the range of a self-reference holds. Drafts of the standard
	// differed, and nothing in a file says which it follows.
	Dialect = engine.Dialect
)

// The placements. A Value with either of the last two has an Err.
const (
	Inline        = engine.Inline
	SelfReference = engine.SelfReference
	External      = engine.External
	Invalid       = engine.Invalid    // its fields resolve to nothing
	Unreadable    = engine.Unreadable // its fields are damaged, or under a missing key
)

// The dialects.
const (
	Detect    = engine.Detect    // examine the file
	Raw       = engine.Raw       // the bytes themselves
	Inherited = engine.Inherited // compressed and encrypted like the inline chunk
)

// Group returns an optional group with all of FILE's fields, for a new schema.
// Few readers can yet open a file in which it is annotated.
func Group(name string, annotated bool) *parquet.Node { return engine.Group(name, annotated) }

// Find returns a schema's payload columns, in order: those at or below the dotted
// paths or, given none, all that have the shape. Finding none is an error that
// lists the columns there are.
func Find(schema *parquet.Schema, paths ...string) ([]*Column, error) {
	return engine.Find(schema, paths, "")
}
