package publish

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/parquetfs/parquetfs/internal/store"
)

// A bucket keeps no history in which a writer could look for its commit after a crash.
// So the writer keeps two notes beside its drafts, each for the last change that got so far.
const (
	// sentNote is written just before the request with which a change can take effect.
	sentNote = DraftPrefix + "sent"
	// landedNote is written as soon as the change is known to have taken effect.
	landedNote = DraftPrefix + "landed"
)

// writeNote is durable. A job keeps no notes, since it is never taken up again.
func (b *bucketCommitter) writeNote(name, text string) error {
	if b.Output {
		return nil
	}
	// To write it again would leave a moment without it.
	if b.readNote(name) == text {
		return errors.Join(b.Disk.Sync(filepath.Join(b.Dir, name)), b.Disk.Sync(b.Dir))
	}
	path := filepath.Join(b.Dir, name)
	_ = b.Disk.Remove(path) // if it stays, the write says why
	if err := (localFolder{b.Disk, b.Dir}).write(path, []byte(text)); err != nil {
		return err
	}
	return b.Disk.Sync(b.Dir)
}

// readNote returns "" if there is none.
func (b *bucketCommitter) readNote(name string) string {
	text, _ := os.ReadFile(filepath.Join(b.Dir, name))
	return string(text)
}

// conflictOrDoubt is the error for a change whose object another program has replaced,
// leaving no trace of what it replaced.
func (b *bucketCommitter) conflictOrDoubt(id, location string) error {
	if b.readNote(sentNote) != id {
		return store.ErrConflict
	}
	return &InDoubtError{Location: location, Note: filepath.Join(b.Dir, sentNote)}
}

// InDoubtError is the error for a commit that may have landed, and may not. It is not a
// store.ErrConflict, after which the edits could be applied a second time.
type InDoubtError struct {
	Location string
	// Note is the file to remove once the commit is known not to have landed.
	Note string
}

func (e *InDoubtError) Error() string {
	return fmt.Sprintf("another program replaced %s before the commit was confirmed, so it is not known whether that version has your edits",
		store.Display(e.Location))
}
