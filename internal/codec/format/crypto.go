package format

import "github.com/parquetfs/parquetfs/internal/codec/thrift"

// FileCryptoMetaData precedes an encrypted footer.
type FileCryptoMetaData struct {
	Algorithm   EncryptionAlgorithm `thrift:"1,required"`
	KeyMetadata []byte              `thrift:"2"`
	Unknown     thrift.Unknown
}

// EncryptionAlgorithm is a union of the two ciphers.
type EncryptionAlgorithm struct {
	GCM     *AES `thrift:"1"`
	CTR     *AES `thrift:"2"`
	Unknown thrift.Unknown
}

// AES holds the parameters of either cipher.
type AES struct {
	AADPrefix       []byte `thrift:"1"`
	FileID          []byte `thrift:"2"`
	SupplyAADPrefix *bool  `thrift:"3"`
	Unknown         thrift.Unknown
}

// ColumnCryptoMetaData is a union that says which key a chunk is under.
type ColumnCryptoMetaData struct {
	FooterKey *Opaque    `thrift:"1"`
	ColumnKey *ColumnKey `thrift:"2"`
	Unknown   thrift.Unknown
}

// ColumnKey identifies the key of one column.
type ColumnKey struct {
	Path        []string `thrift:"1,required"`
	KeyMetadata []byte   `thrift:"2"`
	Unknown     thrift.Unknown
}
