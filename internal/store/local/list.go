package local

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
)

// lister walks a local folder. It follows symbolic links, but enters each
// directory once, and under its real name if it has one in the folder.
type lister struct {
	backend *backend
	root    string
	entered map[sys.Stamp]bool
	linked  []string // directories behind links, to enter last
	found   store.Contents
}

func (b *backend) Survey(root string) (store.Contents, error) {
	l := &lister{backend: b, root: root, entered: map[sys.Stamp]bool{}, linked: []string{""}}
	dir, err := store.Absolute(root)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return store.Contents{}, store.Failure(root, store.WithoutPath(err))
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
			return store.Contents{}, err
		}
	}
	store.SortListed(l.found.Files)
	store.SortListed(l.found.Bare)
	return l.found, nil
}

func (l *lister) firstVisit(dir fs.FileInfo) bool {
	id := sys.StampOf(dir)
	id.Size, id.Mtime = 0, 0
	if id.Inode == 0 {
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
	if format, _ := l.backend.store.LakeAt(l.location(dir)); format != "" {
		l.found.Lakes = append(l.found.Lakes, store.Lake{Path: path.Clean(dir), Format: format})
		return nil
	}
	entries, err := os.ReadDir(l.location(dir))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		switch {
		case entry.Name() == store.MarkerName:
			l.found.Marked = append(l.found.Marked, path.Clean(dir))
		case store.IsIgnored(entry.Name()):
		case entry.IsDir():
			// A commit removes the folders that it empties.
			if err := l.enter(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		case store.Stem(entry.Name()) != entry.Name() || entry.Type() == fs.ModeSymlink:
			l.consider(name)
		case entry.Type().IsRegular():
			l.addUnexamined(name)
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
	case store.Stem(name) == name:
		l.addUnexamined(name)
	case err != nil:
		// A dead link is listed, so that the table is never silently short.
		l.found.Add(store.Listed{Path: name, Open: func() (store.Object, error) { return nil, store.Failure(location, store.WithoutPath(err)) }})
	default:
		id, b := sys.StampOf(info), l.backend
		l.found.Add(store.Listed{Path: name, Size: info.Size(), ModTime: info.ModTime(), ETag: fileID(id), Open: func() (store.Object, error) { return b.openPath(location, &id) }})
	}
}

// fileID stays the same while a file grows, where the system tells files apart.
func fileID(id sys.Stamp) string {
	if id.Inode != 0 {
		id.Size, id.Mtime = 0, 0
	}
	return fmt.Sprint(id)
}

func (l *lister) addUnexamined(name string) {
	if location, b := l.location(name), l.backend; path.Ext(name) == "" {
		l.found.Add(store.Listed{Path: name, Open: func() (store.Object, error) { return b.openPath(location, nil) }})
	}
}

func (b *backend) List(folder string) ([]store.Listed, error) { return b.store.List(folder) }

func (b *backend) Names(folder string) (names []string, err error) {
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}
