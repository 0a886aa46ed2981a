package foreign

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/parquetfs/parquetfs/filevalue"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/source/packed"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/parquet"
)

// writer writes a table's successor.
type writer struct {
	*parquet.Writer
	// values and oldValues follow editable.columns.
	values    []*filevalue.Writer
	oldValues []*filevalue.Cursor
	// ordinary holds the leaves that none of those writes, and old their cursors.
	ordinary []*parquet.Node
	old      []*parquet.Cursor
	buffer   []byte
}

func (e *editable) newWriter(out io.Writer) (*writer, error) {
	file, err := parquet.NewRewriter(out, e.file.File.File, e.options.WriterOptions(e.columns...))
	if err != nil {
		return nil, err
	}
	var values []*filevalue.Writer
	for _, column := range e.columns {
		values = append(values, filevalue.NewWriter(file, column, e.placing(column)))
	}
	return e.copier(file, values), nil
}

// copier takes this table's rows to a file that has the same schema.
func (e *editable) copier(file *parquet.Writer, values []*filevalue.Writer) *writer {
	w := &writer{Writer: file, values: values}
	var fields []*parquet.Node
	for _, column := range e.columns {
		w.oldValues = append(w.oldValues, e.file.Values.Cursor(column))
		fields = append(fields, column.Fields()...)
	}
	for _, leaf := range e.file.Schema().Columns() {
		if !slices.Contains(fields, leaf) {
			w.ordinary, w.old = append(w.ordinary, leaf), append(w.old, e.file.Cursor(leaf))
		}
	}
	return w
}

// Write implements view.Editor.
func (e *editable) Write(ctx context.Context, edits view.Edits, create view.Create) (view.Written, error) {
	p, err := e.plan(ctx, edits)
	if err != nil {
		return view.Written{}, err
	}
	out, err := create()
	if err != nil {
		return view.Written{}, err
	}
	w, err := e.newWriter(out)
	if err != nil {
		return view.Written{}, err
	}
	defer w.Abort()
	if e.file.HasDigests() {
		e.options.StoreIn(w.Writer)
	}
	c := &commit{plan: p, writer: w}
	if err := c.writeOldRows(ctx, slices.Sorted(maps.Keys(p.edited)), p.editedRow); err != nil {
		return view.Written{}, err
	}
	if err := c.writeNewRows(ctx); err != nil {
		return view.Written{}, err
	}
	if err := w.Close(); err != nil {
		return view.Written{}, err
	}
	next, err := p.successorOverrides()
	if err != nil {
		return view.Written{}, err
	}
	written := view.Written{Cost: view.Cost{Compressed: w.Stats().Compressed, Copied: w.Stats().Copied}}
	if written.State, err = next.encode(); err != nil {
		return view.Written{}, err
	}
	if p.notifyIfTemporary(edits); c.selfReferences > 0 {
		e.env.Notify(fmt.Sprintf("%s: self-references written: %d; other readers will see only their offset and size", e.name, c.selfReferences))
	}
	return written, out.Finish("")
}

// commit carries out a plan.
type commit struct {
	*plan
	*writer
	selfReferences int // new ones
}

// writeOldRows keeps the row groups as they were. edited is in order, and covers
// the rows that are dropped.
func (c *commit) writeOldRows(ctx context.Context, edited []int64, changeOf func(context.Context, int64) (rowChange, error)) error {
	batch := int64(4096)
	if c.file.Encrypted() {
		batch = 1 // Full has a margin of only a few pages
	}
	edited = append(edited, c.file.Rows())
	for _, rows := range c.file.RowGroups() {
		for row, end := rows.FirstRow, rows.FirstRow+rows.Rows; row < end; {
			if err := c.startRow(ctx); err != nil {
				return err
			}
			var change rowChange
			count := min(batch, end-row, edited[0]-row)
			if count == 0 {
				count, edited = 1, edited[1:]
				if _, drop := slices.BinarySearch(c.dropped, row); drop {
					row++
					continue
				}
				var err error
				if change, err = changeOf(ctx, row); err != nil {
					return err
				}
			}
			if err := c.copyRows(row, count, change); err != nil {
				return err
			}
			row += count
		}
		if err := c.EndRowGroup(); err != nil {
			return err
		}
	}
	return nil
}

func (c *commit) startRow(ctx context.Context) error {
	if err := ctx.Err(); err != nil || !c.Full() {
		return err
	}
	return c.EndRowGroup()
}

// copyRows copies old rows, or one row with a change.
func (c *commit) copyRows(row, count int64, change rowChange) error {
	for i, leaf := range c.ordinary {
		var err error
		if entries := change.leaves[leaf]; entries != nil {
			err = c.appendAll(leaf, entries...)
		} else {
			err = c.Column(leaf).CopyRows(c.old[i], row, count)
		}
		if err != nil {
			return err
		}
	}
	changed := map[int]bool{}
	for at := range change.values {
		changed[at.Payload] = true
	}
	for i, values := range c.values {
		var err error
		if changed[i] {
			err = c.rewriteValues(c.payloads[i], row, change)
		} else {
			err = values.CopyRows(c.oldValues[i], row, count)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *commit) appendAll(leaf *parquet.Node, entries ...parquet.Entry) error {
	for _, e := range entries {
		if err := c.Column(leaf).Append(e); err != nil {
			return err
		}
	}
	return nil
}

// rewriteValues writes a row of a payload column entry by entry.
func (c *commit) rewriteValues(p *payload, row int64, change rowChange) error {
	r := p.newReader()
	shape, err := r.shape(row)
	if err != nil {
		return err
	}
	values, err := r.values.Row(row)
	for nth, e := range shape {
		if err != nil {
			break
		}
		var old *filevalue.Value
		if len(values) > 0 && values[0].Entry == nth {
			old, values = &values[0], values[1:]
		}
		switch f, changes := change.values[cell{row, p.number, nth}]; {
		case changes && f.put != nil:
			var named nameSource
			if named, err = p.nameSourceOf(row, nth, change); err == nil {
				_, err = c.writeValue(p, f, e.Rep, named)
			}
		case changes:
			err = c.writeNull(p.Column, nullLevel(p.Node), e.Rep)
		case old != nil:
			err = c.values[p.number].CopyValue(c.oldValues[p.number], *old, e.Rep)
		case e.Def < p.Node.MaxDef():
			err = c.writeNull(p.Column, e.Def, e.Rep)
		default: // a group with nothing set
			err = c.values[p.number].CopyValue(c.oldValues[p.number], filevalue.Value{Row: row, Entry: nth, Placement: filevalue.Invalid}, e.Rep)
		}
	}
	return err
}

func (c *commit) writeNull(column *filevalue.Column, def, rep int) error {
	for _, leaf := range column.Fields() {
		if err := c.appendAll(leaf, parquet.Entry{Def: def, Rep: rep}); err != nil {
			return err
		}
	}
	return nil
}

func (c *commit) writeValue(p *payload, f outcome, rep int, named nameSource) (filevalue.Placed, error) {
	if p.holdsText() {
		if err := c.keepReadable(f); err != nil {
			return filevalue.Placed{}, err
		}
	}
	value, err := packed.Load(f.put.Path, f.content, f.put.Attr.Size, &c.buffer)
	if err != nil {
		return filevalue.Placed{}, err
	}
	value.Rep = rep
	placed, err := c.placeValue(p, value, named)
	if placed.Placement == filevalue.SelfReference {
		c.selfReferences++
	}
	return placed, err
}

// keepReadable turns the text payloads into binary ones if a file is not UTF-8.
// Other readers refuse such a string, and by now the write cannot be refused.
// All of them change, or the next mount would find only the binary one.
func (c *commit) keepReadable(f outcome) error {
	if valid, err := isUTF8(f); valid || err != nil {
		return err
	}
	for _, p := range c.payloads {
		if p.holdsText() {
			c.DropAnnotation(p.Node)
			c.dropsText = true
			c.env.NotifyOnce("binary "+p.title, fmt.Sprintf("%s: a file is not UTF-8, so the column %s is now binary, not text", c.name, p.Node.Path()))
		}
	}
	return nil
}

func (p *payload) holdsText() bool { return p.Node == p.Inline && celltext.IsText(p.Node) }

func isUTF8(f outcome) (bool, error) {
	text := bufio.NewReader(io.NewSectionReader(f.content, 0, f.put.Attr.Size))
	for {
		r, size, err := text.ReadRune()
		switch {
		case err == io.EOF: //nolint:errorlint // a fault that wraps it is no orderly end
			return true, nil
		case err != nil, r == utf8.RuneError && size == 1:
			return false, err
		}
	}
}

func (c *commit) writeNewRows(ctx context.Context) error {
	splitter := c.options.RowGroups()
	for _, f := range c.added {
		if err := c.startRow(ctx); err != nil {
			return err
		}
		p, name := c.locate(f.put.Path)
		placed, err := c.writeNewRow(p, c.newRow(p, name, f), f)
		if err == nil && splitter.Add(f.put.Attr.Size, placed.Sum) {
			splitter.Reset()
			err = c.EndRowGroup()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// writeNewRow writes f as a value of p. The change may hold values of other payloads.
func (c *commit) writeNewRow(p *payload, change rowChange, f outcome) (filevalue.Placed, error) {
	own := p.Fields()
	for number, other := range c.payloads {
		if value, isSet := change.values[cell{Payload: number}]; isSet {
			own = slices.Concat(own, other.Fields())
			if _, err := c.writeValue(other, value, 0, other.newNameSource(change)); err != nil {
				return filevalue.Placed{}, err
			}
		}
	}
	for _, leaf := range c.file.Schema().Columns() {
		entries := change.leaves[leaf]
		switch {
		case entries != nil:
		case f.content != nil && slices.Contains(own, leaf):
		case f.content == nil && isWithin(leaf, p.Node):
			entries = []parquet.Entry{{Def: nullLevel(p.Node)}}
		default:
			entries = []parquet.Entry{schema.Absent(leaf, c.abilities[p.number].blank[leaf.Index()])}
		}
		if err := c.appendAll(leaf, entries...); err != nil {
			return filevalue.Placed{}, err
		}
	}
	if f.content == nil {
		return filevalue.Placed{}, nil
	}
	return c.writeValue(p, f, 0, p.newNameSource(change))
}
