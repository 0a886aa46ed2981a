package job

import (
	"errors"

	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/option"
)

// Hub is the format that is a whole dataset: tables by split, and a card.
const Hub = "hub"

// CheckWrite finds wrong usage of a job before anything is read.
func CheckWrite(w option.Write) error {
	if w.Format == Hub {
		switch w.Format = ""; {
		case w.FooterKey != "" || w.ColumnKeys != nil || w.Cipher != "" || w.PlaintextFooter || w.NoStoreAADPrefix:
			return errors.New("the hub format cannot be encrypted, since the Hub could not read it; leave out the flags for encrypting, or use another --format")
		case w.SelfRefThreshold != nil && *w.SelfRefThreshold != option.Never:
			return errors.New("the hub format has no self-references; leave out --self-ref-threshold, or use --format file")
		}
	}
	return source.CheckWrite(w)
}
