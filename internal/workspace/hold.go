package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/parquetfs/parquetfs/internal/overlay"
	"github.com/parquetfs/parquetfs/option"
)

// Hold keeps every writer away from a local table while work runs. It fails if one
// has the table, if edits are waiting, or if the table is not whole.
func Hold(ctx context.Context, location string, read option.Read, work func() error) error {
	errWaiting := fmt.Errorf("edits to %s are waiting in its journal; to apply them, run: parquetfs commit %[1]s", location)
	if waiting, err := Await(location, read.CacheDir); err != nil {
		return err
	} else if waiting {
		return errWaiting
	}
	read.Notify = nil // what edits could do is of no interest
	w, err := open(ctx, location, Options{Read: read, Write: option.Write{ExternalThreshold: new(option.Never)}}, false)
	if err != nil {
		return err
	}
	if _, waiting := w.Uncommitted(); waiting { // a writer has come and crashed since
		err = errWaiting
	} else {
		err = work()
	}
	_, closeErr := w.Overlay.Close(ctx)
	return errors.Join(err, closeErr, w.source.Close())
}

// CheckIdle fails if the table at path, or a folder around it, is being edited or has
// edits waiting. It passes over the source that the caller holds.
func CheckIdle(path, held string) error {
	for path = Resolved(path); path != filepath.Dir(path); path = filepath.Dir(path) {
		staging := overlay.StagingBeside(path)
		if _, err := os.Lstat(staging); err == nil && path != Resolved(held) {
			return fmt.Errorf("%s is mounted for writing, or has edits waiting in %s; unmount or commit it first", path, staging)
		}
	}
	return nil
}
