package format

import "github.com/parquetfs/parquetfs/internal/codec/thrift"

// PageType says what a page holds.
type PageType int32

// The page types.
const (
	DataPage PageType = iota
	IndexPage
	DictionaryPage
	DataPageV2
)

// Encoding says how values or levels are laid out.
type Encoding int32

// The encodings.
const (
	Plain Encoding = iota
	_
	PlainDictionary
	RLE
	BitPacked
	DeltaBinaryPacked
	DeltaLengthByteArray
	DeltaByteArray
	RLEDictionary
	ByteStreamSplit
)

// UsesDictionary reports whether a data page in this encoding holds indexes.
func (e Encoding) UsesDictionary() bool { return e == PlainDictionary || e == RLEDictionary }

// PageHeader precedes each page.
type PageHeader struct {
	Type             PageType              `thrift:"1,required"`
	UncompressedSize int32                 `thrift:"2,required"`
	CompressedSize   int32                 `thrift:"3,required"`
	CRC              *int32                `thrift:"4"`
	V1               *DataPageHeader       `thrift:"5"`
	Dictionary       *DictionaryPageHeader `thrift:"7"`
	V2               *DataPageHeaderV2     `thrift:"8"`
	Unknown          thrift.Unknown
}

// DataPageHeader describes a page whose levels are compressed with its values.
type DataPageHeader struct {
	NumValues          int32       `thrift:"1,required"`
	Encoding           Encoding    `thrift:"2,required"`
	DefinitionEncoding Encoding    `thrift:"3,required"`
	RepetitionEncoding Encoding    `thrift:"4,required"`
	Statistics         *Statistics `thrift:"5"`
	Unknown            thrift.Unknown
}

// DictionaryPageHeader describes a dictionary.
type DictionaryPageHeader struct {
	NumValues int32    `thrift:"1,required"`
	Encoding  Encoding `thrift:"2,required"`
	Unknown   thrift.Unknown
}

// DataPageHeaderV2 describes a page whose levels are not compressed.
type DataPageHeaderV2 struct {
	NumValues        int32    `thrift:"1,required"`
	NumNulls         int32    `thrift:"2,required"`
	NumRows          int32    `thrift:"3,required"`
	Encoding         Encoding `thrift:"4,required"`
	DefinitionLength int32    `thrift:"5,required"`
	RepetitionLength int32    `thrift:"6,required"`
	IsCompressed     *bool    `thrift:"7"`
	Unknown          thrift.Unknown
}

// OffsetIndex locates the data pages of a chunk.
type OffsetIndex struct {
	Pages   []PageLocation `thrift:"1,required"`
	Unknown thrift.Unknown
}

// PageLocation covers a page and its header.
type PageLocation struct {
	Offset   int64 `thrift:"1,required"`
	Size     int32 `thrift:"2,required"`
	FirstRow int64 `thrift:"3,required"`
	Unknown  thrift.Unknown
}

// ColumnIndex bounds the values of each data page of a chunk.
type ColumnIndex struct {
	NullPages     []bool   `thrift:"1,required"`
	Min           [][]byte `thrift:"2,required"`
	Max           [][]byte `thrift:"3,required"`
	BoundaryOrder int32    `thrift:"4,required"`
	NullCounts    []int64  `thrift:"5"`
	Unknown       thrift.Unknown
}
