package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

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
		if err := sys.CopyPermissions(f, model); err != nil {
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

func (t *localCommitter) fingerprint(f *os.File) (string, error) {
	fingerprint, stamp, err := fingerprintFile(f)
	if err == nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.known[stamp] = fingerprint
	}
	return fingerprint, err
}

func (t *localCommitter) folder() localFolder { return localFolder{t.disk, t.source} }

// Identify first finishes a commit that is half in place.
func (t *localCommitter) Identify(ctx context.Context) (Identity, error) {
	if err := t.folder().finish(ctx, "."); err != nil {
		return nil, err
	}
	return identify(t.source, func(path string, info os.FileInfo) (string, error) {
		t.mu.Lock()
		fingerprint, known := t.known[sys.StampOf(info)]
		t.mu.Unlock()
		if known || t.strict {
			return cmp.Or(fingerprint, "someone else's"), nil
		}
		f, err := os.Open(path)
		if err != nil {
			return "", err
		}
		defer f.Close()
		return t.fingerprint(f)
	})
}

func (t *localCommitter) Publish(ctx context.Context, base Identity, c Change) (Identity, error) {
	found, err := t.Identify(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.Validate(base); err != nil {
		return nil, Untouched(err)
	}
	next, rest := c.Apply(base).withoutUnusedCards(), t.rest(found, c)
	switch {
	case len(rest.Files) == 0 && next.Matches(found):
		return found, t.syncNames(newPlan(base, c).names())
	case !isPartlyApplied(base, found, c, rest):
		return nil, store.ErrConflict
	}
	err = t.installWithHistory(ctx, found, rest)
	if errors.Is(err, ErrUntouched) && len(rest.Files) < len(c.Files) {
		err = &UnfinishedError{t.source, err} // the drafts that are left are needed
	}
	if err != nil {
		return nil, err
	}
	return rest.Apply(found).withoutUnusedCards(), t.syncNames(newPlan(base, c).names())
}

// rest returns what is left to do of a change. A draft that is gone has been renamed.
func (t *localCommitter) rest(found Identity, c Change) Change {
	c.Files = slices.DeleteFunc(slices.Clone(c.Files), func(f NewFile) bool {
		return !exists(filepath.Join(t.DraftDir(c.InFolder), f.Draft)) && !exists(filepath.Join(t.source, f.Draft))
	})
	c.Obsolete = slices.DeleteFunc(slices.Clone(c.Obsolete), func(name string) bool { return found[name] == "" })
	return c
}

// isPartlyApplied reports whether found is base with all of a change but the rest. Only a
// release that wrote no marker leaves a part of one.
func isPartlyApplied(base, found Identity, whole, rest Change) bool {
	done := Change{
		Files:    slices.DeleteFunc(slices.Clone(whole.Files), func(f NewFile) bool { return slices.Contains(rest.Files, f) }),
		Obsolete: slices.DeleteFunc(slices.Clone(whole.Obsolete), func(name string) bool { return found[name] != "" }),
	}
	return done.Apply(base).withoutUnusedCards().Matches(found)
}

// install puts a change in place, on top of the version that is there.
func (t *localCommitter) install(ctx context.Context, current Identity, c Change) error {
	p, folder := newPlan(current, c), t.folder()
	names := p.names()
	if len(current) > 0 {
		if err := t.checkSummaries(names); err != nil {
			return Untouched(err)
		}
	}
	if err := t.removeChecksums(names); err != nil {
		return Untouched(err)
	}
	if len(c.Files) == 1 && c.Files[0].Name == "" {
		return t.replace(filepath.Join(t.DraftDir(c.InFolder), c.Files[0].Draft), t.source, len(current) > 0)
	}
	if !c.InFolder {
		if err := t.moveDraftsInside(c); err != nil {
			return err
		}
	}
	if err := folder.checkWritable(p); err != nil {
		return Untouched(err)
	}
	if names := p.names(); len(names) == 1 && len(c.Files) == 1 && exists(filepath.Dir(folder.path(names[0]))) {
		return t.replace(folder.path(c.Files[0].Draft), folder.path(names[0]), current[names[0]] != "")
	}
	if err := folder.mark(p); err != nil {
		return Untouched(err)
	}
	return folder.finish(ctx, ".")
}

// replace is a commit of one rename, which needs no marker.
func (t *localCommitter) replace(draft, path string, isThere bool) error {
	err := t.disk.Rename(draft, path, isThere)
	switch {
	case errors.Is(err, fs.ErrExist):
		return store.ErrConflict
	case errors.Is(err, fs.ErrPermission):
		return Untouched(err)
	}
	return err
}

// moveDraftsInside makes a new folder of shards, so that a copy of it has all that
// its marker needs.
func (t *localCommitter) moveDraftsInside(c Change) error {
	if err := t.disk.Mkdir(t.source, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := t.disk.Sync(filepath.Dir(t.source)); err != nil {
		return err
	}
	for _, f := range c.Files {
		outside := filepath.Join(t.beside, f.Draft)
		if !exists(outside) {
			continue
		}
		if err := t.disk.Rename(outside, filepath.Join(t.source, f.Draft), true); err != nil {
			return err
		}
	}
	return nil
}

// checkWritable finds now what would stop a plan half way.
func (f localFolder) checkWritable(p plan) error {
	for _, m := range p.Moves {
		if _, err := os.Readlink(f.path(m.From)); err == nil && m.From != "" {
			return fmt.Errorf("%s needs another name, but is a symbolic link; put the file itself there", f.path(m.From))
		}
	}
	for _, name := range p.names() {
		if err := f.checkNoLinkAbove(name); err != nil {
			return err
		}
		if info, err := os.Lstat(f.path(name)); err == nil && info.IsDir() {
			return store.Failure(f.path(name), store.ErrIsDir)
		}
		// The system looks up no name that it could not store.
		if _, err := os.Lstat(f.path(path.Base(name))); errors.Is(err, syscall.ENAMETOOLONG) {
			return err
		}
	}
	for _, dir := range foldersAbove(p.names()) {
		if err := sys.CheckWritable(f.path(dir)); err != nil && !isAbsent(err) {
			return sys.PathError("write to", f.path(dir), err)
		}
	}
	return nil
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

// syncNames syncs the folders that hold the named files.
func (t *localCommitter) syncNames(names []string) error {
	if slices.Contains(names, "") {
		return t.disk.Sync(filepath.Dir(t.source))
	}
	return t.folder().syncAbove(names)
}
