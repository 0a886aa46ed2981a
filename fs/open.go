package fs

import (
	"errors"
	"slices"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/table"
)

func openBackend(sources []string, o Options, f *faults) (backend, error) {
	if o.Writable {
		return nil, errors.ErrUnsupported
	}
	source, err := table.Open(sources, o.Read)
	if err != nil {
		return nil, err
	}
	return newReadOnly(source, f), nil
}

// Recover commits the edits that a crash or a failed commit left in the journal
// of source. It needs no FUSE.
func Recover(source string, o Options) (Committed, error) {
	return Committed{}, errors.ErrUnsupported
}

func localOnly(sources []string) []string {
	return slices.DeleteFunc(slices.Clone(sources), store.IsRemote)
}

// sourceName is what df and mount show.
func sourceName(source string) string {
	if store.IsRemote(source) {
		return store.Display(source)
	}
	return resolved(source)
}
