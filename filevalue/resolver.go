package filevalue

import (
	engine "github.com/parquetfs/parquetfs/internal/filevalue"
	parquetengine "github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/parquet"
)

type (
	// Options configures a Resolver. External opens the targets of external
	// references; since a table may come from anyone, none is followed without it.
	Options = engine.Options
	// Target is the Data and Size of the file that an external reference points to.
	Target = engine.Target
	// Resolver makes a Cursor for each column of one file. It is safe for concurrent
	// use.
	Resolver = engine.Resolver
	// Cursor lists the values of any Row, and can Open each. It is not safe for
	// concurrent use.
	Cursor = engine.Cursor
	// Value is the Placement and the fields of a value that is not null, before its
	// bytes are touched. If it cannot be opened, Err says why.
	Value = engine.Value
	// Content is the bytes of a value, as an io.ReaderAt with a Size. It is safe for
	// concurrent use.
	Content = engine.Content
)

// ToEnd is the Size of a Value that refers to a whole external file.
const ToEnd = engine.ToEnd

// NewResolver returns a resolver for a file. Its cursors share a cache of 32 MiB.
func NewResolver(file *parquet.File, options Options) *Resolver {
	return engine.NewResolver((*parquetengine.File)(file), options)
}
