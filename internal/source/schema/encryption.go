package schema

import (
	"errors"
	"fmt"
	"maps"

	"github.com/parquetfs/parquetfs/internal/keys"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/option"
)

// AsksForEncryption reports whether any flag speaks of it.
func AsksForEncryption(w option.Write) bool {
	return w.FooterKey != "" || len(w.ColumnKeys) > 0 || w.Cipher != "" || w.PlaintextFooter || w.NoStoreAADPrefix
}

// CheckEncryption finds flags that contradict each other.
func CheckEncryption(w option.Write) error {
	if w.Cipher != "" && w.Cipher != "gcm" && w.Cipher != "ctr" {
		return fmt.Errorf("%v is %q, but must be gcm or ctr", setting.Cipher, w.Cipher)
	}
	if w.Decrypt && AsksForEncryption(w) {
		return fmt.Errorf("%v contradicts the options that encrypt; give one or the other", setting.Decrypt)
	}
	return nil
}

// CheckExternal refuses to leave the longest files of an encrypted table in the
// clear, unless the user has accepted that.
func (o Options) CheckExternal(isEncrypted bool) error {
	if !isEncrypted || !o.WritesExternal() || o.ExternalPlaintext {
		return nil
	}
	return fmt.Errorf("it is encrypted, but under its %v a file of over %d bytes would lie beside it as plaintext; "+
		"accept that with %v, or pass %v", setting.ExternalThreshold, *o.ExternalThreshold, setting.ExternalPlaintext, setting.ExternalThreshold.To("never"))
}

// Advise names the flags that would store a file which is too large for the table.
func (o Options) Advise(err error, isEncrypted bool) error {
	if !errors.Is(err, parquet.ErrTooLarge) {
		return err
	}
	settings := setting.ExternalThreshold.To("1G").String()
	if o.Format == HuggingFace {
		settings = setting.Format.To("portable").String() + " " + settings
	}
	if isEncrypted {
		settings += " " + setting.ExternalPlaintext.String()
	}
	return fmt.Errorf("%w; to keep it beside the table as an external reference, pass %s", err, settings)
}

// Encryption applies the flags to the encryption of the table that is being
// rewritten, which is nil for a plain or a new one. A new footer key replaces
// all the old keys, and encrypts the footer. The result is nil for a plain file.
func Encryption(old *parquet.Encryption, w option.Write, aadPrefix string, ring *keys.Ring) (*parquet.Encryption, error) {
	if err := CheckEncryption(w); err != nil || w.Decrypt {
		return nil, err
	}
	var e parquet.Encryption
	if old != nil {
		e = *old
	} else if w.FooterKey == "" {
		if AsksForEncryption(w) {
			return nil, fmt.Errorf("encrypting needs a key for the footer; add %v", setting.FooterKey.To("ID"))
		}
		return nil, nil
	}
	byID := func(id string) (parquet.Key, error) {
		key, err := ring.ByID(id)
		return parquet.Key{Bytes: key, Metadata: []byte(id)}, err
	}
	columnKeys := map[string]parquet.Key{}
	var err error
	if w.FooterKey == "" {
		maps.Copy(columnKeys, e.ColumnKeys)
	} else {
		e.FooterKey, err = byID(w.FooterKey)
		if err != nil {
			return nil, err
		}
	}
	for column, id := range w.ColumnKeys {
		columnKeys[column], err = byID(id)
		if err != nil {
			return nil, err
		}
	}
	e.ColumnKeys = columnKeys
	if w.Cipher != "" {
		e.CTR = w.Cipher == "ctr"
	}
	if aadPrefix != "" {
		e.AADPrefix = []byte(aadPrefix)
	}
	e.PlaintextFooter = e.PlaintextFooter && w.FooterKey == "" || w.PlaintextFooter
	e.SupplyAADPrefix = e.SupplyAADPrefix || w.NoStoreAADPrefix
	if e.SupplyAADPrefix && len(e.AADPrefix) == 0 {
		return nil, fmt.Errorf("%v needs a prefix to leave out; add %v", setting.NoStoreAADPrefix, setting.AADPrefix)
	}
	return &e, nil
}
