package parquet

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/parquetfs/parquetfs/internal/codec/crypt"
	"github.com/parquetfs/parquetfs/internal/codec/format"
	"github.com/parquetfs/parquetfs/internal/codec/thrift"
)

// encryptor holds what all modules of a new file share.
type encryptor struct {
	settings Encryption
	fileID   []byte
	footer   *crypt.Cipher
}

func newEncryptor(settings Encryption, schema *Schema) (*encryptor, error) {
	for path := range settings.ColumnKeys {
		if schema.Find(path) == nil {
			return nil, fmt.Errorf("a key is given for the column %q, which the table does not have; its columns are %s", path, listColumns(schema))
		}
	}
	if len(schema.columns) > crypt.MaxOrdinal+1 {
		return nil, fmt.Errorf("an encrypted file can have only %d columns", crypt.MaxOrdinal+1)
	}
	e := &encryptor{settings: settings, fileID: make([]byte, 8)}
	rand.Read(e.fileID)
	var err error
	e.footer, err = e.cipher(settings.FooterKey)
	return e, err
}

// listColumns names the first columns, by the paths that a key can be given for.
func listColumns(schema *Schema) string {
	const most = 40
	var paths []string
	for _, column := range schema.columns[:min(len(schema.columns), most)] {
		paths = append(paths, strconv.Quote(column.Path()))
	}
	if rest := len(schema.columns) - most; rest > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(paths, ", "), rest)
	}
	return strings.Join(paths, ", ")
}

func (e *encryptor) cipher(key Key) (*crypt.Cipher, error) {
	return crypt.New(key.Bytes, slices.Concat(e.settings.AADPrefix, e.fileID), e.settings.CTR)
}

// forColumn returns nils for a column that is left unencrypted. A key that is
// given for a group covers the columns below it.
func (e *encryptor) forColumn(column *Node) (*crypt.Cipher, *format.ColumnCryptoMetaData, error) {
	for n := column; n.parent != nil; n = n.parent {
		key, listed := e.settings.ColumnKeys[n.Path()]
		if !listed {
			continue
		}
		if key.Bytes == nil && key.Metadata == nil {
			return nil, nil, nil
		}
		cipher, err := e.cipher(key)
		own := &format.ColumnKey{Path: column.pathParts(), KeyMetadata: key.Metadata}
		return cipher, &format.ColumnCryptoMetaData{ColumnKey: own}, err
	}
	return e.footer, &format.ColumnCryptoMetaData{FooterKey: &format.Opaque{}}, nil
}

// encryptMetadata encrypts a chunk's metadata wherever the footer's own encryption
// would not keep it from someone who lacks the column's key.
func (c *ColumnWriter) encryptMetadata(stored *format.ColumnChunk) {
	stored.Crypto = c.crypto
	plaintextFooter := c.writer.encryptor.settings.PlaintextFooter
	if c.crypto.ColumnKey == nil && !plaintextFooter {
		return
	}
	stored.EncryptedMetaData = c.cipher.Encrypt(thrift.Marshal(stored.MetaData), c.place(crypt.ColumnMetaData, 0))
	if !plaintextFooter {
		stored.MetaData = nil
		return
	}
	m := stored.MetaData
	m.Statistics, m.EncodingStats, m.SizeStatistics, m.GeospatialStatistics, m.Unknown = nil, nil, nil, nil, nil
}

func (e *encryptor) algorithm() format.EncryptionAlgorithm {
	// The flag is optional, but arrow-go panics without it.
	hasPrefix := len(e.settings.AADPrefix) > 0
	parameters := &format.AES{FileID: e.fileID, SupplyAADPrefix: new(hasPrefix && e.settings.SupplyAADPrefix)}
	if hasPrefix && !e.settings.SupplyAADPrefix {
		parameters.AADPrefix = e.settings.AADPrefix
	}
	if e.settings.CTR {
		return format.EncryptionAlgorithm{CTR: parameters}
	}
	return format.EncryptionAlgorithm{GCM: parameters}
}

// addAlgorithm names the cipher in a footer that stays plaintext.
func (e *encryptor) addAlgorithm(footer *format.FileMetaData) {
	if e.settings.PlaintextFooter {
		footer.EncryptionAlgorithm, footer.FooterSigningKeyMetadata = new(e.algorithm()), e.settings.FooterKey.Metadata
	}
}

func (e *encryptor) encryptOrSignFooter(footer []byte) []byte {
	if e.settings.PlaintextFooter {
		return append(footer, e.footer.Sign(footer)...)
	}
	metadata := thrift.Marshal(&format.FileCryptoMetaData{Algorithm: e.algorithm(), KeyMetadata: e.settings.FooterKey.Metadata})
	return append(metadata, e.footer.Encrypt(footer, crypt.Place{Type: crypt.Footer})...)
}
