package overlay

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
)

// The names in a staging directory, besides the segments.
const (
	headName     = "head"
	unmergedName = "unmerged.parquet"
	orphanName   = "orphan"
	ballastName  = "ballast"
	draftSuffix  = ".new" // of a file of the journal
)

// staging is the directories of a source's one writer.
type staging struct {
	disk sys.Disk
	*publish.Lock
	dir string // holds the journal: Home, unless moved
}

// folders names, for a message, all that staging takes up.
func (s *staging) folders() string {
	if s.dir == s.Home {
		return s.Home
	}
	return s.Home + " and " + s.dir
}

// chooseDir settles where the journal is: where edits are
// waiting, if any are, and otherwise under parent, if that is given.
func (s *staging) chooseDir(parent string) (err error) {
	s.dir, err = s.JournalDir()
	if err != nil {
		return err
	}
	if present, err := exists(s.dir); err == nil && !present {
		return fmt.Errorf("edits to %s may be waiting in %s, which is missing: bring it back, or remove %s to give them up",
			store.Display(s.Source), s.dir, s.Home)
	}
	if waiting, err := s.HasEdits(); err != nil {
		return err
	} else if waiting {
		return s.MakePrivate(s.disk, s.dir)
	}
	if s.dir == s.Home && parent == "" {
		return nil
	}
	if err := s.removeEmptyJournal(); err != nil || parent == "" {
		return err
	}
	return s.moveUnder(parent)
}

func (s *staging) moveUnder(parent string) error {
	parent, err := filepath.Abs(parent)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return err
	}
	s.dir = s.Under(parent)
	if err := s.MakePrivate(s.disk, s.dir); err != nil {
		return err
	}
	pointer := filepath.Join(s.Home, publish.PointerName)
	f, err := s.disk.Create(pointer+draftSuffix, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	if _, err := f.Write([]byte(parent)); err != nil {
		return err
	}
	if err := f.Sync(); err != nil {
		return err
	}
	if err := s.disk.Rename(pointer+draftSuffix, pointer, true); err != nil {
		return err
	}
	return s.disk.Sync(s.Home)
}

// removeEmptyJournal removes what is left of a journal that has no segments.
func (s *staging) removeEmptyJournal() error {
	// Were a segment to come back after a crash, it would need its head.
	if err := s.disk.Sync(s.dir); err != nil {
		return err
	}
	for _, path := range []string{filepath.Join(s.dir, headName), filepath.Join(s.Home, publish.PointerName)} {
		if err := removeIfPresent(s.disk, path); err != nil {
			return err
		}
	}
	sweep(s.disk, s.dir)
	if s.dir == s.Home {
		return nil
	}
	sweep(s.disk, s.Home)
	if err := s.disk.Sync(s.Home); err != nil {
		return err
	}
	_ = s.disk.Remove(s.dir)
	s.dir = s.Home
	return nil
}

// sweep removes the unfinished files in a staging directory.
func sweep(d sys.Disk, dir string) {
	publish.Sweep(d, dir)
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if strings.HasSuffix(e.Name(), draftSuffix) {
			_ = d.Remove(filepath.Join(dir, e.Name()))
		}
	}
}

// release gives up the lock. The directories go too, unless edits are waiting.
func (s *staging) release() {
	if waiting, err := s.HasEdits(); err == nil && !waiting && s.IsHeld() {
		_ = s.removeEmptyJournal()
	}
	s.Release()
}

// Mounted tells other processes not to wait for the overlay while it is served
// by the mount with a device number, as MAJOR:MINOR, and a directory.
func (o *Overlay) Mounted(device, dir string) error { return o.staging.Mounted(device, dir) }

// Serving is Mounted for an overlay that takes its edits from a browser.
func (o *Overlay) Serving() error { return o.staging.Serving() }

// Await waits for a writer that is unmounted but still committing source, and
// never for a live mount. It reports whether edits are waiting in a journal that
// nobody holds. cacheDir matters only for a remote source.
func Await(source, cacheDir string) (waiting bool, err error) {
	s, err := publish.LocateStaging(source, cacheDir)
	if err != nil {
		// Whoever goes on to open the source can say best what is wrong with it.
		return false, nil
	}
	names, err := s.Await(context.Background())
	return slices.Contains(names, s.Source), err
}

// Working is Mounted for an overlay that a command or a program edits directly.
func (o *Overlay) Working() error { return o.staging.Working() }

func exists(path string) (bool, error) {
	_, err := os.Lstat(path)
	if errors.Is(err, os.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

func removeIfPresent(d sys.Disk, path string) error {
	if err := d.Remove(path); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}
