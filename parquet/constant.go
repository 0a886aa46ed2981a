package parquet

import (
	"encoding/binary"
	"io"
	"slices"

	"github.com/parquetfs/parquetfs/internal/codec/format"
	"github.com/parquetfs/parquetfs/internal/codec/thrift"
)

// constantPageRows bounds what one page of a constant column decodes to.
const constantPageRows = 1 << 14

// constantPages is a file with nothing but one chunk of a constant column, so
// that the column is read like any other. It keeps a full page only once.
type constantPages struct {
	head, full, last []byte // head is the magic number and the dictionary
	repeats          int64
}

func (p *constantPages) size() int64 {
	return int64(len(p.head)+len(p.last)) + p.repeats*int64(len(p.full))
}

func (p *constantPages) ReadAt(out []byte, offset int64) (n int, _ error) {
	headEnd, lastStart := int64(len(p.head)), p.size()-int64(len(p.last))
	for n < len(out) {
		switch at := offset + int64(n); {
		case at >= p.size():
			return n, io.EOF
		case at >= lastStart:
			n += copy(out[n:], p.last[at-lastStart:])
		case at >= headEnd:
			n += copy(out[n:], p.full[(at-headEnd)%int64(len(p.full)):])
		default:
			n += copy(out[n:], p.head[at:])
		}
	}
	return n, nil
}

// makeConstant turns c into a chunk that has this value, or null, in every row.
func (c *Chunk) makeConstant(value []byte) {
	rows := c.rows()
	c.meta = &format.ColumnMetaData{
		Type: c.column.Type.stored(), NumValues: rows, Statistics: &format.Statistics{NullCount: &rows},
		Encodings: []format.Encoding{format.RLE, format.Plain},
	}
	pages := &constantPages{head: []byte(magic), full: constantPage(constantPageRows, value != nil), repeats: rows / constantPageRows}
	if rest := rows % constantPageRows; rest > 0 {
		pages.last = constantPage(rest, value != nil)
	}
	if value != nil {
		pages.head = append(pages.head, uncompressedPage(format.PageHeader{
			Type: format.DictionaryPage, Dictionary: &format.DictionaryPageHeader{NumValues: 1},
		}, appendPlain(nil, value, c.column.valueWidth()))...)
		c.meta.DictionaryPageOffset = new(int64(len(magic)))
		c.meta.Encodings = append(c.meta.Encodings, format.RLEDictionary)
		c.meta.Statistics = &format.Statistics{NullCount: new(int64(0)), Min: value, Max: value}
	}
	c.meta.DataPageOffset = int64(len(pages.head))
	c.meta.TotalCompressedSize = pages.size() - int64(len(magic))
	c.meta.TotalUncompressedSize = c.meta.TotalCompressedSize
	f := c.file
	c.file = &File{
		source: &rangeSource{pages}, dataEnd: pages.size(),
		options: f.options, blocks: f.blocks, footer: f.footer, schema: f.schema, groups: f.groups, origins: f.origins,
	}
}

func constantPage(rows int64, present bool) []byte {
	run := func(of byte) []byte { return append(binary.AppendUvarint(nil, uint64(rows)<<1), of) }
	header := &format.DataPageHeader{NumValues: int32(rows), DefinitionEncoding: format.RLE, RepetitionEncoding: format.RLE}
	body := appendPlain(nil, run(0), 0)
	if present {
		const indexWidth = 1
		header.Encoding, body = format.RLEDictionary, slices.Concat(appendPlain(nil, run(1), 0), []byte{indexWidth}, run(0))
	}
	return uncompressedPage(format.PageHeader{Type: format.DataPage, V1: header}, body)
}

func uncompressedPage(header format.PageHeader, body []byte) []byte {
	header.CompressedSize, header.UncompressedSize = int32(len(body)), int32(len(body))
	return append(thrift.Marshal(&header), body...)
}
