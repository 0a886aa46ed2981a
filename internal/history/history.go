// Package history keeps the older versions of a local table, in a folder beside it.
//
// The table is always the newest version. Each older one is a list of extents: ranges of
// the files of the version after it, and ranges of a file of the bytes that only it has.
//
//	version 0 ──▶ version 1 ──▶ version 2, the table
//	    │             │
//	  0.old         1.old
//
// To read a version, the lists between it and the table are composed into one. Every
// byte that is then read, from the table or from the history, is checked against the
// checksum of its piece. Pieces end where their content says, so the same checksums also
// show which bytes two versions share.
//
// A writer calls Record around its change. A reader calls Open and then Show, after
// which its store has the files of that version. docs/reference/format.md has the format.
package history

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/store"
	_ "github.com/parquetfs/parquetfs/internal/store/local" // paths
)

// The names of a history's folder, and of what is in it.
const (
	folderEnding = ".history"
	indexName    = "versions.index"
	pendingName  = "pending.index" // the index for a change that may not be in place
	draftName    = "draft.index"
	lockName     = "writer.lock"
	keptEnding   = ".old"
	sumsEnding   = ".sums"
)

// cardNames are the files at the top of a dataset that belong to its versions.
var cardNames = []string{".huggingface.yaml", "README.md", "dataset_infos.json"}

// ErrNone is the error for a table without a history.
var ErrNone = setting.Errorf("it has no history; to keep its versions from now on, pass %v when you next pack, edit or mount it", setting.History)

// History is the versions of one table, as they were when it was opened.
type History struct {
	table string // with no symbolic link in it
	store *store.Store
	index *index
	// saved is the index that is on disk. It lacks what has since happened to the table.
	saved *index
	// unsaved holds the pieces of the files that only index has, by their digests.
	unsaved map[string]pieces
}

// Version describes one version.
type Version struct {
	Number  int64
	Time    time.Time
	Message string
	// Size is the length of its files, and Kept that of the bytes which the next one lacks.
	Size, Kept int64
}

// Folder returns where the history of a table is, or would be.
func Folder(table string) string { return resolve(table) + folderEnding }

// resolve leaves a path that cannot be resolved for whoever opens it to explain.
func resolve(name string) string {
	resolved, err := store.Resolve(name)
	if err != nil {
		return name
	}
	return resolved
}

// isHistory takes an empty folder for the start of one, and leaves another program's alone.
func isHistory(folder string) bool {
	if _, err := os.Lstat(filepath.Join(folder, indexName)); err == nil || errors.Is(err, fs.ErrPermission) {
		return true
	}
	entries, err := os.ReadDir(folder)
	return err == nil && !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !isOwnName(e.Name()) })
}

func isOwnName(name string) bool {
	stem, ending := strings.TrimSuffix(name, path.Ext(name)), path.Ext(name)
	isNumbered := (ending == keptEnding || ending == sumsEnding) && strings.Trim(stem, "0123456789abcdef") == ""
	return isNumbered || slices.Contains([]string{indexName, pendingName, draftName, lockName}, name)
}

// Over lists, from the nearest, the tables with a history that a path is or lies in.
func Over(path string) (tables []string) {
	if store.IsRemote(path) {
		return nil
	}
	for name := resolve(path); name != filepath.Dir(name); name = filepath.Dir(name) {
		if isHistory(name + folderEnding) {
			tables = append(tables, name)
		}
	}
	return tables
}

// In lists the tables of a directory that have a history, or had.
func In(dir string) (tables []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		folder := filepath.Join(dir, entry.Name())
		if entry.Name() != folderEnding && strings.HasSuffix(folder, folderEnding) && isHistory(folder) {
			tables = append(tables, strings.TrimSuffix(folder, folderEnding))
		}
	}
	return tables
}

// nameIn returns the name of a resolved path in a table, which is "" for the table itself.
func nameIn(table, resolved string) (name string, isInside bool) {
	if resolved == table {
		return "", true
	}
	name, isInside = strings.CutPrefix(resolved, table+string(filepath.Separator))
	return filepath.ToSlash(name), isInside
}

// isVersioned reports whether a file of this name belongs to a table's versions.
func isVersioned(name string) bool {
	isShard := store.Stem(name) != name && !slices.ContainsFunc(strings.Split(name, "/"), store.IsIgnored)
	return name == "" || isShard || slices.Contains(cardNames, name)
}

// Open reads the history of the table at a path, or of the nearest folder around it that
// has one. It writes nothing, and reads through the store, which must stay open.
func Open(ctx context.Context, s *store.Store, location string) (*History, error) {
	tables := Over(location)
	if len(tables) == 0 {
		return nil, store.Failure(location, ErrNone)
	}
	// A commit in between would look like the work of another program.
	const attempts = 20
	for attempt := 1; ; attempt++ {
		h := &History{table: tables[0], store: s, unsaved: map[string]pieces{}}
		before := h.readIndexes()
		_, err := h.load(ctx, before)
		if err == nil {
			err = h.catchUp(ctx)
		}
		switch {
		case err == nil && h.index == h.saved, attempt == attempts:
			return h, err
		case errors.Is(err, errHalfDone):
			time.Sleep(50 * time.Millisecond)
		case before.equal(h.readIndexes()):
			return h, err
		}
	}
}

// Table is the path of the file or folder whose history this is.
func (h *History) Table() string { return h.table }

// CheckPresent fails if the table has been moved or removed, and has left its history behind.
func (h *History) CheckPresent() error {
	if _, err := os.Lstat(h.table); !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return fmt.Errorf("%s is missing, but its history is still here; put the table back, or if you renamed it, rename %s to match",
		h.table, h.path(""))
}

// Versions lists the versions, from the oldest to the table itself.
func (h *History) Versions() []Version {
	versions := make([]Version, len(h.index.Versions))
	for i, v := range h.index.Versions {
		versions[i] = Version{v.Number, time.Unix(0, v.Time), v.Message, v.Size, v.KeptSize}
	}
	return versions
}

func (h *History) path(name string) string      { return filepath.Join(h.table+folderEnding, name) }
func (h *History) tablePath(name string) string { return filepath.Join(h.table, name) }

func keptName(number int64) string  { return fmt.Sprint(number, keptEnding) }
func sumsName(digest []byte) string { return fmt.Sprintf("%x%s", digest, sumsEnding) }

// damaged explains a fault in one of the history's own files.
func (h *History) damaged(name string, cause error) error {
	return corrupt.Errorf("%s is damaged: %w; restore it from a backup, or remove %s, which loses only the older versions",
		h.path(name), cause, h.path(""))
}

// indexFiles is what the two indexes hold.
type indexFiles struct {
	settled, pending []byte
	err              error // of the settled one
}

func (h *History) readIndexes() (f indexFiles) {
	// In this order, one that is renamed meanwhile is not missed.
	f.pending, _ = readSmall(h.store, h.path(pendingName), maxIndexSize)
	f.settled, f.err = readSmall(h.store, h.path(indexName), maxIndexSize)
	return f
}

func (f indexFiles) equal(other indexFiles) bool {
	return bytes.Equal(f.settled, other.settled) && bytes.Equal(f.pending, other.pending)
}

func readSmall(s *store.Store, path string, limit int64) ([]byte, error) {
	object, err := s.Open(path)
	if err != nil {
		return nil, err
	}
	defer object.Close()
	if size := object.Info().Size; size > limit {
		return nil, corrupt.Errorf("%s has %d bytes, which is over the limit of %d", path, size, limit)
	}
	data := make([]byte, object.Info().Size)
	_, err = object.ReadAt(data, 0)
	return data, err
}

// load takes the pending index if any of its change is in place, since a change is never
// undone. It says whether it did.
func (h *History) load(ctx context.Context, files indexFiles) (tookPending bool, err error) {
	switch {
	case errors.Is(files.err, fs.ErrNotExist):
		h.saved = new(index)
	case files.err != nil:
		return false, files.err
	default:
		h.saved, err = parseIndex(files.settled)
		if errors.Is(err, errors.ErrUnsupported) {
			return false, fmt.Errorf("%s: %w", h.path(indexName), err)
		}
		if err != nil {
			return false, h.damaged(indexName, err)
		}
	}
	// One that was cut short was written before the table was touched.
	if pending, err := parseIndex(files.pending); err == nil && h.hasBegun(ctx, pending) {
		h.saved, tookPending = pending, true
	}
	h.index = h.saved
	return tookPending, ctx.Err()
}

func (h *History) hasBegun(ctx context.Context, pending *index) bool {
	for _, f := range pending.Files {
		if old := h.saved.file(f.Name); (old == nil || !bytes.Equal(old.Digest, f.Digest)) && h.checkFile(ctx, &f) == nil {
			return true
		}
	}
	return slices.ContainsFunc(h.saved.Files, func(old file) bool {
		if pending.file(old.Name) != nil {
			return false
		}
		_, err := os.Stat(h.tablePath(old.Name))
		return errors.Is(err, fs.ErrNotExist)
	})
}
