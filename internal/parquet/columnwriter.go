package parquet

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"math"

	"github.com/parquetfs/parquetfs/chunk"
	"github.com/parquetfs/parquetfs/internal/codec/block"
	"github.com/parquetfs/parquetfs/internal/codec/crypt"
	"github.com/parquetfs/parquetfs/internal/codec/format"
)

// ErrTooLarge matches the error for a value that its page, its encryption
// module or its codec cannot hold.
var ErrTooLarge = errors.New("too large to store")

// maxModuleValue leaves room, below the 2 GiB of a page or a module, for what a
// codec adds to bytes that do not compress.
const maxModuleValue = math.MaxInt32 - 16<<20

// cutter decides where a column's pages end.
type cutter interface {
	Feed(def, rep int, value []byte) (cutBefore bool)
	FeedFrom(def, rep int, value io.ReaderAt, size int64) (cutBefore bool, err error)
}

// ColumnWriter takes the entries of one column, and decides where its pages end.
// Get one from [Writer.Column].
type ColumnWriter struct {
	writer     *Writer
	column     *Node
	options    ColumnOptions
	width      int
	codec      block.Codec
	compressor *block.Compressor
	cipher     *crypt.Cipher // nil unless encrypted
	crypto     *format.ColumnCryptoMetaData
	// chunker lasts as long as the file, so that row groups do not move its
	// cuts. It is nil under anchors, and with chunking off.
	chunker cutter
	seed    [][]byte // the first values of each dictionary

	open openPage
	run  copyRun
	chunkState
}

func newColumnWriter(w *Writer, column *Node, codec block.Codec, compressor *block.Compressor) (c *ColumnWriter, err error) {
	c = &ColumnWriter{
		writer: w, column: column, options: w.options.Columns[column.Path()], width: column.valueWidth(),
		codec: codec, compressor: compressor,
	}
	if c.options.Bounds && column.Type != ByteArray {
		return nil, fmt.Errorf("column %s: bounds are recorded only for byte arrays", column.Path())
	}
	c.options.Anchors = c.options.Anchors && !w.options.NoChunking
	if !w.options.NoChunking && !c.options.Anchors {
		c.chunker, err = chunk.NewColumn(w.options.Chunking, column.maxDef > 0, column.maxRep > 0)
		if err != nil {
			return nil, err
		}
	}
	if w.encryptor != nil {
		c.cipher, c.crypto, err = w.encryptor.forColumn(column)
		if err != nil {
			return nil, fmt.Errorf("column %s: %w", column.Path(), err)
		}
	}
	c.startChunk()
	return c, nil
}

func (c *ColumnWriter) place(t crypt.Type, position int64) crypt.Place {
	return crypt.Place{Type: t, RowGroup: len(c.writer.footer.RowGroups), Column: c.column.index, Position: position}
}

// MaxValueSize is the length of the longest value that a page can hold.
func (c *ColumnWriter) MaxValueSize() int64 { return min(maxModuleValue, c.compressor.MaxSize()-1<<10) }

// Append adds an entry. The caller may reuse its value afterwards.
func (c *ColumnWriter) Append(e Entry) error { return c.AppendHashed(e, nil) }

// AppendHashed is Append for a caller who has the value's SHA-256, which file
// anchors need.
func (c *ColumnWriter) AppendHashed(e Entry, sum *[sha256.Size]byte) error {
	if err := c.check(e, int64(len(e.Value))); err != nil {
		return err
	}
	if err := c.writeRun(true); err != nil {
		return err
	}
	return c.add(e, sum)
}

func (c *ColumnWriter) check(e Entry, size int64) error {
	present := e.Def == c.column.maxDef
	switch {
	case c.writer.err != nil:
		return c.writer.err
	case uint(e.Def) > uint(c.column.maxDef), uint(e.Rep) > uint(c.column.maxRep), e.Rep > 0 && c.open.rows == 0:
		return fmt.Errorf("column %s: the levels %d and %d are not valid here", c.column.Path(), e.Def, e.Rep)
	case !present && size > 0, present && c.width > 0 && size != int64(c.width), size < 0:
		return fmt.Errorf("column %s: a value of %d bytes is not valid at level %d", c.column.Path(), size, e.Def)
	case size > c.writer.options.PageSize && size > c.MaxValueSize():
		return fmt.Errorf("%w: it has %d bytes, and a value in a page can have only %d", ErrTooLarge, size, c.MaxValueSize())
	}
	return nil
}

func (c *ColumnWriter) add(e Entry, sum *[sha256.Size]byte) error {
	size, present := int64(len(e.Value)), e.Def == c.column.maxDef
	cut := c.chunker != nil && c.chunker.Feed(e.Def, e.Rep, e.Value)
	if e.Rep == 0 {
		if err := c.startRow(cut, size); err != nil {
			return err
		}
	}
	c.open.addLevels(c.column, e)
	if !present {
		return nil
	}
	if c.dictionary != nil && !c.dictionary.closed {
		c.open.addIndex(c.dictionary.indexOf(e.Value, c.width))
	} else {
		c.open.addPlain(e.Value, c.width)
		c.noteMedia(e.Value)
	}
	if c.options.Bounds {
		c.open.bounds.widen(e.Value, e.Value)
	}
	if c.options.Payload {
		c.writer.stats.Compressed += size
	}
	if c.options.Anchors {
		if sum == nil {
			sum = new(sha256.Sum256(e.Value))
		}
		c.open.anchored = c.open.anchored || chunk.EndsPage(*sum, size, c.writer.options.PageSize)
	}
	return nil
}

// noteMedia ends a frame with a value that does not compress.
func (c *ColumnWriter) noteMedia(value []byte) {
	switch p := &c.open; {
	case c.mayStream(int64(len(value))):
		p.frameEnds = nil // so that the page is the same, streamed or not
	case c.options.Payload && c.compressor.EndsPiece(value):
		p.frameEnds = append(p.frameEnds, len(p.plain))
		// An encrypted page is decrypted whole for any one of its values.
		p.anchored = p.anchored || c.options.Anchors && c.cipher != nil
	}
}

func (c *ColumnWriter) mayStream(size int64) bool {
	return size > max(c.writer.options.PageSize, defaultPageSize)
}

// startRow ends the open page if a row whose first value has this size belongs
// in the next.
func (c *ColumnWriter) startRow(cut bool, size int64) error {
	p, options := &c.open, &c.writer.options
	isFull := c.dictionary != nil && !c.dictionary.closed && len(c.dictionary.plain) >= maxDictionarySize
	if !cut && !isFull && !p.anchored && p.size < options.PageSize && int64(p.rows) < options.PageRowLimit &&
		p.entries < maxPageEntries/2 && p.size+size <= maxModuleValue && (!c.options.Anchors || size <= options.PageSize) {
		return nil
	}
	err := c.endPage()
	if isFull {
		c.dictionary.closed = true
	}
	return err
}

// AppendFrom adds an entry that is not null, and holds its value in memory only
// if it is short or the column is repeated. sum, unless nil, is given exactly
// the bytes that are stored. If reading the value fails, nothing is added.
func (c *ColumnWriter) AppendFrom(rep int, value io.ReaderAt, size int64, sum hash.Hash) error {
	e := Entry{Def: c.column.maxDef, Rep: rep}
	if err := c.check(e, size); err != nil {
		return err
	}
	if err := c.writeRun(true); err != nil {
		return err
	}
	return c.addFrom(e, value, size, sum)
}

func (c *ColumnWriter) addFrom(e Entry, value io.ReaderAt, size int64, sum hash.Hash) (err error) {
	if !c.mayStream(size) || c.column.maxRep > 0 || c.width > 0 ||
		c.dictionary != nil || c.options.Bounds {
		e.Value, err = readAt(value, 0, size)
		if err != nil {
			return err
		}
		if sum != nil {
			sum.Write(e.Value)
		}
		return c.add(e, nil)
	}
	var cut bool
	if c.chunker != nil {
		cut, err = c.chunker.FeedFrom(e.Def, e.Rep, value, size)
		if err != nil {
			return err
		}
	}
	if err := c.startRow(cut, size); err != nil {
		return err
	}
	return c.endPageWith(e, c.input(io.NewSectionReader(value, 0, size), size, sum))
}
