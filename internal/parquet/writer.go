package parquet

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"

	"github.com/parquetfs/parquetfs/internal/codec/block"
	"github.com/parquetfs/parquetfs/internal/codec/crypt"
	"github.com/parquetfs/parquetfs/internal/codec/format"
	"github.com/parquetfs/parquetfs/internal/codec/thrift"
	"github.com/parquetfs/parquetfs/internal/task"
)

// Writer writes one Parquet file. Give each column the same rows, call
// EndRowGroup between row groups, and finish with Close or Abort. Pages are
// compressed on all cores, and the bytes do not depend on how many there are. A
// Writer is not safe for concurrent use.
type Writer struct {
	options   WriterOptions
	schema    *Schema
	columns   []*ColumnWriter
	footer    format.FileMetaData
	indexes   []chunkIndexes // of every chunk so far
	digests   bool           // whether the footer gets them
	encryptor *encryptor     // nil unless encrypting

	sink  *sink
	slabs *slabPool
	spool *spool // the pages of the open row group
	jobs  task.Group
	// copiedAhead is set once the open row group has a copied self-reference.
	copiedAhead bool

	ctx  context.Context // ends with that of the options, or with Abort
	stop context.CancelFunc

	stats WriterStats
	err   error // the first failure; the file is lost after it
}

// WriterStats counts a Writer's work so far.
type WriterStats struct {
	Compressed int64 // payload bytes that went through the codec
	Copied     int64 // stored bytes that were carried over from another file
	Size       int64 // the length of the file, less the open row group's chunks
}

// NewWriter starts a file. Its footer gets digests; see [File.HasDigests].
func NewWriter(out io.Writer, schema *Schema, options WriterOptions) (*Writer, error) {
	if err := schema.checkFileGroups(); err != nil {
		return nil, err
	}
	footer := format.FileMetaData{Version: 2, Schema: schema.root.appendElements(nil), CreatedBy: new(createdBy)}
	for range schema.columns {
		footer.ColumnOrders = append(footer.ColumnOrders, format.ColumnOrder{TypeDefined: &format.Opaque{}})
	}
	w := &Writer{options: options, schema: schema, footer: footer, digests: true}
	if err := w.start(out, nil); err != nil {
		return nil, err
	}
	return w, nil
}

// NewRewriter starts a new version of a file, without its rows. It keeps the
// schema, the footer keys, created_by and unknown fields, and, unless the
// options say otherwise, the encryption and each column's codec.
func NewRewriter(out io.Writer, old *File, options WriterOptions) (*Writer, error) {
	footer := old.footer
	footer.NumRows, footer.RowGroups, footer.KeyValues = 0, nil, slices.Clone(footer.KeyValues)
	footer.EncryptionAlgorithm, footer.FooterSigningKeyMetadata = nil, nil
	if options.Encryption == nil {
		var err error
		options.Encryption, err = old.Encryption()
		if err != nil {
			return nil, err
		}
	}
	w := &Writer{options: options, schema: old.schema, footer: footer, digests: old.HasDigests()}
	var codecsOf *File
	if options.Codec == "" && len(old.groups) > 0 {
		codecsOf = old
	}
	if err := w.start(out, codecsOf); err != nil {
		return nil, err
	}
	return w, nil
}

// start takes each column's codec from codecsOf, if that is not nil.
func (w *Writer) start(out io.Writer, codecsOf *File) (err error) {
	if err := w.options.Validate(); err != nil {
		return err
	}
	w.options = w.options.withDefaults()
	if w.options.Encryption != nil {
		w.encryptor, err = newEncryptor(*w.options.Encryption, w.schema)
		if err != nil {
			return err
		}
	}
	compressors := map[block.Codec]*block.Compressor{}
	for _, column := range w.schema.columns {
		codec, _ := w.options.codec()
		if codecsOf != nil {
			chunk, err := codecsOf.Chunk(0, codecsOf.storedLike(column))
			if err != nil {
				return err
			}
			codec = chunk.codec()
		}
		if compressors[codec] == nil {
			compressors[codec], err = block.NewCompressor(codec, w.options.Level, !w.options.NoChunking)
			if err != nil {
				return fmt.Errorf("column %s: %w", column.Path(), err)
			}
		}
		writer, err := newColumnWriter(w, column, codec, compressors[codec])
		if err != nil {
			return err
		}
		w.columns = append(w.columns, writer)
	}
	w.jobs.SetLimit(2 * runtime.GOMAXPROCS(0))
	w.slabs = newSlabPool()
	w.spool = newSpool(w.slabs, w.options.TempDir)
	w.ctx, w.stop = context.WithCancel(cmp.Or(w.options.Context, context.Background()))
	w.sink = newSink(w.ctx, out)
	w.sink.queue(inMemory([]byte(w.magic())))
	return nil
}

func (w *Writer) magic() string {
	if w.encryptor != nil && !w.encryptor.settings.PlaintextFooter {
		return magicEncrypted
	}
	return magic
}

// Schema returns the schema that is being written.
func (w *Writer) Schema() *Schema { return w.schema }

// Options returns the options in force, with their defaults filled in.
func (w *Writer) Options() WriterOptions { return w.options }

// Column returns the writer of a node, which must be a column of the writer's schema.
func (w *Writer) Column(column *Node) *ColumnWriter { return w.columns[column.index] }

// Append adds an entry to a column of the writer's schema. The caller may reuse
// the value afterwards.
func (w *Writer) Append(column *Node, entry Entry) error {
	if column == nil || column.index >= len(w.columns) || w.columns[column.index].column != column {
		return errors.New("the node is not a column of the writer's schema; get it from Schema.Find or Schema.Columns")
	}
	return w.Column(column).Append(entry)
}

// SetValue sets a footer key.
func (w *Writer) SetValue(key, value string) {
	i := slices.IndexFunc(w.footer.KeyValues, func(pair format.KeyValue) bool { return pair.Key == key })
	if i < 0 {
		i = len(w.footer.KeyValues)
		w.footer.KeyValues = append(w.footer.KeyValues, format.KeyValue{Key: key})
	}
	w.footer.KeyValues[i].Value = &value
}

// Stats reports the work so far.
func (w *Writer) Stats() WriterStats {
	stats := w.stats
	stats.Size = w.sink.offset
	return stats
}

// Full reports that the row group must end before another row is added, because
// an encrypted chunk cannot number more pages.
func (w *Writer) Full() bool {
	const margin = 8 // a row can end a page, and release one that was held back
	return w.encryptor != nil && slices.ContainsFunc(w.columns, func(c *ColumnWriter) bool {
		return c.cipher != nil && len(c.pages) > crypt.MaxOrdinal-margin
	})
}

// Err returns the failure that has made the file useless, if there was one. A
// method that fails while Err is nil has refused one value and written nothing.
func (w *Writer) Err() error { return w.err }

func (w *Writer) fail(err error) error {
	if w.err == nil {
		w.err = err
	}
	return w.err
}

// EndRowGroup writes the rows so far as a row group, if there are any.
func (w *Writer) EndRowGroup() error {
	if w.err != nil {
		return w.err
	}
	return w.fail(w.endRowGroup())
}

func (w *Writer) endRowGroup() error {
	var rows int64
	for i, c := range w.columns {
		if err := c.endChunk(); err != nil {
			return err
		}
		if i > 0 && c.rows != rows {
			return fmt.Errorf("column %s has %d rows, but the one before it has %d", c.column.Path(), c.rows, rows)
		}
		rows = c.rows
	}
	if err := w.jobs.Wait(); err != nil || rows == 0 {
		return err
	}
	w.alignRowGroup()
	group := format.RowGroup{NumRows: rows, FileOffset: new(w.sink.offset)}
	if ordinal := len(w.footer.RowGroups); ordinal <= crypt.MaxOrdinal {
		group.Ordinal = new(int16(ordinal))
	} else if w.encryptor != nil {
		return fmt.Errorf("an encrypted file can have only %d row groups; use a larger row group size, or shards", crypt.MaxOrdinal+1)
	}
	w.inheritRowGroup(&group)
	for _, c := range w.columns {
		stored, plainSize, err := c.flushChunk()
		if err != nil {
			return err
		}
		group.Columns = append(group.Columns, stored)
		group.TotalByteSize += plainSize
	}
	group.TotalCompressedSize = new(w.sink.offset - *group.FileOffset)
	w.footer.RowGroups = append(w.footer.RowGroups, group)
	w.footer.NumRows += rows

	// The next row group is compressed while this one is written.
	written := w.spool
	w.spool, w.copiedAhead = newSpool(w.slabs, w.options.TempDir), false
	return w.sink.flushInBackground(written.release)
}

// inheritRowGroup keeps what the source said about rows that were copied.
func (w *Writer) inheritRowGroup(group *format.RowGroup) {
	origin := w.columns[0].origin
	if origin == nil {
		return
	}
	source := origin.file.footer.RowGroups[origin.group]
	group.Unknown = source.Unknown
	if len(source.Columns) == len(w.columns) && !slices.ContainsFunc(w.columns, func(c *ColumnWriter) bool {
		return !c.isWholeCopy() || c.origin.group != origin.group || c.origin.column.index != c.column.index
	}) {
		group.SortingColumns = source.SortingColumns
	}
}

var errClosed = errors.New("the Parquet writer is closed")

// Close ends the last row group and writes the page index and the footer. It
// does not close the underlying writer.
func (w *Writer) Close() error {
	defer w.Abort()
	if err := w.EndRowGroup(); err != nil {
		return err
	}
	digests := w.writePageIndex()
	var footer []byte
	if w.encryptor != nil {
		w.encryptor.addAlgorithm(&w.footer)
	}
	if w.digests {
		footer = marshalWithDigests(w.footer, digests)
	} else {
		footer = thrift.Marshal(&w.footer)
	}
	if w.encryptor != nil {
		footer = w.encryptor.encryptOrSignFooter(footer)
	}
	if len(footer) > maxFooterSize {
		return fmt.Errorf("the footer would be over the limit of %d MiB; use a larger row group size, or shards", maxFooterSize>>20)
	}
	footer = binary.LittleEndian.AppendUint32(footer, uint32(len(footer)))
	w.sink.queue(inMemory(append(footer, w.magic()...)))
	return w.sink.flush()
}

// Abort frees what an unfinished Writer holds. After Close it does nothing.
func (w *Writer) Abort() {
	_ = w.fail(errClosed)
	w.stop()
	_ = w.jobs.Wait()
	_ = w.sink.wait()
	w.spool.release()
}

// writePageIndex puts all column indexes together, then all offset indexes, and
// returns their digests.
func (w *Writer) writePageIndex() (digests []byte) {
	place := func(index []byte) (*int64, *int32) {
		if index == nil {
			return nil, nil
		}
		offset := w.sink.offset
		w.sink.queue(inMemory(index))
		return &offset, new(int32(len(index)))
	}
	chunkAt := func(i int) *format.ColumnChunk {
		return &w.footer.RowGroups[i/len(w.columns)].Columns[i%len(w.columns)]
	}
	for i, indexes := range w.indexes {
		chunkAt(i).ColumnIndexOffset, chunkAt(i).ColumnIndexLength = place(indexes.column)
	}
	for i, indexes := range w.indexes {
		chunkAt(i).OffsetIndexOffset, chunkAt(i).OffsetIndexLength = place(indexes.offset)
		digests = append(append(digests, indexDigest(indexes.column)...), indexDigest(indexes.offset)...)
	}
	return digests
}
