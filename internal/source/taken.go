package source

import (
	"context"
	"errors"
	"slices"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/edit"
	"github.com/parquetfs/parquetfs/internal/source/catalog"
	"github.com/parquetfs/parquetfs/internal/view"
)

// WrittenPaths lists the edited files in some shards of the version that a state opens.
func (w *Writable) WrittenPaths(encoded []byte, shards []string) ([]string, error) {
	if len(encoded) == 0 {
		return nil, nil
	}
	st, err := w.decodeState(encoded)
	if err != nil {
		return nil, err
	}
	return edit.WrittenPaths(st.Pins, shards)
}

// FindTaken returns the first of some paths that the rows of some shards lay claim to, or "".
// It names them as a state does, and reads the newest version unless it is given a revision.
func (w *Writable) FindTaken(ctx context.Context, encoded []byte, revision string, shards, paths []string) (string, error) {
	st, err := w.decodeState(encoded)
	if err != nil {
		return "", err
	}
	o := w.env.Options
	o.Columns, o.NameColumn, o.Name, o.SelfRefs, o.Sidecars = st.Columns, st.NameColumn, st.Name, st.SelfRefs, st.Sidecars
	o.Where = "" // a row that is hidden from this mount has its name all the same
	o.Snapshot, o.Notify, o.Progress = revision, nil, nil
	// The mount's own store stays on the version that it shows.
	theirs, err := List([]string{w.location}, o)
	if err != nil {
		return "", err
	}
	defer theirs.Close()

	// Among all the shards, a name that two rows have would go to one of them.
	isWanted := map[*catalog.Shard]bool{}
	for name, shard := range shardsIn(w.location, theirs.catalog) {
		isWanted[shard] = slices.Contains(shards, name)
	}
	for _, dir := range theirs.catalog.Directories {
		dir.Shards = slices.DeleteFunc(dir.Shards, func(s *catalog.Shard) bool { return !isWanted[s] })
	}
	theirs.ownTop = false // it may have no table now
	for _, at := range paths {
		switch _, err := view.Resolve(ctx, theirs, at); {
		case err == nil, errors.Is(err, syscall.ENOTDIR):
			return at, nil
		case !view.IsAnswer(err):
			return "", err
		}
	}
	return "", nil
}
