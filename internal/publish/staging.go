package publish

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/parquetfs/parquetfs/internal/card"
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
	sourceName    = "source"
	stagingEnding = ".parquetfs"
)

// Staging is where a source's writer keeps its lock and, unless that is moved, its
// journal: beside a local source, and in the cache for a remote one.
type Staging struct {
	Source string // a URL, or an absolute path with no symbolic link in it
	Home   string
	link   string // a path as it was given, if it ends in a symbolic link
}

// LocateStaging touches nothing. cacheDir matters only for a remote source.
func LocateStaging(source, cacheDir string) (Staging, error) {
	if store.IsRemote(source) {
		cacheDir, err := store.CacheDir(cacheDir)
		if err != nil {
			return Staging{}, err
		}
		home, err := filepath.Abs(filepath.Join(cacheDir, "staging", folderFor(source)))
		return Staging{Source: source, Home: home}, err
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
	if !sys.IsMine(info) {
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
	if !store.IsRemote(s.Source) {
		return nil
	}
	return os.WriteFile(filepath.Join(s.Home, sourceName), []byte(store.Display(s.Source)), 0o600)
}

// overlapping returns the staging folders that exist for other names of the source's shards.
func (s Staging) overlapping() (found []Staging) {
	if store.IsRemote(s.Source) {
		found = s.overlappingRemote()
	} else {
		found = stagingAround(datasetOf(s.Source))
	}
	if s.link != "" {
		found = append(found, stagingAround(datasetOf(s.link))...)
	}
	// A filesystem that ignores case has several spellings for our own folder.
	own, _ := os.Stat(s.Home)
	return slices.DeleteFunc(found, func(other Staging) bool {
		info, err := os.Stat(other.Home)
		return err != nil || !info.IsDir() || os.SameFile(info, own)
	})
}

// Covers reports whether the source's lock is that of another location too.
func (s Staging) Covers(other string) bool {
	if store.IsRemote(s.Source) || store.IsRemote(other) {
		own, theirs := remoteScope(s.Source), remoteScope(other)
		return strings.HasPrefix(own, theirs) || strings.HasPrefix(theirs, own)
	}
	return isWithin(datasetOf(s.Source), other) || isWithin(datasetOf(other), s.Source)
}

func isWithin(dir, path string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}

// stagingAround returns where staging folders may be for a path, for the folders
// above it, and for all that is in it or that its links lead to.
func stagingAround(top string) []Staging {
	found := stagingAbove(top)
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == top {
			return nil
		}
		name := entry.Name()
		if stem, ok := strings.CutSuffix(name, stagingEnding); ok && len(stem) > 1 && stem[0] == '.' {
			found = append(found, stagingBeside(filepath.Join(filepath.Dir(path), stem[1:])))
		}
		switch {
		case store.IsLitter(name) && entry.IsDir():
			return fs.SkipDir
		case entry.Type() == fs.ModeSymlink && (isParquet(name) || filepath.Ext(name) == ""):
			if target, err := store.Resolve(path); err == nil {
				found = append(found, stagingAbove(target)...)
			}
		}
		return nil
	})
	return found
}

func stagingAbove(path string) (found []Staging) {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		found = append(found, stagingBeside(path))
	}
	return found
}

// datasetOf returns the folder above a path that has a dataset's card, or else the path.
// Two shards of a dataset share a lock, since a commit to either rewrites that card.
func datasetOf(path string) string {
	const levels = 3 // as in REPOSITORY/data/CONFIG/SHARD
	dir := path
	for range levels {
		dir = filepath.Dir(dir)
		if hasDatasetCard(dir) {
			return dir
		}
	}
	return path
}

func hasDatasetCard(dir string) bool {
	if slices.ContainsFunc(laterCards, func(name string) bool { return isRegular(filepath.Join(dir, name)) }) {
		return true
	}
	f, err := store.OpenRegular(filepath.Join(dir, card.Name))
	if err != nil {
		return false
	}
	defer f.Close()
	text, _ := io.ReadAll(io.LimitReader(f, card.MaxSize))
	return cardKey.Match(text)
}

var cardKey = regexp.MustCompile(`(?m)^(dataset_info|configs) *:`)

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func (s Staging) overlappingRemote() (found []Staging) {
	parent := filepath.Dir(s.Home)
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		home := filepath.Join(parent, entry.Name())
		source, _ := os.ReadFile(filepath.Join(home, sourceName))
		if len(source) > 0 && s.Covers(string(source)) {
			found = append(found, Staging{Source: string(source), Home: home})
		}
	}
	return found
}

// remoteScope is a prefix of the scopes of all that a location holds. On the Hub it is
// the whole branch, which has one card.
func remoteScope(location string) string {
	if p, err := store.ParseHub(location); err == nil {
		return strings.ToLower(p.Page()) + "@" + url.PathEscape(cmp.Or(p.Revision, "main")) + "/"
	}
	return strings.TrimRight(store.Display(location), "/") + "/"
}
