package overlay

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// target is where the versions of a source live.
type target interface {
	identify() (identity, error)
	// distrust makes identify take any file that has been touched for another.
	// Until then only the bytes count, so a copy of a source is that source.
	distrust()
	// sync makes a version durable, whoever wrote it: synced edits are worth
	// nothing without it.
	sync(identity) error
	draftDir(inFolder bool) string
	// model is the file whose mode and owner a new one takes, if any.
	model(name string) os.FileInfo
	// adopt returns the fingerprint of a finished draft.
	adopt(path string) (string, error)
	// install puts in place what is left of a plan, durably. It gives ErrConflict
	// unless the source is base, or part of the way from there to the plan.
	install(base identity, p *plan) (identity, error)
}

// localTarget is a file, or a folder of shards.
type localTarget struct {
	disk   disk
	source string // with no symbolic link in it
	beside string // the directory of the lock

	mu     sync.Mutex
	known  map[stamp]string
	strict bool
}

// stamp changes when a file is replaced or written to, but not when renamed.
type stamp struct {
	device, inode uint64
	size, mtime   int64
}

func stampOf(info os.FileInfo) stamp {
	st := info.Sys().(*syscall.Stat_t)
	return stamp{st.Dev, st.Ino, info.Size(), info.ModTime().UnixNano()}
}

func (t *localTarget) distrust() { t.strict = true }

func (t *localTarget) draftDir(inFolder bool) string {
	if inFolder {
		return t.source
	}
	return t.beside
}

// files visits the files of the source, as a table finds them.
func (t *localTarget) files(name string, visit func(name string, info os.FileInfo) error) error {
	full := filepath.Join(t.source, name)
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
		if !strings.ContainsAny(e.Name()[:1], "._") && (e.IsDir() || strings.HasSuffix(e.Name(), ".parquet")) {
			if err := t.files(path.Join(name, e.Name()), visit); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *localTarget) model(name string) os.FileInfo {
	if info, err := os.Stat(filepath.Join(t.source, name)); err == nil && info.Mode().IsRegular() {
		return info
	}
	var first os.FileInfo
	_ = t.files("", func(_ string, info os.FileInfo) error {
		first = info
		return filepath.SkipAll
	})
	return first
}

func (t *localTarget) identify() (identity, error) {
	found := identity{}
	err := t.files("", func(name string, info os.FileInfo) (err error) {
		fingerprint, known := t.known[stampOf(info)]
		switch {
		case known:
		case t.strict:
			fingerprint = "someone else's"
		default:
			fingerprint, err = t.adopt(filepath.Join(t.source, name))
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

func (t *localTarget) adopt(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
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
	t.known[stampOf(info)] = fingerprint
	return fingerprint, nil
}

func (t *localTarget) install(base identity, p *plan) (identity, error) {
	found, err := t.identify()
	if err != nil {
		return nil, err
	}
	// A draft that is gone has been renamed.
	expected, next := identity{}, identity{}
	maps.Copy(expected, base)
	maps.Copy(next, base)
	var left []newFile
	for _, f := range p.Files {
		next[f.Name] = f.Fingerprint
		if waiting, err := exists(filepath.Join(t.draftDir(p.InFolder), f.Draft)); err != nil {
			return nil, err
		} else if waiting {
			left = append(left, f)
		} else {
			expected[f.Name] = f.Fingerprint
		}
	}
	for _, name := range p.Obsolete {
		if delete(next, name); found[name] == "" {
			delete(expected, name)
		}
	}
	if !maps.Equal(found, expected) {
		return nil, ErrConflict
	}

	if !p.InFolder && slices.ContainsFunc(left, func(f newFile) bool { return f.Name != "" }) {
		if err := t.disk.Mkdir(t.source, 0o777); err != nil && !errors.Is(err, os.ErrExist) {
			return nil, err
		}
		if err := t.disk.Sync(filepath.Dir(t.source)); err != nil {
			return nil, err
		}
	}
	for _, f := range left {
		err := t.disk.Rename(filepath.Join(t.draftDir(p.InFolder), f.Draft), filepath.Join(t.source, f.Name), found[f.Name] != "")
		if errors.Is(err, os.ErrExist) {
			return nil, ErrConflict
		}
		if err != nil {
			return nil, err
		}
	}
	changed := slices.Clone(p.Obsolete)
	for _, f := range p.Files {
		changed = append(changed, f.Name)
	}
	for _, name := range p.Obsolete {
		if found[name] != "" {
			if err := t.disk.Remove(filepath.Join(t.source, name)); err != nil {
				return nil, err
			}
		}
	}
	return next, t.syncNames(changed)
}

func (t *localTarget) sync(version identity) error {
	names := slices.Sorted(maps.Keys(version))
	for _, name := range names {
		if err := t.disk.Sync(filepath.Join(t.source, name)); err != nil {
			return err
		}
	}
	return t.syncNames(names)
}

// syncNames syncs the directories that hold the named files.
func (t *localTarget) syncNames(names []string) error {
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
