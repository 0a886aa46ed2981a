package parquet

import (
	"errors"
	"io"
	"iter"
	"slices"

	"github.com/parquetfs/parquetfs/internal/corrupt"
)

// Decoder decodes a file a row group at a time, from its page streams. It keeps
// nothing of a row group once it has returned it, and does not use the cache.
type Decoder struct {
	file    *File
	columns []*Node
	next    int
}

// Decoder returns a decoder for some columns, or for all if none is named.
func (f *File) Decoder(columns ...*Node) *Decoder {
	if len(columns) == 0 {
		columns = f.schema.columns
	}
	return &Decoder{file: f, columns: columns}
}

// Batch is one row group.
type Batch struct {
	Rows    int64     // how many each column has
	Columns []*Vector // in the order that the Decoder was given
}

// Vector is one column of a Batch, in memory.
type Vector struct {
	Column     *Node // the node in the file's schema
	pages      []decodedPage
	dictionary *values
	computed   []Entry // instead of pages
}

// Next returns the next row group, or io.EOF after the last one and ever after.
// After any other error, Next tries the same row group again.
func (d *Decoder) Next() (*Batch, error) {
	if d.next == len(d.file.groups) {
		return nil, io.EOF
	}
	batch := &Batch{Rows: d.file.groups[d.next].Rows}
	for _, column := range d.columns {
		chunk, err := d.file.Chunk(d.next, column)
		if err != nil {
			return nil, err
		}
		vector, err := chunk.decodeAll()
		if err != nil {
			return nil, err
		}
		batch.Columns = append(batch.Columns, vector)
	}
	d.next++
	return batch, nil
}

func (c *Chunk) decodeAll() (*Vector, error) {
	if c.computed != nil {
		return c.computeAll()
	}
	vector := &Vector{Column: c.column}
	var rows int64
	for stream := c.Pages(); ; {
		stored, err := stream.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		h := &stored.Header
		if h.Type == IndexPage {
			continue
		}
		body, err := c.decryptBody(h, stored.Body, !c.file.options.NoVerify)
		if err != nil {
			return nil, c.wrap(h.wrap(err))
		}
		decoded, err := c.decodeWhole(h, body)
		if err != nil {
			return nil, c.wrap(err)
		}
		if h.Type == DictionaryPage && h.Offset == c.start {
			vector.dictionary = decoded.values
			continue
		}
		if err := decoded.checkData(vector.dictionary); err != nil {
			return nil, c.wrap(err)
		}
		vector.pages = append(vector.pages, decoded)
		rows += decoded.rows()
	}
	if rows != c.rows() {
		return nil, c.wrap(corrupt.Errorf("its pages hold %d rows, not %d", rows, c.rows()))
	}
	return vector, nil
}

func (l *levels) rows() int64 {
	if l.rep != nil {
		return int64(len(l.rowStarts))
	}
	return int64(l.count)
}

// checkData makes sure that every value of a data page can be produced.
func (p decodedPage) checkData(dictionary *values) error {
	h, indexes := p.body.header, p.values.indexes
	if !h.isData() {
		return h.wrap(corrupt.Errorf("a dictionary must be the first page of its chunk"))
	}
	if len(indexes) == 0 {
		return nil
	}
	_, _, err := p.values.resolve(slices.Index(indexes, slices.Max(indexes)), dictionary)
	return h.wrap(err)
}

// Entries yields every entry in order.
func (v *Vector) Entries() iter.Seq[Entry] {
	if v.computed != nil {
		return slices.Values(v.computed)
	}
	return func(yield func(Entry) bool) {
		for _, p := range v.pages {
			for i := range p.count {
				e, value := p.entry(i)
				if e.Def == v.Column.maxDef {
					// Neither can fail: the indexes were checked, and the page is in memory.
					holder, value, _ := p.values.resolve(value, v.dictionary)
					e.Value, _ = holder.bytes(value)
				}
				if !yield(e) {
					return
				}
			}
		}
	}
}
