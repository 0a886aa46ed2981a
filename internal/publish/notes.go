package publish

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/parquetfs/parquetfs/internal/store"
)

// After a crash or a lost answer, a writer must find out whether its commit landed. A bucket
// keeps no history to look in, and that of a Hub or a Delta table can be cut short. So the
// writer keeps two notes beside its drafts, each for the last change that got so far.
const (
	// sentNote is written just before the request with which a change can take effect.
	sentNote = DraftPrefix + "sent"
	// landedNote is written as soon as the change is known to have taken effect.
	landedNote = DraftPrefix + "landed"
)

// NoteSent must come before any request with which the change of an id can take effect.
func (r Remote) NoteSent(id string) error { return r.writeNote(sentNote, id) }

// WasSent reports whether any process has called NoteSent for a change.
func (r Remote) WasSent(id string) bool { return r.readNote(sentNote) == id }

// writeNote is durable. A job keeps no notes, since it is never taken up again.
func (r Remote) writeNote(name, text string) error {
	if r.Output {
		return nil
	}
	path := filepath.Join(r.Dir, name)
	// To write it again would leave a moment without it.
	if r.readNote(name) == text {
		return errors.Join(r.Disk.Sync(path), r.Disk.Sync(r.Dir))
	}
	_ = r.Disk.Remove(path) // if it stays, the write says why
	if err := writeSynced(r.Disk, path, []byte(text)); err != nil {
		return err
	}
	return r.Disk.Sync(r.Dir)
}

// readNote returns "" if there is none.
func (r Remote) readNote(name string) string {
	text, _ := os.ReadFile(filepath.Join(r.Dir, name))
	return string(text)
}

// InDoubt is the error for a change that was sent, where nothing tells any more whether it landed.
func (r Remote) InDoubt() error { return &InDoubtError{Note: filepath.Join(r.Dir, sentNote)} }

// conflictOrDoubt is the error for a change whose object another program has replaced,
// leaving no trace of what it replaced.
func (r Remote) conflictOrDoubt(id string) error {
	if r.WasSent(id) {
		return r.InDoubt()
	}
	return store.ErrConflict
}

// InDoubtError is the error for a commit that may have landed, and may not. It is not a
// store.ErrConflict, after which the edits could be applied a second time.
type InDoubtError struct {
	// Note is the file to remove once the commit is known not to have landed.
	Note string
}

func (e *InDoubtError) Error() string {
	return "another writer changed it before the commit was confirmed, so it is not known whether it has your edits"
}
