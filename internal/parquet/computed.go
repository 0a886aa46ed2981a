package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/parquetfs/parquetfs/internal/codec/format"
	"github.com/parquetfs/parquetfs/internal/corrupt"
)

// computed is a column of a projection that has no pages. Its entries are worked
// out a row at a time, from those of a column of the file that was projected.
type computed struct {
	file *File
	// source is nil for a constant whose parent is there once in every row.
	source *Node

	// With convert, the column has the source's entries with other values.
	convert func(value []byte) ([]byte, error)

	// Otherwise it has the constant wherever the source's levels show its parent.
	parent   *Node
	constant []Entry
	isNull   bool // the constant has no value
}

var errNoPages = errors.New("it is computed, and has no pages; read it with a Cursor or a Decoder")

// openComputed fails if the source's key is missing.
func (c *Chunk) openComputed() error {
	c.meta = &format.ColumnMetaData{Type: c.column.Type.stored(), NumValues: c.rows()}
	if c.computed.source == nil {
		return nil
	}
	_, err := c.computed.file.Chunk(c.group, c.computed.source)
	return err
}

// compute is collect for a computed column.
func (c *Cursor) compute(row int64, need depth) ([]Entry, error) {
	if c.computed.convert == nil {
		return c.repeatConstant(row)
	}
	stored, err := c.source.collect(row, need)
	if err != nil || need == levelsOnly {
		return stored, err
	}
	c.entries = c.entries[:0]
	for _, e := range stored {
		if e.Def == c.column.maxDef {
			e.Value, err = c.computed.convert(e.Value)
			if err != nil {
				return nil, fmt.Errorf("%s: row %d, column %s: %w", c.file.Name(), row, c.column.Path(), err)
			}
		}
		c.entries = append(c.entries, e)
	}
	return c.entries, nil
}

func (c *Cursor) repeatConstant(row int64) ([]Entry, error) {
	if row < 0 || row >= c.file.Rows() {
		return nil, fmt.Errorf("%s: there is no row %d", c.file.Name(), row)
	}
	parent, constant := c.computed.parent, c.computed.constant
	if c.source == nil {
		c.entries = append(c.entries[:0], constant...)
		return c.entries, nil
	}
	shape, err := c.source.Levels(row)
	if err != nil {
		return nil, err
	}
	if int64(len(shape))*int64(len(constant)) > maxRowEntries {
		return nil, fmt.Errorf("%s: %w", c.file.Name(), errLongRow(row))
	}
	c.entries = c.entries[:0]
	for _, e := range shape {
		switch {
		case e.Rep > parent.maxRep: // more of a list that only the source is in
		case e.Def < parent.maxDef:
			c.entries = append(c.entries, Entry{Def: e.Def, Rep: e.Rep})
		default:
			first := len(c.entries)
			c.entries = append(c.entries, constant...)
			c.entries[first].Rep = e.Rep
		}
	}
	return c.entries, nil
}

func (c *Cursor) computedBlob(row int64, nth int) (Blob, error) {
	entries, err := c.Row(row)
	if err != nil {
		return Blob{}, err
	}
	if nth < 0 || nth >= len(entries) || entries[nth].Def < c.column.maxDef {
		return Blob{}, corrupt.Errorf("%s: row %d has no such value in column %s", c.file.Name(), row, c.column.Path())
	}
	value := entries[nth].Value
	return Blob{from: bytes.NewReader(value), size: int64(len(value)), name: c.file.Name()}, nil
}

func (c *Cursor) computedNullability(row int64) Nullability {
	switch {
	case c.computed.convert != nil:
		return c.source.Nullability(row)
	case c.computed.isNull:
		return AlwaysNull
	}
	return MaybeNull
}

func (c *Chunk) computeAll() (*Vector, error) {
	vector, cursor := &Vector{Column: c.column}, c.file.Cursor(c.column)
	first := c.file.groups[c.group].FirstRow
	for row := range c.rows() {
		entries, err := cursor.Row(first + row)
		if err != nil {
			return nil, err
		}
		vector.computed = append(vector.computed, entries...)
	}
	return vector, nil
}

// constantBelow checks the entries of one of a constant's columns, and counts
// their levels from the top of the schema.
func constantBelow(parent, column *Node, entries []Entry) (*computed, error) {
	c := &computed{parent: parent, isNull: true}
	for i, e := range entries {
		isValid := uint(e.Def) <= uint(column.maxDef) && uint(e.Rep) <= uint(column.maxRep) && (e.Rep == 0) == (i == 0)
		if e.Def == column.maxDef {
			c.isNull = false
			isValid = isValid && (column.Type == ByteArray || len(e.Value) == column.valueWidth())
		}
		if !isValid {
			return nil, fmt.Errorf("the constant %q cannot be a %v of %d bytes at the levels %d and %d", column.Path(), column.Type, len(e.Value), e.Def, e.Rep)
		}
		c.constant = append(c.constant, Entry{Def: parent.maxDef + e.Def, Rep: parent.maxRep + e.Rep, Value: slices.Clone(e.Value)})
	}
	return c, nil
}
