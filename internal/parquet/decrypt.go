package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/parquetfs/parquetfs/internal/codec/crypt"
	"github.com/parquetfs/parquetfs/internal/codec/format"
	"github.com/parquetfs/parquetfs/internal/codec/thrift"
	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/setting"
)

// Key is an AES key, and what a reader finds it by.
type Key struct {
	Bytes    []byte // 16, 24 or 32 of them
	Metadata []byte // stored in the file, and given to ReaderOptions.Keys
}

// Encryption describes how a file is encrypted.
type Encryption struct {
	// FooterKey also encrypts each column that is not in ColumnKeys.
	FooterKey Key
	// ColumnKeys holds the exceptions, by dotted path. The zero Key leaves a
	// column unencrypted.
	ColumnKeys map[string]Key
	// CTR selects AES_GCM_CTR_V1, whose pages carry no tag, over AES_GCM_V1.
	CTR bool
	// PlaintextFooter signs the footer instead of encrypting it.
	PlaintextFooter bool
	// AADPrefix ties the file to a name, so that no other can stand in for it.
	AADPrefix []byte
	// SupplyAADPrefix leaves the prefix out of the file, for readers to supply.
	SupplyAADPrefix bool
}

// decryptor holds what all modules of one file share.
type decryptor struct {
	settings Encryption // less ColumnKeys
	fileAAD  []byte
	keys     func(metadata []byte) ([][]byte, error)
	footer   *crypt.Cipher
	// noFooterKey says why footer is nil. A signed footer can be read without
	// its key, and so can the columns that are not under it.
	noFooterKey error
}

func (f *File) startDecrypting(algorithm format.EncryptionAlgorithm, footerKeyMetadata []byte) error {
	parameters := algorithm.GCM
	if parameters == nil {
		parameters = algorithm.CTR
	}
	if parameters == nil {
		return corrupt.Errorf("it is encrypted with an unknown cipher")
	}
	prefix, supplied := parameters.AADPrefix, f.options.AADPrefix
	switch {
	case len(prefix) > 0 && len(supplied) > 0 && !bytes.Equal(prefix, supplied):
		return fmt.Errorf("the AAD prefix stored in the file is not the one given, so this is another file "+
			"or the prefix is wrong; correct %v, or leave it out", setting.AADPrefix)
	case deref(parameters.SupplyAADPrefix) && len(supplied) == 0:
		return fmt.Errorf("it is encrypted with an AAD prefix that it does not store; pass %v", setting.AADPrefix)
	case len(prefix) == 0:
		prefix = supplied
	}
	f.decryptor = &decryptor{
		settings: Encryption{
			FooterKey:       Key{Metadata: footerKeyMetadata},
			CTR:             algorithm.GCM == nil,
			AADPrefix:       prefix,
			SupplyAADPrefix: deref(parameters.SupplyAADPrefix),
		},
		fileAAD: slices.Concat(prefix, parameters.FileID),
		keys:    f.options.Keys,
	}
	return nil
}

func (d *decryptor) candidates(metadata []byte) ([][]byte, error) {
	if d.keys == nil {
		return nil, fmt.Errorf("it is encrypted, and no key was given; pass %v", setting.KeyFile)
	}
	keys, err := d.keys(metadata)
	return keys, fromCaller(err)
}

// choose returns the first candidate that passes a test.
func (d *decryptor) choose(candidates [][]byte, test func(*crypt.Cipher) error) ([]byte, *crypt.Cipher, error) {
	err := crypt.ErrAuthentication
	for _, key := range candidates {
		var cipher *crypt.Cipher
		cipher, err = crypt.New(key, d.fileAAD, d.settings.CTR)
		if err == nil {
			err = test(cipher)
			if err == nil {
				return key, cipher, nil
			}
		}
	}
	if errors.Is(err, crypt.ErrAuthentication) {
		err = crypt.ErrWrongKey
	}
	return nil, nil, err
}

// open finds the key that opens a module.
func (d *decryptor) open(metadata, module []byte, at crypt.Place) (key []byte, cipher *crypt.Cipher, plain []byte, err error) {
	candidates, err := d.candidates(metadata)
	if err != nil {
		return nil, nil, nil, err
	}
	key, cipher, err = d.choose(candidates, func(c *crypt.Cipher) (err error) {
		plain, err = c.Decrypt(bytes.Clone(module), at)
		return err
	})
	return key, cipher, plain, err
}

func (f *File) decryptFooter(stored []byte) (footer []byte, err error) {
	var metadata format.FileCryptoMetaData
	end, err := thrift.Unmarshal(stored, &metadata)
	if err != nil {
		return nil, fmt.Errorf("the encrypted footer is damaged: %w; %w", err, corrupt.ErrRestore)
	}
	if err := f.startDecrypting(metadata.Algorithm, metadata.KeyMetadata); err != nil {
		return nil, err
	}
	d := f.decryptor
	d.settings.FooterKey.Bytes, d.footer, footer, err = d.open(metadata.KeyMetadata, stored[end:], crypt.Place{Type: crypt.Footer})
	if err != nil {
		return nil, fmt.Errorf("cannot decrypt the footer: %w", err)
	}
	return footer, nil
}

func (f *File) verifyFooter(footer, signature []byte) error {
	if len(signature) != crypt.SignatureSize {
		return corrupt.Errorf("the footer is damaged: it lacks its signature; %w", corrupt.ErrRestore)
	}
	if err := f.startDecrypting(*f.footer.EncryptionAlgorithm, f.footer.FooterSigningKeyMetadata); err != nil {
		return err
	}
	d := f.decryptor
	d.settings.PlaintextFooter = true
	candidates, err := d.candidates(d.settings.FooterKey.Metadata)
	if err != nil {
		d.noFooterKey = err
		return nil
	}
	d.settings.FooterKey.Bytes, d.footer, err = d.choose(candidates, func(c *crypt.Cipher) error { return c.Verify(footer, signature) })
	if err != nil {
		return fmt.Errorf("cannot verify the footer's signature: %w", err)
	}
	return nil
}

// findKey finds the chunk's key, and decrypts its metadata if that is stored
// apart from the footer's.
func (c *Chunk) findKey() error {
	d, crypto := c.file.decryptor, c.stored.Crypto
	var plain []byte
	var err error
	at := c.place(crypt.ColumnMetaData, 0)
	switch {
	case crypto.ColumnKey != nil:
		c.key, c.cipher, plain, err = d.open(crypto.ColumnKey.KeyMetadata, c.stored.EncryptedMetaData, at)
	case d.footer == nil:
		err = d.noFooterKey
	case c.stored.EncryptedMetaData == nil:
		c.cipher = d.footer
		return nil
	default:
		c.cipher = d.footer
		plain, err = c.cipher.Decrypt(bytes.Clone(c.stored.EncryptedMetaData), at)
	}
	if err != nil {
		return err
	}
	c.meta = new(format.ColumnMetaData)
	_, err = thrift.Unmarshal(plain, c.meta)
	return err
}

// Encrypted reports whether the file uses modular encryption.
func (f *File) Encrypted() bool { return f.decryptor != nil }

// Encryption returns the settings that would encrypt another file like this
// one, or nil. If a key is missing it returns an error, and settings that have
// only that key's metadata.
func (f *File) Encryption() (*Encryption, error) {
	if f.decryptor == nil {
		return nil, nil
	}
	settings := f.decryptor.settings
	settings.ColumnKeys = map[string]Key{}
	var missing error
	if f.decryptor.footer == nil {
		missing = fmt.Errorf("%s: the footer's key: %w", f.Name(), f.decryptor.noFooterKey)
	}
	if len(f.groups) == 0 {
		return &settings, missing
	}
	for _, column := range f.schema.columns {
		switch crypto := f.footer.RowGroups[0].Columns[column.index].Crypto; {
		case crypto == nil:
			settings.ColumnKeys[column.Path()] = Key{}
		case crypto.ColumnKey != nil:
			key := Key{Metadata: append([]byte{}, crypto.ColumnKey.KeyMetadata...)}
			if chunk, err := f.Chunk(0, column); err == nil {
				key.Bytes = chunk.key
			} else if missing == nil {
				missing = err
			}
			settings.ColumnKeys[column.Path()] = key
		}
	}
	return &settings, missing
}
