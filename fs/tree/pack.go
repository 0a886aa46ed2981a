package tree

import (
	"context"
	"errors"

	"github.com/parquetfs/parquetfs/internal/job"
	"github.com/parquetfs/parquetfs/option"
)

// PackOptions configures Pack.
type PackOptions struct {
	// Write says how the table is written.
	Write option.Write
	// Read supplies the keys, the AAD prefix and Notify.
	Read option.Read
	// Force replaces an existing output.
	Force bool
}

// ErrIncomplete matches the error of a Pack that wrote its table, but left out
// entries that could not be read or that changed meanwhile.
var ErrIncomplete = errors.New("the table was written without some entries")

// Pack writes the directory dir as a table at out. The same tree and options
// give the same bytes, unless they are encrypted. On any error but ErrIncomplete,
// out is as it was.
func Pack(ctx context.Context, dir, out string, options PackOptions) error {
	var problems []error
	_, err := job.Pack(ctx, dir, out, job.Options{
		Read: options.Read, Write: options.Write, Force: options.Force,
		Problem: func(err error) { problems = append(problems, err) },
	})
	if err == nil && problems != nil {
		return errors.Join(ErrIncomplete, errors.Join(problems...))
	}
	return err
}
