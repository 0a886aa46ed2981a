package publish

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
)

// The names in a staging folder that others than its writer look at.
const (
	// PointerName is the file that names the folder to which the journal was moved.
	PointerName = "staging"
	// SegmentPrefix, and a number, name a file of the journal.
	SegmentPrefix = "journal-"
	// sourceName is the file that names a remote source, since the folder's name cannot.
	sourceName = "source"
	// serverName is the file that names the server on which that source is. Older releases wrote none.
	serverName    = "server"
	stagingEnding = ".parquetfs"
)

// Staging is where a source's writer keeps its lock and, unless that is moved, its
// journal: beside a local source, and in the cache for a remote one.
type Staging struct {
	Source  string // a URL, or an absolute path with no symbolic link in it
	Home    string
	inCache bool   // since the source is remote
	link    string // a path as it was given, if it ends in a symbolic link
}

// LocateStaging touches nothing. cacheDir matters only for a remote source.
func LocateStaging(source, cacheDir string) (Staging, error) {
	if store.IsRemote(source) {
		cacheDir, err := store.CacheDir(cacheDir)
		if err != nil {
			return Staging{}, err
		}
		home, err := filepath.Abs(filepath.Join(cacheDir, "staging", folderFor(source)))
		return Staging{Source: source, Home: home, inCache: true}, err
	}
	path, err := store.Resolve(source)
	s := stagingBeside(path)
	if info, err := os.Lstat(source); err == nil && info.Mode().Type() == fs.ModeSymlink {
		dir, name := filepath.Split(source)
		dir, _ = store.Resolve(dir + ".")
		s.link = filepath.Join(dir, name)
	}
	return s, err
}

func stagingBeside(path string) Staging {
	return Staging{Source: path, Home: filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+stagingEnding)}
}

// folderFor names a source's folder in a directory that sources share.
func folderFor(source string) string {
	sum := sha256.Sum256([]byte(source))
	return fmt.Sprintf("%x%s", sum[:8], stagingEnding)
}

// Under returns the folder for the journal, if that is moved under parent.
func (s Staging) Under(parent string) string { return filepath.Join(parent, folderFor(s.Source)) }

// JournalDir returns Home, or the folder to which an earlier writer moved the journal.
func (s Staging) JournalDir() (string, error) {
	parent, err := os.ReadFile(filepath.Join(s.Home, PointerName))
	if isAbsent(err) {
		return s.Home, nil
	}
	return s.Under(string(parent)), err
}

// HasEdits reports whether the journal holds edits, or may, since it is out of reach.
func (s Staging) HasEdits() (bool, error) {
	dir, err := s.JournalDir()
	if err != nil {
		return false, err
	}
	entries, err := os.ReadDir(dir)
	if isAbsent(err) {
		return dir != s.Home, nil
	}
	return slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
		number, isSegment := strings.CutPrefix(e.Name(), SegmentPrefix)
		_, invalid := strconv.ParseUint(number, 10, 63)
		return isSegment && invalid == nil
	}), err
}

// MakePrivate makes sure of a durable folder that only this user can enter.
func (s Staging) MakePrivate(disk sys.Disk, dir string) error {
	if err := disk.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("cannot write %s: %w: its folder must be writable", store.Display(s.Source), err)
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return fmt.Errorf("%s is not a directory: move it away", dir)
	}
	if !sys.IsOwnedByUser(info) {
		return fmt.Errorf("%s belongs to user %d, who is editing %s or has edits waiting: commit as that user",
			dir, sys.StatOf(info).UID, store.Display(s.Source))
	}
	if info.Mode().Perm() != 0o700 {
		// Some filesystems have no modes to set.
		_ = os.Chmod(dir, 0o700)
	}
	return disk.Sync(filepath.Dir(dir))
}

func (s Staging) recordSource() error {
	if !s.inCache {
		return nil
	}
	server := store.Server(s.Source)
	if hasEdits, _ := s.HasEdits(); hasEdits {
		if err := s.checkServerIs(server); err != nil {
			return err
		}
	}
	return errors.Join(
		os.WriteFile(filepath.Join(s.Home, sourceName), []byte(store.Display(s.Source)), 0o600),
		os.WriteFile(filepath.Join(s.Home, serverName), []byte(server), 0o600))
}

// CheckServer fails if the source's name is in use for a table on another server. A URL does
// not name its endpoint, so those edits could otherwise be committed to the wrong table.
func (s Staging) CheckServer() error {
	if !s.inCache {
		return nil
	}
	for _, other := range append(s.overlapping(), s) {
		_, isHeld, _ := other.readLock()
		if hasEdits, _ := other.HasEdits(); !isHeld && !hasEdits {
			continue
		}
		if err := other.checkServerIs(store.Server(s.Source)); err != nil {
			return err
		}
	}
	return nil
}

func (s Staging) checkServerIs(server string) error {
	note := filepath.Join(s.Home, serverName)
	recorded, _ := os.ReadFile(note)
	if len(recorded) == 0 || server == "" || string(recorded) == server {
		return nil
	}
	return setting.Errorf("%s is being edited on %s, but your settings now lead to %s. To reach those edits, set the endpoint back, "+
		"or remove %s if the server has only moved. To edit both tables, give another %v", store.Display(s.Source), recorded, server, note, setting.CacheDir)
}
