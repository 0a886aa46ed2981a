package overlay

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/view"
)

// The names in a staging directory, besides the segments.
const (
	lockName     = "lock"
	pointerName  = "staging" // holds the directory that --staging named
	headName     = "head"
	unmergedName = "unmerged.parquet"
	reapplyName  = "reapply"
	relicName    = "relic"
	spareName    = "spare"
	draftSuffix  = ".new" // of a file of the journal
)

// staging is the directories of a source's one writer.
type staging struct {
	disk   sys.Disk
	source string // a URL, or an absolute path with no symbolic link in it
	home   string // holds the lock
	dir    string // holds the journal: home, unless moved
	lock   *os.File
}

// locateStaging finds where a source's lock belongs.
func locateStaging(source, cacheDir string) (*staging, error) {
	if store.IsRemote(source) {
		cacheDir, err := store.CacheDir(cacheDir)
		if err != nil {
			return nil, err
		}
		home, err := filepath.Abs(filepath.Join(cacheDir, "staging", folderFor(source)))
		return &staging{source: source, home: home, dir: home}, err
	}
	source, err := followLinks(source)
	home := StagingBeside(source)
	return &staging{source: source, home: home, dir: home}, err
}

// StagingBeside returns the staging folder of a local source, whose path has no link at its end.
func StagingBeside(source string) string {
	return filepath.Join(filepath.Dir(source), "."+filepath.Base(source)+".parquetfs")
}

// folderFor names a source's folder in a directory that sources share.
func folderFor(source string) string {
	sum := sha256.Sum256([]byte(source))
	return fmt.Sprintf("%x.parquetfs", sum[:8])
}

// followLinks resolves a path whose last target may be missing.
func followLinks(path string) (string, error) {
	for range view.MaxLinks {
		if target, err := filepath.EvalSymlinks(path); !errors.Is(err, os.ErrNotExist) {
			if err != nil {
				return "", err
			}
			return absolute(target)
		}
		parent, name := filepath.Split(strings.TrimRight(path, "/"))
		parent, err := absolute(parent + ".")
		if err != nil {
			return "", err
		}
		path = filepath.Join(parent, name)
		target, err := os.Readlink(path)
		if err != nil {
			return path, nil
		}
		if path = target; !filepath.IsAbs(target) {
			path = parent + "/" + target
		}
	}
	return "", sys.PathError("open", path, syscall.ELOOP)
}

// absolute resolves a path that exists. Unlike filepath.Abs it follows a link
// before it follows "..".
func absolute(path string) (string, error) {
	if !filepath.IsAbs(path) {
		wd, err := os.Getwd()
		if err != nil {
			return "", err
		}
		path = wd + "/" + path
	}
	return filepath.EvalSymlinks(path)
}

// folders names, for a message, all that staging takes up.
func (s *staging) folders() string {
	if s.dir == s.home {
		return s.home
	}
	return s.home + " and " + s.dir
}

// followPointer sets dir to where an earlier writer moved the journal.
func (s *staging) followPointer() error {
	parent, err := os.ReadFile(filepath.Join(s.home, pointerName))
	if err == nil {
		s.dir = filepath.Join(string(parent), folderFor(s.source))
	}
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return err
}

// waiting reports whether there are edits in the journal.
func (s *staging) waiting() (bool, error) {
	if present, err := exists(s.dir); err == nil && !present && s.dir != s.home {
		return true, nil
	}
	found, err := generations(s.dir)
	return len(found) > 0, err
}

// claim takes the lock and settles where the journal is: where edits are
// waiting, if any are, and otherwise under parent, if that is given.
func (s *staging) claim(parent string) error {
	if store.IsRemote(s.source) {
		if err := os.MkdirAll(filepath.Dir(s.home), 0o700); err != nil {
			return err
		}
	}
	if err := s.acquire(); err != nil {
		return err
	}
	if err := s.followPointer(); err != nil {
		return err
	}
	if present, err := exists(s.dir); err == nil && !present {
		return fmt.Errorf("edits to %s may be waiting in %s, which is missing: bring it back, or remove %s to give them up",
			store.Display(s.source), s.dir, s.home)
	}
	if waiting, err := s.waiting(); err != nil {
		return err
	} else if waiting {
		return s.makePrivate(s.dir)
	}
	if s.dir == s.home && parent == "" {
		return nil
	}
	if err := s.vacate(); err != nil || parent == "" {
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
	s.dir = filepath.Join(parent, folderFor(s.source))
	if err := s.makePrivate(s.dir); err != nil {
		return err
	}
	pointer := filepath.Join(s.home, pointerName)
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
	return s.disk.Sync(s.home)
}

// makePrivate makes sure of a durable directory that only this user can enter.
func (s *staging) makePrivate(dir string) error {
	if err := s.disk.Mkdir(dir, 0o700); err != nil && !errors.Is(err, os.ErrExist) {
		return fmt.Errorf("cannot edit %s: %w: its folder must be writable", store.Display(s.source), err)
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return fmt.Errorf("%s is not a directory: move it away", dir)
	}
	if !sys.IsMine(info) {
		return fmt.Errorf("%s belongs to user %d, who is editing %s or has edits waiting: commit as that user",
			dir, sys.StatOf(info).UID, store.Display(s.source))
	}
	if info.Mode().Perm() != 0o700 {
		// Some filesystems have no modes to set.
		_ = os.Chmod(dir, 0o700)
	}
	return s.disk.Sync(filepath.Dir(dir))
}

// sweep removes the unfinished files in a directory.
func sweep(d sys.Disk, dir string, journalToo bool) {
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if name := e.Name(); strings.HasPrefix(name, publish.DraftPrefix) || journalToo && strings.HasSuffix(name, draftSuffix) {
			_ = d.Remove(filepath.Join(dir, name))
		}
	}
}

// vacate removes what is left of a journal that has no segments.
func (s *staging) vacate() error {
	// Were a segment to come back after a crash, it would need its head.
	if err := s.disk.Sync(s.dir); err != nil {
		return err
	}
	for _, path := range []string{filepath.Join(s.dir, headName), filepath.Join(s.dir, reapplyName), filepath.Join(s.home, pointerName)} {
		if err := removeIfPresent(s.disk, path); err != nil {
			return err
		}
	}
	sweep(s.disk, s.dir, true)
	if s.dir == s.home {
		return nil
	}
	sweep(s.disk, s.home, true)
	if err := s.disk.Sync(s.home); err != nil {
		return err
	}
	_ = s.disk.Remove(s.dir)
	s.dir = s.home
	return nil
}

// release gives up the lock. The directories go too, unless edits are waiting.
func (s *staging) release() {
	if s.lock == nil {
		return
	}
	if waiting, err := s.waiting(); err == nil && !waiting && s.vacate() == nil {
		_ = os.Remove(s.lock.Name())
		_ = s.disk.Remove(s.home)
	}
	_ = s.lock.Close()
}
