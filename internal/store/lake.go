package store

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// LakeFormat is a table format that keeps a log beside its data files.
type LakeFormat string

// The formats that a folder is known by.
const (
	Delta   LakeFormat = "Delta"
	Iceberg LakeFormat = "Iceberg"
	Hudi    LakeFormat = "Hudi"
	Paimon  LakeFormat = "Paimon"
)

// Lake is a folder that a table format keeps.
type Lake struct {
	Path   string
	Format LakeFormat
}

type lakeMark struct {
	format LakeFormat
	folder string
	file   *regexp.Regexp // one that the folder must have, or nil
}

var icebergMetadata = regexp.MustCompile(`^[^.].*\.metadata\.json(\.gz)?$`)

// lakeMarks is in order of preference, since a table may keep the logs of several.
var lakeMarks = []lakeMark{
	{Delta, "_delta_log", nil},
	{Iceberg, "metadata", icebergMetadata},
	{Hudi, ".hoodie", nil},
	{Paimon, "schema", regexp.MustCompile(`^schema-\d+$`)},
}

// IsIcebergMetadata reports whether a file is named as Iceberg's metadata is.
func IsIcebergMetadata(name string) bool { return icebergMetadata.MatchString(name) }

// lakeFormat returns "" for a plain folder. names lists the folders in it.
func lakeFormat(names func(folder string) ([]string, error)) (LakeFormat, error) {
	for _, mark := range lakeMarks {
		files, err := names(mark.folder)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return "", err
		case mark.file == nil || slices.ContainsFunc(files, mark.file.MatchString):
			return mark.format, nil
		}
	}
	return "", nil
}

// marksIn gives, for each folder of a listing, the files in those of its folders
// that may be marks.
func marksIn(listed []Listed) map[string]map[string][]string {
	all := map[string]map[string][]string{}
	for _, file := range listed {
		names := strings.Split(file.Path, "/")
		for i, name := range names[:len(names)-1] {
			if !slices.ContainsFunc(lakeMarks, func(m lakeMark) bool { return m.folder == name }) {
				continue
			}
			folder := path.Clean(path.Join(names[:i]...))
			if all[folder] == nil {
				all[folder] = map[string][]string{}
			}
			files := all[folder][name]
			if i == len(names)-2 {
				files = append(files, names[i+1])
			}
			all[folder][name] = files
		}
	}
	return all
}

// LakeAt returns the format that keeps a folder, or "".
func (s *Store) LakeAt(folder string) (LakeFormat, error) {
	return lakeFormat(func(name string) ([]string, error) {
		location := strings.TrimSuffix(folder, "/") + "/" + name
		if IsRemote(folder) {
			return s.Names(location)
		}
		if info, err := os.Stat(location); err != nil || !info.IsDir() {
			return nil, fs.ErrNotExist
		}
		names, _ := s.Names(location) // a log that cannot be listed is a mark all the same
		return names, nil
	})
}

// Names lists all that is directly in a folder, sorted. It may leave out folders.
func (s *Store) Names(folder string) (names []string, err error) {
	b, err := s.Backend(folder)
	if err != nil {
		return nil, err
	}
	if walker, ok := b.(Walker); ok {
		return walker.Names(folder)
	}
	listed, err := b.List(folder)
	for _, file := range listed {
		if !strings.Contains(file.Path, "/") {
			names = append(names, file.Path)
		}
	}
	return names, err
}

// EnclosingLake returns the nearest lake that a location is in, going by its
// spelling alone. The Format is "" if there is none, or if a server will not say.
func (s *Store) EnclosingLake(location string) Lake {
	if !IsRemote(location) { // a relative path has no top to stop at
		absolute, err := filepath.Abs(location)
		if err != nil {
			return Lake{}
		}
		location = absolute
	}
	for folder := Parent(location); folder != location; location, folder = folder, Parent(folder) {
		format, err := s.LakeAt(folder)
		if err != nil {
			break
		}
		if format != "" {
			return Lake{folder, format}
		}
	}
	return Lake{}
}

// OpenInTable opens a file that a lake's log names. It is Reference for a path
// that is not escaped, and the caller closes the object.
func (s *Store) OpenInTable(p *Policy, root, path string) (Object, error) {
	return s.openReference(referenceKey{policy: p, root: root, from: Join(root, "log"), ref: path, literalPath: true})
}
