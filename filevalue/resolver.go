package filevalue

import (
	"io"

	engine "github.com/parquetfs/parquetfs/internal/filevalue"
	table "github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/parquet"
)

// Options configures a [Resolver].
type Options struct {
	// SelfRefs gives the file's dialect, which is otherwise detected.
	SelfRefs Dialect
	// NoVerify skips checksums.
	NoVerify bool
	// External opens the file that a value refers to. The reference is a URI or, if
	// isPath is set, a Hugging Face path. A table may come from anyone, so this
	// function must decide what may be read. If it is nil, no reference is followed.
	External func(reference string, isPath bool) (Target, error)
}

// Target is the file that an external reference points to.
type Target struct {
	Data    io.ReaderAt // the whole file
	Size    int64       // of the whole file
	ETag    string      // if there is one, it is compared with an ETAG checksum
	Version string      // must change when the bytes do, so that they are checked again
}

// Resolver finds the bytes of one file's values. It is safe for concurrent use.
type Resolver engine.Resolver

// NewResolver returns a resolver for a file.
func NewResolver(file *parquet.File, options Options) *Resolver {
	settings := engine.Options{SelfRefs: engine.Dialect(options.SelfRefs), NoVerify: options.NoVerify}
	if options.External != nil {
		settings.External = func(reference string, isPath bool) (engine.Target, error) {
			target, err := options.External(reference, isPath)
			return engine.Target(target), err
		}
	}
	return (*Resolver)(engine.NewResolver((*table.File)(file), settings))
}

// Dialect says what the range of a self-reference holds. A file uses one dialect
// throughout, but does not record which.
type Dialect int

// The dialects.
const (
	// Detect asks for the file to be examined. As an answer, it means that the file
	// reads the same in both dialects.
	Detect Dialect = iota
	// Raw ranges hold the bytes themselves.
	Raw
	// Inherited ranges are compressed and encrypted like the inline column of their
	// row group.
	Inherited
)

// String returns "raw", "inherited", or "none" for Detect.
func (d Dialect) String() string { return engine.Dialect(d).String() }

// Dialect returns the file's dialect. The first call may have to examine the file.
func (r *Resolver) Dialect() (Dialect, error) {
	dialect, err := (*engine.Resolver)(r).Dialect()
	return Dialect(dialect), err
}

// Cursor reads the values of one column, at any row. It is not safe for concurrent
// use, but the [Content] that it opens is.
type Cursor engine.Cursor

// Cursor returns a cursor over a column that was found in the file's schema.
func (r *Resolver) Cursor(column *Column) *Cursor {
	return (*Cursor)((*engine.Resolver)(r).Cursor(column.found))
}

// Row returns the values of a row that are not null: at most one, unless the column
// is in a list or a map. A value that cannot be read is returned with an Err, so that
// it is never mistaken for a null. Row itself fails only if it cannot tell how long a
// list is.
func (c *Cursor) Row(row int64) ([]Value, error) {
	found, err := (*engine.Cursor)(c).Row(row)
	var values []Value
	for _, v := range found {
		values = append(values, Value{
			Row: v.Row, Entry: v.Entry, Placement: Placement(v.Placement), Offset: v.Offset, Size: v.Size,
			URI: v.URI, ContentType: v.ContentType, Checksum: v.Checksum, Path: v.Path, Err: v.Err,
		})
	}
	return values, err
}

// Open finds a value's bytes and their length. It reads as little as it can, so a
// damaged value may open, and then fail when it is read.
func (c *Cursor) Open(v Value) (*Content, error) {
	content, err := (*engine.Cursor)(c).Open(engine.Value{
		Row: v.Row, Entry: v.Entry, Placement: engine.Placement(v.Placement), Offset: v.Offset, Size: v.Size,
		URI: v.URI, ContentType: v.ContentType, Checksum: v.Checksum, Path: v.Path, Err: v.Err,
	})
	return (*Content)(content), err
}

// Value describes one file of a row. [Cursor.Open] gives its bytes.
type Value struct {
	Row                              int64     // counted from the start of the table
	Entry                            int       // its position in its row's list or map, nulls included; else 0
	Placement                        Placement // where its bytes are
	Offset, Size                     int64     // the stored range of a reference; see Content.Size for the length
	URI, ContentType, Checksum, Path string    // its fields; "" for one that is not set
	Err                              error     // why it cannot be opened
}

// ToEnd is the Size of a [Value] that refers to a whole external file.
const ToEnd = engine.ToEnd

// Placement says where a value's bytes are.
type Placement int

// The placements. A value that is Invalid or Unreadable has an Err.
const (
	Inline        Placement = iota // in a page
	SelfReference                  // in a range of the same file
	External                       // in another file
	Invalid                        // its fields contradict each other, or point nowhere
	Unreadable                     // its fields are damaged, or their key is missing
)

// String returns a name such as "inline" or "self-reference".
func (p Placement) String() string { return engine.Placement(p).String() }

// Content is the bytes of a value. It is safe for concurrent use. To read it as a
// stream, use io.NewSectionReader(content, 0, content.Size()).
type Content engine.Content

// Size returns the exact length.
func (c *Content) Size() int64 { return (*engine.Content)(c).Size() }

// ReadAt implements [io.ReaderAt]. If the value has a checksum, the first call may
// read the whole value to check it.
func (c *Content) ReadAt(p []byte, offset int64) (int, error) {
	return (*engine.Content)(c).ReadAt(p, offset)
}
