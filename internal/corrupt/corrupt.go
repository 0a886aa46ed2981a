// Package corrupt is the one error class for input that is damaged, malformed
// or past a limit. An error outside the class is a failure to read, and trying
// again may help. One inside it is about the bytes themselves, and will come again.
package corrupt

import (
	"errors"
	"fmt"
)

// Err matches, with errors.Is, every error that this package makes.
var Err = errors.New("damaged or invalid data")

// ErrOverLimit is a part of the message for input that is too large, and need not be damaged.
var ErrOverLimit = errors.New("over the limit")

// ErrRestore ends a message about damaged bytes in a table. The parquetfs command
// recognises it, and adds how to salvage the rest.
var ErrRestore = errors.New("fetch the file again or restore it from a backup")

// WithoutRestore returns the cause to put in a message that has its own way out. That is err,
// unless err advises ErrRestore.
func WithoutRestore(err error) error {
	if !errors.Is(err, ErrRestore) {
		return err
	}
	return Errorf("`parquetfs verify` says where")
}

type dataError struct{ error }

func (e dataError) Is(target error) bool { return target == Err }
func (e dataError) Unwrap() error        { return e.error }

// Errorf is fmt.Errorf for an error that matches Err.
func Errorf(format string, args ...any) error {
	return Mark(fmt.Errorf(format, args...))
}

// Mark returns err as an error that matches Err.
func Mark(err error) error { return dataError{err} }

// Unsupported is the error for a column that uses a valid feature of Parquet which
// we cannot read. It matches errors.ErrUnsupported too.
func Unsupported(feature string) error {
	return Errorf("%s is %w; rewrite the table without it, or leave that column out", feature, unsupported{})
}

type unsupported struct{}

func (unsupported) Error() string        { return "unsupported" }
func (unsupported) Is(target error) bool { return target == errors.ErrUnsupported }
