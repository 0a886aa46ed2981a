package store

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/parquetfs/parquetfs/internal/sys"
)

// Listed is a file in a folder.
type Listed struct {
	Path    string // relative and slash-separated
	Size    int64
	ModTime time.Time
	// Open opens the version that was listed, or fails with ErrChanged.
	Open func() (Object, error)
}

// List returns every *.parquet below a folder, sorted by path. It skips entries
// that start with a dot or an underscore.
func (s *Store) List(location string) ([]Listed, error) {
	scheme, err := s.schemeFor(location)
	if err != nil {
		return nil, err
	}
	listed, err := scheme.list(location)
	return slices.DeleteFunc(listed, func(l Listed) bool {
		return !isParquet(l.Path) || slices.ContainsFunc(strings.Split(l.Path, "/"), isHidden)
	}), err
}

func isHidden(name string) bool  { return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") }
func isParquet(name string) bool { return strings.HasSuffix(name, ".parquet") }

func sortListed(listed []Listed) {
	slices.SortFunc(listed, func(a, b Listed) int { return strings.Compare(a.Path, b.Path) })
}

// lister walks a local folder. It follows symbolic links, but enters each
// directory once, and under its real name if it has one in the folder.
type lister struct {
	store   *Store
	root    string
	entered map[sys.Stamp]bool
	linked  []string // directories behind links, to enter last
	found   []Listed
}

func (s localScheme) list(root string) ([]Listed, error) {
	l := &lister{store: s.Store, root: root, entered: map[sys.Stamp]bool{}, linked: []string{""}}
	dir, err := absolutePath(root)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, failure(root, withoutPath(err))
	}
	// A link to a directory above is a loop as well.
	for dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
		if info, err := os.Stat(dir); err == nil {
			l.firstVisit(info)
		}
	}
	for i := 0; i < len(l.linked); i++ {
		if err := l.enter(l.linked[i]); err != nil {
			return nil, err
		}
	}
	sortListed(l.found)
	return l.found, nil
}

func (l *lister) firstVisit(dir fs.FileInfo) bool {
	id := sys.StampOf(dir)
	if id.Size, id.Mtime = 0, 0; id.Inode == 0 {
		return true // the system tells no files apart, and limits the links in a path
	}
	first := !l.entered[id]
	l.entered[id] = true
	return first
}

func (l *lister) location(name string) string { return strings.TrimSuffix(l.root, "/") + "/" + name }

func (l *lister) enter(dir string) error {
	info, err := os.Stat(l.location(dir))
	if err != nil || !l.firstVisit(info) {
		return err
	}
	entries, err := os.ReadDir(l.location(dir))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		switch {
		case isHidden(entry.Name()):
		case entry.IsDir():
			if err := l.enter(name); err != nil {
				return err
			}
		case isParquet(name) || entry.Type() == fs.ModeSymlink:
			l.consider(name)
		}
	}
	return nil
}

func (l *lister) consider(name string) {
	location := l.location(name)
	info, err := os.Stat(location)
	switch {
	case err == nil && info.IsDir():
		l.linked = append(l.linked, name)
	case !isParquet(name):
	case err != nil:
		// A dead link is listed, so that the table is never silently short.
		l.found = append(l.found, Listed{Path: name, Open: func() (Object, error) { return nil, failure(location, withoutPath(err)) }})
	default:
		id, store := sys.StampOf(info), l.store
		l.found = append(l.found, Listed{name, info.Size(), info.ModTime(), func() (Object, error) { return store.openPath(location, &id) }})
	}
}
