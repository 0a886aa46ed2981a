package publish

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
)

// localCommitter is a file, or a folder of shards.
type localCommitter struct {
	disk   sys.Disk
	source string // with no symbolic link in it
	beside string // holds the drafts
	like   string // what the new files replace: source, unless that is a draft itself

	mu     sync.Mutex
	known  map[sys.Stamp]string
	strict bool
}

func newLocalCommitter(disk sys.Disk, path, dir string) *localCommitter {
	return &localCommitter{disk: disk, source: path, beside: dir, like: path, known: map[sys.Stamp]string{}}
}

// CheckWritable has nothing to add, since a writer has made its staging folder by then.
func (t *localCommitter) CheckWritable(context.Context, Identity) error { return nil }

// adopt gives a finished draft the mode and owner that go with its name, and returns
// its fingerprint.
func (t *localCommitter) adopt(f *os.File, name string) (string, error) {
	if model := t.model(name); model != nil {
		if err := sys.Imitate(f, model); err != nil {
			return "", err
		}
	}
	return t.fingerprint(f)
}

func (t *localCommitter) Distrust() { t.strict = true }

func (t *localCommitter) DraftDir(inFolder bool) string {
	if inFolder {
		return t.source
	}
	return t.beside
}

// visitFiles visits the files of a source, as a table finds them.
func visitFiles(source, name string, visit func(name string, info os.FileInfo) error) error {
	full := filepath.Join(source, name)
	info, err := os.Stat(full)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.Mode().IsRegular():
		return visit(name, info)
	case !info.IsDir():
		return fmt.Errorf("%s is neither a file nor a folder", full)
	}
	entries, err := os.ReadDir(full)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if !isHidden(e.Name()) && (e.IsDir() || isParquet(e.Name())) {
			if err := visitFiles(source, path.Join(name, e.Name()), visit); err != nil {
				return err
			}
		}
	}
	return nil
}

var packedShard = regexp.MustCompile(`^part-[0-9a-f]{16}\.parquet$`)

// visitVersion visits what makes up a version of a source: its files and, unless
// they are the shards of a packed tree, their card.
func visitVersion(source string, visit func(name string, info os.FileInfo) error) error {
	hasCard := false
	err := visitFiles(source, "", func(name string, info os.FileInfo) error {
		hasCard = hasCard || name != "" && !packedShard.MatchString(name)
		return visit(name, info)
	})
	if err != nil || !hasCard {
		return err
	}
	return visitFiles(source, cardName, visit)
}

// Tracked lists, in order, the files of a local folder that a commit can replace.
func Tracked(folder string) (names []string, err error) {
	err = visitVersion(folder, func(name string, _ os.FileInfo) error {
		names = append(names, name)
		return nil
	})
	slices.Sort(names)
	return names, err
}

// model is the file whose mode and owner a new one takes, if any.
func (t *localCommitter) model(name string) os.FileInfo {
	if info, err := os.Stat(filepath.Join(t.like, name)); err == nil && info.Mode().IsRegular() {
		return info
	}
	var first os.FileInfo
	_ = visitFiles(t.like, "", func(_ string, info os.FileInfo) error {
		first = info
		return filepath.SkipAll
	})
	return first
}

func (t *localCommitter) Identify(context.Context) (Identity, error) {
	found := Identity{}
	err := visitVersion(t.source, func(name string, info os.FileInfo) (err error) {
		fingerprint, known := t.known[sys.StampOf(info)]
		switch {
		case known:
		case t.strict:
			fingerprint = "someone else's"
		default:
			fingerprint, err = t.fingerprintPath(filepath.Join(t.source, name))
		}
		found[name] = fingerprint
		return err
	})
	return found, err
}

// A fingerprint covers a small file whole. Of a large one it covers the length,
// the end, where the footer describes all the rest, and samples.
const (
	fingerprintWhole = 256 << 10
	fingerprintTail  = 64 << 10
	samples          = 8
	sampleSize       = 4 << 10
)

func (t *localCommitter) fingerprintPath(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	return t.fingerprint(f)
}

func (t *localCommitter) fingerprint(f *os.File) (string, error) {
	info, err := f.Stat()
	if err != nil {
		return "", err
	}
	size := info.Size()
	parts := []io.Reader{io.NewSectionReader(f, 0, size)}
	if size > fingerprintWhole {
		parts[0] = io.NewSectionReader(f, size-fingerprintTail, fingerprintTail)
		for i := range int64(samples) {
			parts = append(parts, io.NewSectionReader(f, size/samples*i, sampleSize))
		}
	}
	hash := sha256.New()
	if _, err := io.Copy(hash, io.MultiReader(parts...)); err != nil {
		return "", err
	}
	fingerprint := fmt.Sprintf("%d:%x", size, hash.Sum(nil))
	t.mu.Lock()
	defer t.mu.Unlock()
	t.known[sys.StampOf(info)] = fingerprint
	return fingerprint, nil
}

func (t *localCommitter) Publish(ctx context.Context, base Identity, c Change) (Identity, error) {
	found, err := t.Identify(ctx)
	if err != nil {
		return nil, err
	}
	// A draft that is gone has been renamed.
	expected, next := Identity{}, Identity{}
	maps.Copy(expected, base)
	maps.Copy(next, base)
	var left []NewFile
	for _, f := range c.Files {
		next[f.Name] = f.Fingerprint
		if _, err := os.Lstat(filepath.Join(t.DraftDir(c.InFolder), f.Draft)); err == nil {
			left = append(left, f)
		} else if errors.Is(err, os.ErrNotExist) {
			expected[f.Name] = f.Fingerprint
		} else {
			return nil, err
		}
	}
	for _, name := range c.Obsolete {
		if delete(next, name); found[name] == "" {
			delete(expected, name)
		}
	}
	if !maps.Equal(found, expected) {
		return nil, store.ErrConflict
	}

	if !c.InFolder && slices.ContainsFunc(left, func(f NewFile) bool { return f.Name != "" }) {
		if err := t.disk.Mkdir(t.source, 0o777); err != nil && !errors.Is(err, os.ErrExist) {
			return nil, err
		}
		if err := t.disk.Sync(filepath.Dir(t.source)); err != nil {
			return nil, err
		}
	}
	for _, f := range left {
		err := t.disk.Rename(filepath.Join(t.DraftDir(c.InFolder), f.Draft), filepath.Join(t.source, f.Name), found[f.Name] != "")
		if errors.Is(err, os.ErrExist) {
			return nil, store.ErrConflict
		}
		if err != nil {
			return nil, err
		}
	}
	changed := slices.Clone(c.Obsolete)
	for _, f := range c.Files {
		changed = append(changed, f.Name)
	}
	for _, name := range c.Obsolete {
		if found[name] != "" {
			if err := t.disk.Remove(filepath.Join(t.source, name)); err != nil {
				return nil, err
			}
		}
	}
	return next, t.syncNames(changed)
}

func (t *localCommitter) Sync(version Identity) error {
	names := slices.Sorted(maps.Keys(version))
	for _, name := range names {
		if err := t.disk.Sync(filepath.Join(t.source, name)); err != nil {
			return err
		}
	}
	return t.syncNames(names)
}

// syncNames syncs the directories that hold the named files.
func (t *localCommitter) syncNames(names []string) error {
	synced := map[string]bool{}
	for _, name := range names {
		if dir := filepath.Dir(filepath.Join(t.source, name)); !synced[dir] {
			if err := t.disk.Sync(dir); err != nil {
				return err
			}
			synced[dir] = true
		}
	}
	return nil
}

// isHidden and isParquet pick the shards of a folder that parquetfs writes.
func isHidden(name string) bool { return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") }

func isParquet(name string) bool { return strings.HasSuffix(name, ".parquet") }
