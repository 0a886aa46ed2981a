package filevalue

import (
	"fmt"
	"slices"

	"github.com/parquetfs/parquetfs/internal/parquet"
)

// Reference is a value whose bytes are in another file, which Parquet neither
// compresses nor encrypts.
type Reference struct {
	// URI names the file, and is percent-encoded. A relative one starts from the
	// Parquet file's folder.
	URI string
	// Offset and Size give a range of the file. If both are 0, it is the whole file.
	Offset, Size int64
	// ContentType is the media type of the bytes, or "".
	ContentType string
	// Checksum is that of the bytes, such as "SHA-256:" and lower-case hex, or "".
	Checksum string
	// Rep is the repetition level, in a list or a map.
	Rep int
}

// TakesReferences reports whether the column can refer to a whole external file:
// it has a uri, and none of inline, offset and size is required.
func (c *Column) TakesReferences() bool {
	return c.URI != nil && !slices.ContainsFunc([]*parquet.Node{c.Inline, c.Offset, c.Size}, func(n *parquet.Node) bool {
		return n != nil && n.Repetition == parquet.Required
	})
}

// WriteReference adds an external reference. It does not look at the file, which
// the caller should make durable before the table. A content type or checksum that
// the column has no field for is left out. If it fails while the file's Err is nil,
// nothing was added.
func (w *Writer) WriteReference(r Reference) error {
	name, isRange := w.column.Node.Path(), r.Offset != 0 || r.Size != 0
	switch {
	case !w.column.TakesReferences():
		return fmt.Errorf("the column %s takes no external reference: it needs a uri, and inline, offset and size must not be required", name)
	case r.URI == "":
		return fmt.Errorf("an external reference in the column %s needs a URI", name)
	case r.Offset < 0 || isRange && r.Size <= 0:
		return fmt.Errorf("%d bytes at offset %d are not a valid range for an external reference in the column %s", r.Size, r.Offset, name)
	case isRange && w.column.Size == nil, r.Offset > 0 && w.column.Offset == nil:
		return fmt.Errorf("the column %s lacks the offset or size that a range needs; refer to a whole file", name)
	}
	var fields [fieldCount][]byte
	for field, text := range map[int]string{uriField: r.URI, contentTypeField: r.ContentType, checksumField: r.Checksum} {
		if text != "" {
			fields[field] = []byte(text)
		}
	}
	if isRange {
		fields[offsetField], fields[sizeField] = int64Value(r.Offset), int64Value(r.Size)
	}
	return w.appendFields(w.nodes, fields, r.Rep)
}
