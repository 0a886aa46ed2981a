package store

import (
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"
)

// Listed is a file in a folder.
type Listed struct {
	Path    string // relative and slash-separated
	Size    int64
	ModTime time.Time
	// ETag is from a Bucket. On disk it differs once another file has taken the name.
	ETag string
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
	// Marked are the folders that have a file called MarkerName.
	Marked []string
}

// MarkerName is the file by which a folder says that a commit is half in place.
const MarkerName = ".parquetfs-commit"

// Survey looks through a folder.
func (s *Store) Survey(location string) (Contents, error) {
	b, err := s.Backend(location)
	if err != nil {
		return Contents{}, err
	}
	if walker, ok := b.(Walker); ok {
		return walker.Survey(location)
	}
	listed, err := b.List(location)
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
			if name == MarkerName {
				c.Marked = append(c.Marked, folder)
			}
			if IsIgnored(name) {
				break
			}
			folder = strings.TrimPrefix(folder+"/"+name, "./")
			if folder == file.Path {
				c.Add(file)
			}
		}
	}
	return c, nil
}

// Add puts a file among the Files or the Bare ones, or leaves it out.
func (c *Contents) Add(file Listed) {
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

// IsIgnored reports whether a listing skips a name. It keeps _key=value, which is a partition.
func IsIgnored(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") && !strings.Contains(name, "=")
}

// SortListed sorts by path.
func SortListed(listed []Listed) {
	slices.SortFunc(listed, func(a, b Listed) int { return strings.Compare(a.Path, b.Path) })
}
