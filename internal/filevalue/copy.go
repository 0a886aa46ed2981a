package filevalue

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/parquetfs/parquetfs/internal/checksum"
	"github.com/parquetfs/parquetfs/internal/parquet"
)

// CopyRows adds rows of a column of the same shape in another file, without
// compressing again what can be carried over; see [parquet.ColumnWriter.CopyRows].
// Self-references move along, in the same dialect, and get new offsets.
func (w *Writer) CopyRows(from *Cursor, first, count int64) error {
	if err := w.checkSameFields(from); err != nil {
		return err
	}
	hasRanges := w.column.Offset != nil && w.column.Size != nil && !from.hasNoOffsets(first, count)
	for field, node := range w.nodes {
		if node != nil && (!hasRanges || field != offsetField && field != sizeField) {
			if err := w.file.Column(node).CopyRows(from.cursors[field], first, count); err != nil {
				return err
			}
		}
	}
	for row := first; hasRanges && row < first+count; row++ {
		if err := w.copyRanges(from, row); err != nil {
			return err
		}
	}
	return nil
}

// hasNoOffsets reports whether a footer that can be trusted says so of some rows.
func (c *Cursor) hasNoOffsets(first, count int64) bool {
	file := c.resolver.file
	return file.HasDigests() && file.RowGroupOf(first) == file.RowGroupOf(first+count-1) &&
		c.cursors[offsetField].Nullability(first) == parquet.AlwaysNull
}

// lostOffset is the offset of a self-reference whose bytes are lost.
const lostOffset = -1

// tolerates is false in a list or a map, where a damaged row has no known length.
func (w *Writer) tolerates(err error) bool {
	return w.file.Tolerates(err) && w.column.Node.MaxRep() == 0
}

// rangesOf is selfReferences, but under RecoverRow needs only a row's offset and size.
func (w *Writer) rangesOf(from *Cursor, row int64) ([]Value, error) {
	values, err := from.selfReferences(row)
	switch {
	case w.tolerates(err):
		return nil, nil // the offset stays as unreadable as it is
	case err != nil || len(values) != 1 || !w.tolerates(values[0].Err) || values[0].Placement != Unreadable:
		return values, err
	}
	v := values[0]
	v.Placement, v.Err = SelfReference, nil
	if _, err := from.cursors[sizeField].Row(row); err != nil {
		v.Size = -1 // which no range has
	}
	return []Value{v}, nil
}

// checkBeforeRecompressing keeps a new codec's checksums from vouching for damage.
func (w *Writer) checkBeforeRecompressing(from *parquet.Chunk, v *Value) error {
	options := w.file.Options()
	if options.RecoverRow == nil || from.Info().Codec == cmp.Or(options.Codec, "zstd") {
		return nil
	}
	blob, err := from.SelfReference(v.Offset, v.Size, parquet.UnknownSize)
	if err != nil || blob.Checked() {
		return err
	}
	return checksum.Verify(blob, blob.Size(), v.Checksum)
}

func (w *Writer) checkSameFields(from *Cursor) error {
	for field, node := range w.nodes {
		if field != pathField && (node == nil) != (from.nodes[field] == nil) {
			return fmt.Errorf("the column %s cannot take values of %s, which has other fields", w.column.Node.Path(), from.column.Node.Path())
		}
	}
	return nil
}

// copyRanges moves a row's self-references, and writes its offsets and sizes.
func (w *Writer) copyRanges(from *Cursor, row int64) error {
	values, err := w.rangesOf(from, row)
	if err != nil {
		return err
	}
	moved := slices.Clone(values)
	for i := range moved {
		if err := w.move(from, &moved[i]); w.tolerates(err) {
			moved[i].Offset, moved[i].Size = lostOffset, values[i].Size
		} else if err != nil {
			return err
		}
	}
	for _, field := range [...]int{offsetField, sizeField} {
		to := w.file.Column(w.nodes[field])
		if slices.EqualFunc(values, moved, func(a, b Value) bool { return a.number(field) == b.number(field) }) {
			if err := to.CopyRows(from.cursors[field], row, 1); err != nil {
				return err
			}
			continue
		}
		entries, err := from.cursors[field].Row(row)
		if err != nil {
			return err
		}
		for _, v := range moved {
			if v.Placement == SelfReference {
				entries[v.Entry].Value = int64Value(v.number(field))
			}
		}
		for _, e := range entries {
			if err := to.Append(e); err != nil {
				return err
			}
		}
	}
	return nil
}

func (v *Value) number(field int) int64 {
	if field == offsetField {
		return v.Offset
	}
	return v.Size
}

// move stores the bytes of a self-reference, and points v at them.
func (w *Writer) move(from *Cursor, v *Value) error {
	if v.Placement == Unreadable {
		return v.Err
	}
	if v.Placement != SelfReference {
		return nil
	}
	source := from.resolver
	if _, outside := source.file.Range(v.Offset, v.Size); outside != nil {
		// In the new file the same numbers might name somebody else's bytes.
		v.Offset = lostOffset
		return nil
	}
	w.selfRefs++
	chunk, err := source.inheritedFrom(from.column, v.Row)
	if err != nil {
		return err
	}
	if chunk == nil && !w.raw {
		// The dialects agree in the old file, but may not in the new one.
		chunk, err = source.file.Chunk(source.file.RowGroupOf(v.Row), from.column.Inline)
		if err != nil {
			return err
		}
		if info := chunk.Info(); info.Codec != "none" {
			return fmt.Errorf("%s: its self-references are raw, so the new file's must be too", source.file.Name())
		}
	}
	switch {
	case !w.raw:
		err = w.checkBeforeRecompressing(chunk, v)
		if err == nil {
			v.Offset, v.Size, err = w.file.Column(w.column.Inline).CopySelfReference(chunk, v.Offset, v.Size)
		}
	case chunk == nil:
		v.Offset, err = w.file.CopyRange(source.file, v.Offset, v.Size)
	default:
		err = fmt.Errorf("%s: its self-references are inherited, so the new file's must be too", source.file.Name())
	}
	return err
}

// CopyValue adds one value of a list or a map whose row cannot be copied whole,
// at a new repetition level. Inline bytes are compressed again.
func (w *Writer) CopyValue(from *Cursor, v Value, rep int) error {
	if err := w.checkSameFields(from); err != nil {
		return err
	}
	if err := w.move(from, &v); err != nil {
		return err
	}
	for field, node := range w.nodes {
		if node == nil {
			continue
		}
		if err := w.copyField(from, v, field, rep); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) copyField(from *Cursor, v Value, field, rep int) error {
	to, cursor := w.file.Column(w.nodes[field]), from.cursors[field]
	switch {
	case field == inlineField && v.Placement == Inline:
		blob, err := cursor.Blob(v.Row, v.Entry)
		if err != nil {
			return err
		}
		return to.AppendFrom(rep, blob, blob.Size(), nil)
	case field == inlineField:
		return to.Append(fieldEntry(w.nodes[field], rep, nil))
	case v.Placement == SelfReference && (field == offsetField || field == sizeField):
		return to.Append(parquet.Entry{Def: w.nodes[field].MaxDef(), Rep: rep, Value: int64Value(v.number(field))})
	}
	entries, err := cursor.Row(v.Row)
	if err != nil {
		return err
	}
	entries[v.Entry].Rep = rep
	return to.Append(entries[v.Entry])
}
