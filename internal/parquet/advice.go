package parquet

import (
	"errors"
	"fmt"

	"github.com/parquetfs/parquetfs/internal/codec/crypt"
	"github.com/parquetfs/parquetfs/internal/corrupt"
)

// withAdvice adds corrupt.ErrRestore to an error about damage that has no advice yet.
func withAdvice(err error) error {
	if !errors.Is(err, ErrCorrupt) || hasAdvice(err) {
		return err
	}
	return fmt.Errorf("%w; %w", err, corrupt.ErrRestore)
}

func hasAdvice(err error) bool {
	_, isMarked := errors.AsType[adviceGiven](err)
	return isMarked || errors.Is(err, corrupt.ErrRestore) || errors.Is(err, errors.ErrUnsupported) || errors.Is(err, crypt.ErrAuthentication)
}

// adviceGiven marks an error that corrupt.ErrRestore would not suit.
type adviceGiven struct{ error }

func (e adviceGiven) Unwrap() error { return e.error }

// fromCaller marks the damage that a file's source or its Keys report. That is in some
// other file, such as a history or key material, and they know better what to do about it.
func fromCaller(err error) error {
	if !errors.Is(err, ErrCorrupt) {
		return err
	}
	return adviceGiven{err}
}
