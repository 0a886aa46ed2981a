// Package format declares the Thrift structs of a Parquet file. Only the fields
// that parquetfs reads, or must change when it rewrites a file, are named; the
// rest travel in each struct's Unknown.
package format

import "github.com/parquetfs/parquetfs/internal/codec/thrift"

// FileMetaData is the footer.
type FileMetaData struct {
	Version                  int32                `thrift:"1,required"`
	Schema                   []SchemaElement      `thrift:"2,required"`
	NumRows                  int64                `thrift:"3,required"`
	RowGroups                []RowGroup           `thrift:"4,required"`
	KeyValues                []KeyValue           `thrift:"5"`
	CreatedBy                *string              `thrift:"6"`
	ColumnOrders             []ColumnOrder        `thrift:"7"`
	EncryptionAlgorithm      *EncryptionAlgorithm `thrift:"8"`
	FooterSigningKeyMetadata []byte               `thrift:"9"`
	Unknown                  thrift.Unknown
}

// Outline is a footer whose other fields are among its Unknown.
type Outline struct {
	RowGroups []GroupOutline `thrift:"4,required"`
	Unknown   thrift.Unknown
}

// GroupOutline is a RowGroup whose columns are among its Unknown.
type GroupOutline struct {
	TotalByteSize       int64  `thrift:"2,required"`
	NumRows             int64  `thrift:"3,required"`
	FileOffset          *int64 `thrift:"5"`
	TotalCompressedSize *int64 `thrift:"6"`
	Ordinal             *int16 `thrift:"7"`
	Unknown             thrift.Unknown
}

// Opaque is a struct that is empty, or whose content does not matter here.
type Opaque struct {
	Unknown thrift.Unknown
}

// KeyValue is a footer key.
type KeyValue struct {
	Key     string  `thrift:"1,required"`
	Value   *string `thrift:"2"`
	Unknown thrift.Unknown
}

// ColumnOrder is a union that says how a column's statistics are ordered.
type ColumnOrder struct {
	TypeDefined *Opaque `thrift:"1"`
	Unknown     thrift.Unknown
}

// RowGroup is a run of rows.
type RowGroup struct {
	Columns             []ColumnChunk `thrift:"1,required"`
	TotalByteSize       int64         `thrift:"2,required"`
	NumRows             int64         `thrift:"3,required"`
	SortingColumns      []Opaque      `thrift:"4"`
	FileOffset          *int64        `thrift:"5"`
	TotalCompressedSize *int64        `thrift:"6"`
	Ordinal             *int16        `thrift:"7"`
	Unknown             thrift.Unknown
}

// ColumnChunk locates one column of a row group.
type ColumnChunk struct {
	FilePath          *string               `thrift:"1"`
	FileOffset        *int64                `thrift:"2"`
	MetaData          *ColumnMetaData       `thrift:"3"`
	OffsetIndexOffset *int64                `thrift:"4"`
	OffsetIndexLength *int32                `thrift:"5"`
	ColumnIndexOffset *int64                `thrift:"6"`
	ColumnIndexLength *int32                `thrift:"7"`
	Crypto            *ColumnCryptoMetaData `thrift:"8"`
	EncryptedMetaData []byte                `thrift:"9"`
	Unknown           thrift.Unknown
}

// ColumnMetaData describes the pages of a chunk.
type ColumnMetaData struct {
	Type                  int32               `thrift:"1,required"`
	Encodings             []Encoding          `thrift:"2,required"`
	Path                  []string            `thrift:"3"` // arrow-rs can leave it out
	Codec                 int32               `thrift:"4,required"`
	NumValues             int64               `thrift:"5,required"`
	TotalUncompressedSize int64               `thrift:"6,required"`
	TotalCompressedSize   int64               `thrift:"7,required"`
	KeyValues             []KeyValue          `thrift:"8"`
	DataPageOffset        int64               `thrift:"9,required"`
	IndexPageOffset       *int64              `thrift:"10"`
	DictionaryPageOffset  *int64              `thrift:"11"`
	Statistics            *Statistics         `thrift:"12"`
	EncodingStats         []PageEncodingStats `thrift:"13"`
	BloomFilterOffset     *int64              `thrift:"14"`
	BloomFilterLength     *int32              `thrift:"15"`
	SizeStatistics        *SizeStatistics     `thrift:"16"`
	GeospatialStatistics  *Opaque             `thrift:"17"`
	Unknown               thrift.Unknown
}

// Statistics summarises the values of a chunk.
type Statistics struct {
	NullCount *int64 `thrift:"3"`
	Max       []byte `thrift:"5"`
	Min       []byte `thrift:"6"`
	Unknown   thrift.Unknown
}

// SizeStatistics counts a chunk's entries by their levels.
type SizeStatistics struct {
	ValueBytes       *int64  `thrift:"1"`
	DefinitionLevels []int64 `thrift:"3"`
	Unknown          thrift.Unknown
}

// PageEncodingStats counts a chunk's pages of one type and encoding.
type PageEncodingStats struct {
	PageType PageType `thrift:"1,required"`
	Encoding Encoding `thrift:"2,required"`
	Count    int32    `thrift:"3,required"`
	Unknown  thrift.Unknown
}
