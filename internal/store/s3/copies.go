package s3

import (
	"cmp"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/parquetfs/parquetfs/internal/store"
)

// sharedRange is a range of an upload that another object has too, so that
// the server can copy it.
type sharedRange struct{ To, From, Size int64 }

// notedCopy is a range of an object that went into some draft.
type notedCopy struct {
	sharedRange
	etag string
	hash uint64
}

// copyNotes holds what has been copied from an S3 object since it was last replaced.
// They only save traffic, so the journal has none.
type copyNotes struct {
	mu    sync.Mutex
	notes []notedCopy
}

const maxCopyNotes = 1 << 20

func (b *backend) copyNotes(at key) *copyNotes {
	notes, _ := b.copies.LoadOrStore(at, new(copyNotes))
	return notes.(*copyNotes)
}

// object takes note of what is copied from it.
type object struct {
	store.Object
	backend *backend
	at      key
}

func (o object) CopyTo(w io.Writer, off, n int64) error {
	to, isKnown := positionOf(w)
	if !o.backend.writing.Load() || !isKnown {
		return store.CopyBuffered(w, o, off, n)
	}
	hash := xxhash.New()
	if err := store.CopyBuffered(io.MultiWriter(w, hash), o, off, n); err != nil {
		return err
	}
	c := o.backend.copyNotes(o.at)
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.notes) < maxCopyNotes {
		c.notes = append(c.notes, notedCopy{sharedRange{to, off, n}, o.Info().ETag, hash.Sum64()})
	}
	return nil
}

func positionOf(w io.Writer) (int64, bool) {
	switch target := w.(type) {
	case interface{ Written() int64 }:
		return target.Written(), true
	case interface{ File() *os.File }:
		at, err := target.File().Seek(0, io.SeekCurrent)
		return at, err == nil
	}
	return 0, false
}

// in returns the ranges of the latest version that a draft really has, in order and joined.
// The others are of a draft that was given up.
func (c *copyNotes) in(draft io.ReaderAt) (copies []sharedRange, etag string) {
	c.mu.Lock()
	notes := slices.Clone(c.notes)
	c.mu.Unlock()
	if len(notes) > 0 {
		etag = notes[len(notes)-1].etag
	}
	slices.SortFunc(notes, func(a, b notedCopy) int { return cmp.Compare(a.To, b.To) })
	var end int64
	buffer := make([]byte, 256<<10)
	for _, note := range notes {
		if note.To < end || note.etag != etag {
			continue
		}
		hash := xxhash.New()
		if _, err := io.CopyBuffer(hash, io.NewSectionReader(draft, note.To, note.Size), buffer); err != nil || hash.Sum64() != note.hash {
			continue
		}
		if last := len(copies) - 1; last >= 0 && note.To == end && note.From == copies[last].From+copies[last].Size {
			copies[last].Size += note.Size
		} else {
			copies = append(copies, note.sharedRange)
		}
		end = note.To + note.Size
	}
	return copies, etag
}
