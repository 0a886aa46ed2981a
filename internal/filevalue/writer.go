package filevalue

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash"
	"io"
	"math"

	"github.com/parquetfs/parquetfs/internal/checksum"
	"github.com/parquetfs/parquetfs/internal/parquet"
)

// WriterOptions configures a Writer.
type WriterOptions struct {
	// Threshold is the length of the longest inline payload. By default it is the
	// page size for a group annotated FILE, and no payload of any other column
	// becomes a self-reference.
	Threshold *int64
	// SelfRefs is Raw to add to a file of that dialect. The default is Inherited,
	// which a FILE group without an inline field cannot have.
	SelfRefs Dialect
}

// Payload is the bytes of one value: Bytes, unless Reader is set.
type Payload struct {
	Bytes       []byte             // the value, in memory
	Sum         *[sha256.Size]byte // the SHA-256 of Bytes, if the caller has it already
	Reader      io.ReaderAt        // the value, which is streamed if it is long; a method like [Content.Data] spares its holes
	Size        int64              // of Reader
	ContentType string             // its media type, or ""
	Rep         int                // its repetition level, in a list or a map
}

// Placed says what became of a payload.
type Placed struct {
	// Placement is Inline or SelfReference.
	Placement Placement
	// Offset and Size are the stored range of a self-reference.
	Offset, Size int64
	// Sum is the SHA-256 of the bytes that were stored or, if they are mostly holes,
	// of their data and its places.
	Sum [sha256.Size]byte
}

// Writer writes the values of one column. It fills in the FILE fields; the
// caller writes the row's other columns, and a Hugging Face group's path.
type Writer struct {
	file      *parquet.Writer
	column    *Column
	nodes     [fieldCount]*parquet.Node
	threshold int64
	raw       bool
	selfRefs  int64
	scratch   []byte
	digest    []byte // of the payload that was placed last
}

// NewWriter returns a writer for a column that was found in file's schema. That
// file's options should mark the column's Inline as a payload.
func NewWriter(file *parquet.Writer, column *Column, options WriterOptions) *Writer {
	w := &Writer{file: file, column: column, nodes: column.byField(), threshold: math.MaxInt64, raw: options.SelfRefs == Raw}
	w.nodes[pathField] = nil
	switch {
	case column.Offset == nil || column.Size == nil: // it has no place for a range
	case column.Inline == nil: // every payload is a raw range, if those are allowed
		if w.raw || column.Node.Annotation != parquet.AsFile {
			w.threshold = -1
		}
		w.raw = true
	case column.Inline.Repetition == parquet.Required: // every payload must be inline
	case options.Threshold != nil:
		w.threshold = *options.Threshold
	case column.Node.Annotation == parquet.AsFile:
		w.threshold = file.Options().PageSize
	}
	return w
}

// SelfReferences counts the self-references written or copied so far.
func (w *Writer) SelfReferences() int64 { return w.selfRefs }

// MaxSize is the length of the longest payload that Write is sure to take, as
// it does every shorter one. It is -1 for a column that has no place for bytes.
func (w *Writer) MaxSize() int64 {
	if w.column.Inline == nil {
		if w.raw && w.threshold < 0 {
			return math.MaxInt64
		}
		return -1
	}
	inline := w.file.Column(w.column.Inline)
	switch {
	case w.threshold > inline.MaxValueSize():
		return inline.MaxValueSize()
	case w.raw:
		return math.MaxInt64
	}
	return inline.MaxSelfReferenceSize()
}

// Write adds a value, inline or as a self-reference. If it fails while the
// file's Err is nil, the payload was unreadable or too large, and nothing was added.
func (w *Writer) Write(p Payload) (Placed, error) {
	placed, err := w.place(p)
	if err != nil {
		return Placed{}, err
	}
	// One buffer holds both texts, so that a row allocates nothing.
	w.scratch = checksum.AppendDigest(w.scratch[:0], w.digest)
	w.scratch = append(w.scratch, p.ContentType...)
	var fields [fieldCount][]byte
	fields[checksumField] = w.scratch[:len(w.scratch)-len(p.ContentType)]
	if p.ContentType != "" {
		fields[contentTypeField] = w.scratch[len(fields[checksumField]):]
	}
	if placed.Placement == SelfReference {
		w.selfRefs++
		fields[offsetField], fields[sizeField] = int64Value(placed.Offset), int64Value(placed.Size)
	}
	nodes := w.nodes
	if placed.Placement == Inline {
		nodes[inlineField] = nil // place has appended it
	}
	if err := w.appendFields(nodes, fields, p.Rep); err != nil {
		return Placed{}, err
	}
	return placed, nil
}

// appendFields adds an entry to each node that is not nil.
func (w *Writer) appendFields(nodes [fieldCount]*parquet.Node, values [fieldCount][]byte, rep int) error {
	for field, node := range nodes {
		if node == nil {
			continue
		}
		if err := w.file.Column(node).Append(fieldEntry(node, rep, values[field])); err != nil {
			return err
		}
	}
	return nil
}

func int64Value(n int64) []byte { return binary.LittleEndian.AppendUint64(nil, uint64(n)) }

// fieldEntry is a field of a group that is not null. A nil value leaves it
// unset, or as good as unset if the field is required.
func fieldEntry(node *parquet.Node, rep int, value []byte) parquet.Entry {
	e := parquet.Entry{Def: node.MaxDef(), Rep: rep, Value: value}
	switch {
	case value != nil:
	case node.Repetition != parquet.Required:
		e.Def--
	case node.Type == parquet.Int64:
		e.Value = int64Value(0)
	}
	return e
}

// place stores the bytes, hashing exactly what it stores.
func (w *Writer) place(p Payload) (placed Placed, err error) {
	if p.Reader == nil {
		p.Size = int64(len(p.Bytes))
	}
	if p.Size <= w.threshold && w.column.Inline == nil {
		return placed, fmt.Errorf("the column %s has no place for bytes, only for external references", w.column.Node.Path())
	}
	if p.Reader == nil && p.Size <= w.threshold {
		if p.Sum == nil {
			p.Sum = new(sha256.Sum256(p.Bytes))
		}
		w.digest = append(w.digest[:0], p.Sum[:]...)
		entry := parquet.Entry{Def: w.column.Inline.MaxDef(), Rep: p.Rep, Value: p.Bytes}
		return Placed{Sum: *p.Sum}, w.file.Column(w.column.Inline).AppendHashed(entry, p.Sum)
	}
	if p.Reader == nil {
		p.Reader = bytes.NewReader(p.Bytes)
	}
	hash, err := checksum.New(p.Reader, p.Size)
	if err != nil {
		return placed, err
	}
	if p.Size <= w.threshold {
		err = w.file.Column(w.column.Inline).AppendFrom(p.Rep, p.Reader, p.Size, hash)
	} else {
		placed, err = w.writeSelfReference(io.NewSectionReader(p.Reader, 0, p.Size), p.Size, hash)
	}
	w.digest = hash.Sum(w.digest[:0])
	copy(placed.Sum[:], w.digest)
	return placed, err
}

func (w *Writer) writeSelfReference(value io.Reader, size int64, sum hash.Hash) (placed Placed, err error) {
	placed = Placed{Placement: SelfReference, Size: size}
	if w.raw {
		placed.Offset, err = w.file.WriteRange(io.TeeReader(value, sum), size)
	} else {
		placed.Offset, placed.Size, err = w.file.Column(w.column.Inline).WriteSelfReference(value, size, sum)
	}
	return placed, err
}

// WriteNull adds a null, with a definition level below the column's own. At the
// top of a schema both levels are 0.
func (w *Writer) WriteNull(def, rep int) error {
	if def >= w.column.Node.MaxDef() {
		return fmt.Errorf("the column %s cannot be null at level %d", w.column.Node.Path(), def)
	}
	for _, node := range w.nodes {
		if node != nil {
			if err := w.file.Column(node).Append(parquet.Entry{Def: def, Rep: rep}); err != nil {
				return err
			}
		}
	}
	return nil
}
