package packed

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"slices"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/view"
)

// Plan is how a table is to be written.
type Plan struct {
	schema.Options
	Encryption *parquet.Encryption
	TempDir    string
	// Externals takes the files that are over the ExternalThreshold.
	Externals *publish.Externals
	// HasLinks gives the table a place for hard links, as Dedupe does. Without one, each
	// name is a file of its own.
	HasLinks bool
	// Feature is what `datasets` takes the files of the huggingface format for.
	Feature Feature
	// Extras are further top-level fields, none of them required. Features is
	// what HuggingFaceKey says of them, or "".
	Extras   []*parquet.Node
	Features string
	// Predecessor, unless nil, has payloads that need not be compressed again.
	Predecessor *Predecessor

	// These are set for a commit; see parquet.WriterOptions.
	ctx        context.Context
	recoverRow func(*parquet.File, *parquet.Node, int64) (int, *io.SectionReader, error)
}

// Shares reports whether the table has the columns for hard links and duplicates.
func (p *Plan) Shares() bool { return p.Format != schema.HuggingFace && (p.HasLinks || p.Dedupes()) }

// Schema returns the plan's schema and its payload group.
func (p *Plan) Schema() (*parquet.Schema, *filevalue.Column, error) {
	fields, payload := schema.TreeFields(p.Format == schema.File), schema.PayloadField
	if p.Format == schema.HuggingFace {
		fields, payload = []*parquet.Node{p.Feature.field()}, p.Feature.Column()
	} else if p.Shares() {
		fields = append(fields, schema.SharingFields()...)
	}
	s, err := parquet.NewSchema(append(fields, p.Extras...)...)
	if err != nil {
		return nil, nil, err
	}
	return s, payloadOf(s, payload), nil
}

// Entry is a file, a directory or a symbolic link.
type Entry struct {
	Path    string
	Attr    view.Attr // Ino and Links are ignored
	Target  string
	Xattrs  []view.Xattr
	Payload filevalue.Payload // of a file
	// Extras appends the row to each column of the plan's extra fields. If it is
	// nil, they are null.
	Extras func(columns []*parquet.Node, to *parquet.Writer) error

	// These take the place of Payload: the file is a duplicate, or gets the payload of
	// an old row.
	sameAs   *sameAs
	copyFrom *oldRow
}

// Summary counts what a Writer has written.
type Summary struct {
	Entries, SelfRefs int64
	// Bytes is the length of all files that were added, and Stored that of the
	// Parquet files.
	Bytes, Stored int64
	// Repeated counts the bytes that Dedupe would have saved, at least, and Linked those
	// of them that are in a file's further hard links.
	Repeated, Linked int64
	view.Cost
	// Names lists the shards.
	Names []string
}

// Writer writes entries, which must come in the order of Walk, as one file or
// as shards.
type Writer struct {
	plan    Plan
	create  view.Create
	schema  *parquet.Schema
	payload *filevalue.Column
	extras  []*parquet.Node

	// The open file; nil between shards.
	out    view.Output
	file   *parquet.Writer
	values *filevalue.Writer
	name   string
	// isVersion2 is set once it has a row that a reader of version 1 would get wrong.
	isVersion2 bool

	contents contents // of the files that Add has been given

	groups, shards schema.Splitter
	shardIsDue     bool
	// start is the open shard's token, and end will be the last one's. salt keeps
	// new tokens apart from those of shards that are not rewritten.
	start, end, salt string

	summary Summary
	scratch [8]byte
	err     error
}

// NewWriter creates its first file at once.
func NewWriter(plan Plan, create view.Create) (*Writer, error) {
	w := &Writer{plan: plan, create: create, groups: plan.RowGroups(), shards: plan.Shards()}
	var err error
	w.schema, w.payload, err = plan.Schema()
	if err != nil {
		return nil, err
	}
	fields := w.schema.Root().Children
	for _, field := range fields[len(fields)-len(plan.Extras):] {
		w.extras = append(w.extras, field.Columns()...)
	}
	return w, w.openFile()
}

func (w *Writer) openFile() (err error) {
	options := w.plan.WriterOptions(w.payload)
	options.Encryption, options.TempDir = w.plan.Encryption, w.plan.TempDir
	options.Context, options.RecoverRow = w.plan.ctx, w.plan.recoverRow
	if w.plan.Format != schema.HuggingFace {
		columns := w.schema.Columns()
		for _, unique := range []int{schema.RawPathColumn, schema.LengthColumn, schema.MtimeColumn, schema.MtimeNanosColumn, schema.LinkTargetColumn} {
			options.Columns[columns[unique].Path()] = parquet.ColumnOptions{NoDictionary: true}
		}
		options.Columns[columns[schema.PathColumn].Path()] = parquet.ColumnOptions{NoDictionary: true, Bounds: true}
	}
	if w.plan.Shares() {
		options.Encryption = schema.ProtectSharing(options.Encryption, w.schema)
	}
	w.out, err = w.create()
	if err != nil {
		return err
	}
	w.file, err = parquet.NewWriter(w.out, w.schema, options)
	if err != nil {
		return err
	}
	w.values = filevalue.NewWriter(w.file, w.payload, filevalue.WriterOptions{Threshold: w.plan.Threshold()})
	w.name, w.isVersion2 = "", false
	w.groups.Reset()
	w.shards.Reset()
	return nil
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}

func (w *Writer) closeFile(end string) error {
	w.plan.StoreIn(w.file)
	if w.isVersion2 {
		w.file.SetValue(schema.VersionKey, "2")
	}
	if w.plan.Features != "" {
		w.file.SetValue(HuggingFaceKey, w.plan.Features)
	}
	if w.plan.Format == schema.HuggingFace {
		w.file.SetValue(HuggingFaceKey, w.plan.Feature.declare(w.plan.Features))
	} else if w.start != "" || end != "" {
		w.file.SetValue(startKey, w.start)
		w.file.SetValue(endKey, end)
	}
	if err := w.file.Close(); err != nil {
		return err
	}
	stats := w.file.Stats()
	w.summary.SelfRefs += w.values.SelfReferences()
	w.summary.Stored += stats.Size
	w.summary.Add(view.Cost{Compressed: stats.Compressed, Copied: stats.Copied})
	var name string
	if w.plan.ShardSize > 0 {
		if w.name == "" { // its only file could not be read
			w.name = digest("\x00" + w.start)
		}
		name = "part-" + w.name + ".parquet"
		w.summary.Names = append(w.summary.Names, name)
	}
	w.start = end
	return w.out.Finish(name)
}

// beginRow starts a shard if one is due. That waits for a row, so that none is
// started for nothing.
func (w *Writer) beginRow(path string) error {
	if w.shardIsDue && w.err == nil {
		w.shardIsDue = false
		w.err = w.closeFile(digest(w.salt + path))
		if w.err == nil {
			w.err = w.openFile()
		}
	}
	return w.err
}

// notAnAnchor stands in for the hash of a row that has no payload.
var notAnAnchor = [sha256.Size]byte(slices.Repeat([]byte{0xff}, sha256.Size))

// countRow counts a row, and reports whether its row group ends with it.
func (w *Writer) countRow(length int64, sum [sha256.Size]byte) bool {
	w.summary.Entries++
	if w.plan.IsExternal(length) {
		length = 0
	}
	w.shardIsDue = w.shards.Add(length, sum)
	return w.groups.Add(length, sum) || w.shardIsDue
}

func (w *Writer) endRowGroup() error {
	w.groups.Reset()
	return w.file.EndRowGroup()
}

func (w *Writer) endRow(path string, length int64, sum [sha256.Size]byte) error {
	if w.name == "" {
		w.name = digest(path)
	}
	if w.countRow(length, sum) || w.file.Full() {
		return w.endRowGroup()
	}
	return nil
}

// Holds reports whether the format has a place for an entry of this mode.
func (p *Plan) Holds(mode uint32) bool {
	return p.Format != schema.HuggingFace || mode&syscall.S_IFMT == syscall.S_IFREG
}

// Add writes an entry that the plan Holds. If it fails while Err is nil, the
// payload was unreadable or too large, and the entry was left out.
func (w *Writer) Add(e *Entry) error {
	if err := w.findHolder(e); err != nil {
		return err
	}
	if old := w.plan.Predecessor; old != nil {
		if err := old.reusePayload(e, &w.plan); err != nil {
			return err
		}
	}
	sum, err := w.add(e, nil)
	if err == nil {
		if e.Attr.Mode&syscall.S_IFMT == syscall.S_IFREG {
			w.summary.Bytes += e.length()
		}
		w.err = w.remember(e, sum)
	}
	return cmp.Or(err, w.err)
}

// add takes what it can from the row that the entry used to be, if there is one.
func (w *Writer) add(e *Entry, was *oldRow) (sum [sha256.Size]byte, err error) {
	if err := w.beginRow(e.Path); err != nil {
		return sum, err
	}
	weight, sum, err := w.addPayload(e)
	if err != nil {
		return sum, err
	}
	if w.plan.Format == schema.HuggingFace {
		err = w.file.Column(w.payload.Path).Append(parquet.Entry{Def: w.payload.Path.MaxDef(), Value: []byte(naming.Escape(e.Path))})
	} else {
		err = w.addAttributes(e, was)
	}
	if err == nil {
		err = w.addExtras(e, was)
	}
	if err == nil {
		err = w.endRow(e.Path, weight, sum)
	}
	w.err = err
	return sum, err
}

// length is what the row of an entry says.
func (e *Entry) length() int64 {
	switch kind := e.Attr.Mode & syscall.S_IFMT; {
	case kind == syscall.S_IFLNK:
		return int64(len(e.Target))
	case kind != syscall.S_IFREG:
		return 0
	case e.copyFrom != nil:
		return e.copyFrom.length
	}
	return e.Payload.Length()
}

// addPayload returns the length and the hash by which the row is weighed.
func (w *Writer) addPayload(e *Entry) (weight int64, sum [sha256.Size]byte, err error) {
	switch old := e.copyFrom; {
	case old != nil && (e.sameAs == nil || old.isNull):
		w.isVersion2 = w.isVersion2 || old.from.isVersion2
		return old.weight, old.sum, w.values.CopyRows(old.from.values, old.row, 1)
	case e.sameAs != nil, e.Attr.Mode&syscall.S_IFMT != syscall.S_IFREG:
		return 0, notAnAnchor, w.values.WriteNull(0, 0)
	}
	placed, err := w.place(e.Payload)
	return e.length(), placed.Sum, err
}

func (w *Writer) addExtras(e *Entry, was *oldRow) error {
	if e.Extras != nil {
		return e.Extras(w.extras, w.file)
	}
	for _, column := range w.extras {
		var err error
		if was == nil {
			err = w.file.Column(column).Append(schema.Absent(column, 0))
		} else {
			err = w.file.Column(column).CopyRows(was.from.columns[column.Index()], was.row, 1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Err returns the failure that has made the output useless, if there was one.
func (w *Writer) Err() error {
	if w.err != nil {
		return w.err
	}
	return w.file.Err()
}

// Close finishes the last file.
func (w *Writer) Close() (Summary, error) {
	w.contents.close()
	if w.err == nil {
		w.err = w.closeFile(w.end)
	}
	return w.summary, w.err
}

// Abort frees what an unfinished Writer holds. After Close it does nothing.
func (w *Writer) Abort() {
	if w != nil && w.file != nil {
		w.file.Abort()
		w.contents.close()
	}
}

// SelfRefNotice is what the user is told when self-references are written.
func SelfRefNotice(count int64) string {
	return fmt.Sprintf("self-references written: %d; other Parquet readers will see only their offset and size", count)
}
