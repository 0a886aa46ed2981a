package edit

import (
	"crypto/sha256"
	"fmt"
	"io"
	"slices"

	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source/packed"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/option"
)

// shardWriter writes rows into a file that has the schema, the footer keys and the
// encryption of a shard. Pages whose rows all come in order are copied as they are stored.
type shardWriter struct {
	*parquet.Writer
	*Changes
	like *shardFile
	name string // in the source
	// values follows the shard's payload columns.
	values []*filevalue.Writer
	// isFileField says, by a leaf's index, whether one of those writes it.
	isFileField []bool

	buffer         []byte
	selfReferences int // new ones
}

func newShardWriter(like *shardFile, out io.Writer) (*shardWriter, error) {
	var columns []*filevalue.Column
	for _, c := range like.columns {
		columns = append(columns, c.Column)
	}
	file, err := parquet.NewRewriter(out, like.File.File, like.options.WriterOptions(columns...))
	if err != nil {
		return nil, err
	}
	w := &shardWriter{Writer: file, like: like, isFileField: make([]bool, len(like.Schema().Columns()))}
	for _, c := range columns {
		options := filevalue.WriterOptions{Threshold: like.threshold, SelfRefs: like.dialect}
		if c.Inline == nil && !like.staysStandard() {
			options = filevalue.WriterOptions{SelfRefs: filevalue.Raw}
		}
		w.values = append(w.values, filevalue.NewWriter(file, c, options))
		for _, leaf := range c.Fields() {
			w.isFileField[leaf.Index()] = true
		}
	}
	return w, nil
}

// writeOldRows keeps the row groups as they were. edited is in order.
func (w *shardWriter) writeOldRows(old *shard, edited []*row) error {
	batch := int64(4096)
	if old.Encrypted() {
		batch = 1 // Full has a margin of only a few pages
	}
	for _, group := range old.RowGroups() {
		for index, end := group.FirstRow, group.FirstRow+group.Rows; index < end; {
			if err := w.startRow(); err != nil {
				return err
			}
			next, count := &row{storedRow: storedRow{old, index}}, min(batch, end-index)
			if len(edited) > 0 {
				count = min(count, edited[0].index-index)
			}
			if count == 0 {
				next, count, edited = edited[0], 1, edited[1:]
				if next.leavesShard() {
					index++
					continue
				}
			}
			if err := w.copyRows(next, count); err != nil {
				return err
			}
			index += count
		}
		if err := w.EndRowGroup(); err != nil {
			return err
		}
	}
	return nil
}

func (w *shardWriter) startRow() error {
	if err := w.ctx.Err(); err != nil || !w.Full() {
		return err
	}
	return w.EndRowGroup()
}

func (w *shardWriter) writeArrivals(arrivals []*row) error {
	groups := w.like.options.RowGroups()
	for _, r := range arrivals {
		err := w.startRow()
		if err == nil && r.isNew {
			err = w.writeNewRow(r)
		} else if err == nil {
			err = w.copyRows(r, 1)
		}
		if err == nil && groups.Add(r.size(), sha256.Sum256([]byte(r.path()))) {
			groups.Reset()
			err = w.EndRowGroup()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// copyRows copies stored rows, or one row with its changes.
func (w *shardWriter) copyRows(first *row, count int64) error {
	from, changed := w.reader(first.shard), first.newEntries()
	for _, leaf := range first.shard.Schema().Columns() {
		var err error
		if entries := changed[leaf]; entries != nil {
			err = w.appendAll(leaf, entries...)
		} else if !w.isFileField[leaf.Index()] {
			err = w.Column(leaf).CopyRows(from.cursor(leaf), first.index, count)
		}
		if err != nil {
			return err
		}
	}
	for _, c := range first.shard.columns {
		var err error
		if first.changesFilesIn(c) {
			err = w.rewriteFiles(first, c)
		} else {
			err = w.values[c.number].CopyRows(from.fileCursor(c), first.index, count)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *row) changesFilesIn(c *column) bool {
	for at := range r.contents {
		if at.column == c {
			return true
		}
	}
	return false
}

func (w *shardWriter) appendAll(leaf *parquet.Node, entries ...parquet.Entry) error {
	for _, e := range entries {
		if err := w.Column(leaf).Append(e); err != nil {
			return err
		}
	}
	return nil
}

// rewriteFiles writes a row of a payload column entry by entry.
func (w *shardWriter) rewriteFiles(r *row, c *column) error {
	from := w.reader(r.shard)
	shape, err := from.shape(c, r.index)
	if err != nil {
		return err
	}
	values, err := from.fileCursor(c).Row(r.index)
	if err != nil {
		return err
	}
	values = slices.Clone(values)
	for nth, levels := range shape {
		old := filevalue.Value{Row: r.index, Entry: nth, Placement: filevalue.Invalid} // a group with nothing set
		isSet := len(values) > 0 && values[0].Entry == nth
		if isSet {
			old, values = values[0], values[1:]
		}
		switch bytes, changes := r.contents[slot{c, nth}]; {
		case bytes != nil:
			err = w.writeFile(r, slot{c, nth}, levels.Rep)
		case changes:
			err = w.writeNull(c, parquet.Entry{Def: c.nullLevel(), Rep: levels.Rep})
		case !isSet && levels.Def < c.Node.MaxDef():
			err = w.writeNull(c, parquet.Entry{Def: levels.Def, Rep: levels.Rep})
		default:
			err = w.values[c.number].CopyValue(from.fileCursor(c), old, levels.Rep)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *shardWriter) writeNull(c *column, levels parquet.Entry) error {
	for _, leaf := range c.Column.Fields() {
		if err := w.appendAll(leaf, levels); err != nil {
			return err
		}
	}
	return nil
}

// absentEntries are those of a leaf that a new row has no value for.
func absentEntries(leaf *parquet.Node, present []*parquet.Node) []parquet.Entry {
	return []parquet.Entry{schema.Absent(leaf, absentLevel(leaf, present))}
}

func (w *shardWriter) writeNewRow(r *row) error {
	changed, present := r.newEntries(), r.present()
	for _, c := range r.shard.columns {
		var err error
		if bytes, isSet := r.contents[slot{column: c}]; bytes != nil {
			err = w.writeFile(r, slot{column: c}, 0)
		} else if isSet {
			present = append(present, c.Column.Fields()...)
			err = w.writeNull(c, parquet.Entry{Def: c.nullLevel()})
		}
		if err != nil {
			return err
		}
	}
	for _, leaf := range r.shard.Schema().Columns() {
		entries := changed[leaf]
		if !slices.Contains(present, leaf) {
			entries = absentEntries(leaf, r.present())
		}
		if err := w.appendAll(leaf, entries...); err != nil {
			return err
		}
	}
	return nil
}

// writeFile stores a file's new bytes in the table, or beside it.
func (w *shardWriter) writeFile(r *row, at slot, rep int) error {
	c, bytes, options := at.column, r.contents[at], w.like.options
	payload, err := packed.Load(bytes.name, bytes.ReaderAt, bytes.size, &w.buffer)
	if err != nil {
		return err
	}
	payload.Rep = rep
	hasName, uri, err := w.namingOf(r, at)
	if err != nil {
		return err
	}
	var placed filevalue.Placed
	switch needsReference := w.like.holdsNoBytes(c); {
	case uri != "":
		placed, err = w.writeBesideURI(c, payload, uri)
	case options.WritesExternal() && c.canRefer() && (needsReference || hasName && options.IsExternal(bytes.size)):
		placed, err = packed.WriteExternal(w.values[c.number], w.source.Externals, w.name, payload)
	case needsReference: // the edit was allowed under other flags
		err = fmt.Errorf("%s: the column %s holds only references; after `umount`, pass %v "+
			"or %v to `parquetfs commit`", w.source.Name, c.Node.Path(), setting.ExternalThreshold.To("0"), setting.SelfRefThreshold.To("0"))
	default:
		placed, err = w.values[c.number].Write(payload)
	}
	if placed.Placement == filevalue.SelfReference {
		w.selfReferences++
	}
	return err
}

// namingOf says whether a column names a file. One that none names is named by its uri,
// and so must neither gain one nor lose the one that it has beside inline bytes.
func (w *shardWriter) namingOf(r *row, at slot) (hasName bool, uri string, err error) {
	c := at.column
	isSet := func(leaf *parquet.Node) bool {
		return slices.ContainsFunc(r.leaves[leaf], func(e parquet.Entry) bool { return len(e.Value) > 0 })
	}
	if c.URI == nil || c.IsMapValue() || slices.ContainsFunc(c.Names, isSet) {
		return true, "", nil
	}
	if r.isNew {
		return false, "", nil
	}
	old, err := w.reader(r.shard).valueAt(r.index, at)
	if err != nil {
		return false, "", err
	}
	nameLeaf, _, err := old.name(c.Names)
	if err == nil && nameLeaf == nil && old.stored != nil && old.stored.Placement == filevalue.Inline {
		uri, err = old.nameInURI()
	}
	return nameLeaf != nil, uri, err
}

// writeBesideURI stores bytes inline whatever their length, since only those win over a uri.
func (w *shardWriter) writeBesideURI(c *column, payload filevalue.Payload, uri string) (filevalue.Placed, error) {
	rest := *c.Column
	rest.URI = nil
	placed, err := filevalue.NewWriter(w.Writer, &rest, filevalue.WriterOptions{Threshold: new(option.Never)}).Write(payload)
	if err != nil {
		return placed, err
	}
	return placed, w.appendAll(c.URI, parquet.Entry{Def: c.URI.MaxDef(), Rep: payload.Rep, Value: []byte(uri)})
}
