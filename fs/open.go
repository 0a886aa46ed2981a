package fs

import (
	"errors"
	"slices"

	"github.com/parquetfs/parquetfs/internal/overlay"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/store"
)

func openBackend(sources []string, o Options, f *faults) (backend, error) {
	if !o.Writable {
		src, err := source.Open(sources, o.Read)
		if err != nil {
			return nil, err
		}
		return newReadOnly(src, f), nil
	}
	src, edits, err := openEdits(sources[0], o, true)
	if err != nil {
		return nil, err
	}
	if _, waiting := edits.Uncommitted(); waiting {
		f.log.Info("recovered the edits that were waiting in the journal")
	}
	return &committer{writable: newWritable(edits, f), source: src, after: o.CommitAfter, closed: make(chan struct{})}, nil
}

func openEdits(location string, o Options, create bool) (*source.Writable, *overlay.Overlay, error) {
	// A writer that is finishing may yet replace what OpenWritable would look at.
	if _, err := overlay.Await(location, o.Read.CacheDir); err != nil {
		return nil, nil, err
	}
	src, err := source.OpenWritable(location, o.Read, o.Write)
	if err != nil {
		return nil, nil, err
	}
	edits, err := overlay.Open(overlay.Config{
		Source: location, Open: src.Open, Create: create, Secret: src.Secret(),
		Staging: o.Staging, CacheDir: o.Read.CacheDir, Objects: src.Store(),
	})
	if err != nil {
		return nil, nil, errors.Join(err, src.Close())
	}
	return src, edits, nil
}

// Recover commits the edits that a crash or a failed commit left in the journal
// of source. It needs no FUSE, and fails if source is mounted for writing.
func Recover(src string, o Options) (Committed, error) {
	tables, edits, err := openEdits(src, o, false)
	if err != nil {
		return Committed{}, err
	}
	result, err := edits.Close()
	return Committed(result), errors.Join(err, tables.Close())
}

func localOnly(sources []string) []string {
	return slices.DeleteFunc(slices.Clone(sources), store.IsRemote)
}

// sourceName is what df and mount show.
func sourceName(src string) string {
	if store.IsRemote(src) {
		return store.Display(src)
	}
	return resolved(src)
}
