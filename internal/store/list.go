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

// Contents is what a folder has that may be tables, at any depth. Paths are
// relative and sorted, and leave out names that start with a dot or, but for a
// partition, with an underscore.
type Contents struct {
	// Files have one of Parquet's endings.
	Files []Listed
	// Bare files have no ending, and are no table's external files. A local one has
	// only a Path and Open, so that a million of them cost no more than their names.
	Bare []Listed
	// Lakes are the folders that a table format keeps. Nothing in them is listed.
	Lakes []Lake
}

// Survey looks through a folder.
func (s *Store) Survey(location string) (Contents, error) {
	if !IsRemote(location) {
		return s.surveyLocal(location)
	}
	scheme, err := s.schemeFor(location)
	if err != nil {
		return Contents{}, err
	}
	listed, err := scheme.list(location)
	if err != nil {
		return Contents{}, err
	}
	formats := map[string]LakeFormat{}
	for folder, marks := range marksIn(listed) {
		formats[folder], _ = lakeFormat(func(name string) ([]string, error) {
			if names, exists := marks[name]; exists {
				return names, nil
			}
			return nil, fs.ErrNotExist
		})
	}
	var c Contents
	found := map[string]bool{}
	for _, file := range listed {
		folder := "."
		for name := range strings.SplitSeq(file.Path, "/") {
			if format := formats[folder]; format != "" {
				if !found[folder] {
					c.Lakes, found[folder] = append(c.Lakes, Lake{folder, format}), true
				}
				break
			}
			if isLitter(name) {
				break
			}
			if folder = strings.TrimPrefix(folder+"/"+name, "./"); folder == file.Path {
				c.add(file)
			}
		}
	}
	return c, nil
}

func (c *Contents) add(file Listed) {
	switch name := path.Base(file.Path); {
	case Stem(name) != name:
		c.Files = append(c.Files, file)
	case isBare(name) && !isExternalFile(file.Path):
		c.Bare = append(c.Bare, file)
	}
}

// List returns the Files of a folder's Contents.
func (s *Store) List(location string) ([]Listed, error) {
	c, err := s.Survey(location)
	return c.Files, err
}

// Stem returns a name without its Parquet ending, in any letter case.
func Stem(name string) string {
	for _, ending := range []string{".parquet", ".parq", ".pq", ".parquet.gzip"} {
		if at := len(name) - len(ending); at > 0 && strings.EqualFold(name[at:], ending) {
			return name[:at]
		}
	}
	return name
}

func isBare(name string) bool { return !strings.Contains(name, ".") }

// isLitter lets _key=value pass, which is a partition.
func isLitter(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") && !strings.Contains(name, "=")
}

// isHidden and isParquet pick the shards of a folder that parquetfs writes.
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
	found   Contents
}

func (s localScheme) list(root string) ([]Listed, error) { return s.List(root) }

func (s *Store) surveyLocal(root string) (Contents, error) {
	l := &lister{store: s, root: root, entered: map[sys.Stamp]bool{}, linked: []string{""}}
	dir, err := absolutePath(root)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return Contents{}, failure(root, withoutPath(err))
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
			return Contents{}, err
		}
	}
	sortListed(l.found.Files)
	sortListed(l.found.Bare)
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
	if format, _ := l.store.lakeAt(l.location(dir)); format != "" {
		l.found.Lakes = append(l.found.Lakes, Lake{path.Clean(dir), format})
		return nil
	}
	entries, err := os.ReadDir(l.location(dir))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		switch {
		case isLitter(entry.Name()):
		case entry.IsDir():
			if err := l.enter(name); err != nil {
				return err
			}
		case Stem(entry.Name()) != entry.Name() || entry.Type() == fs.ModeSymlink:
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
	case Stem(name) == name:
		l.addUnexamined(name)
	case err != nil:
		// A dead link is listed, so that the table is never silently short.
		l.found.add(Listed{Path: name, Open: func() (Object, error) { return nil, failure(location, withoutPath(err)) }})
	default:
		id, store := sys.StampOf(info), l.store
		l.found.add(Listed{name, info.Size(), info.ModTime(), func() (Object, error) { return store.openPath(location, &id) }})
	}
}

func (l *lister) addUnexamined(name string) {
	if location, store := l.location(name), l.store; isBare(path.Base(name)) {
		l.found.add(Listed{Path: name, Open: func() (Object, error) { return store.openPath(location, nil) }})
	}
}
