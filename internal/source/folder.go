// Package source makes one tree of a source: a Parquet file, several, or a folder
// of them, on disk or remote.
//
// The source's files are first sorted, by name alone, into folders. The files of
// one folder merge into one table, which is opened when that folder is first
// visited: by package packed if parquetfs wrote it, and otherwise by package
// foreign. An ID is a folder's number followed by its table's own ID.
package source

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/source/packed"
	"github.com/parquetfs/parquetfs/internal/source/shard"
	"github.com/parquetfs/parquetfs/internal/store"
)

// Member is a Parquet file of a source, whose footer may not have been read.
type Member struct {
	location string
	root     string // the folder that its references may stay inside
	modTime  time.Time
	open     func() (store.Object, error)

	mu   sync.Mutex
	file *shard.File
}

// Location may hold credentials.
func (m *Member) Location() string { return m.location }

// Load reads the footer, once.
func (m *Member) Load(env *shard.Env) (*shard.File, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.file != nil {
		return m.file, nil
	}
	object, err := m.open()
	if err == nil {
		m.file, err = env.Open(object, m.location, m.root)
	}
	return m.file, err
}

// folder is a directory that comes from the layout of the source's files.
type folder struct {
	number   int
	path     string
	modTime  time.Time // of the newest file in or below it
	children map[string]*folder
	names    []string // of the children, sorted
	members  []*Member

	mu    sync.Mutex
	table atomic.Pointer[shard.Tree]
}

var (
	mergedName   = regexp.MustCompile(`^(part-.*|data_\d+|\d+)$`)
	numberedName = regexp.MustCompile(`^(.+)-\d+-of-\d+(-[0-9a-f]+)?$`)
	ownShardName = regexp.MustCompile(`^part-[0-9a-f]{16}\.parquet$`)
)

// folderFor returns the folder in which a file's values appear.
func folderFor(file string) string {
	dir, name := path.Split(file)
	name = strings.TrimSuffix(name, ".parquet")
	if mergedName.MatchString(name) {
		return path.Clean(dir)
	}
	if match := numberedName.FindStringSubmatch(name); match != nil {
		name = match[1]
	}
	return path.Join(dir, naming.SafeComponent(name))
}

// layout is a source's folders, by number. The first is the top.
type layout struct {
	folders []*folder
	// single is set if the source is one file rather than a folder of them.
	single bool
}

const maxFolders = 1 << (62 - shard.IDBits)

func (l *layout) add(dir string, m *Member) error {
	at := l.folders[0]
	for name := range strings.SplitSeq(dir, "/") {
		if name == "." {
			break
		}
		at.touch(m.modTime)
		if at.children[name] == nil {
			if len(l.folders) == maxFolders {
				return fmt.Errorf("the source is over the limit of %d folders and tables; mount a part of it", maxFolders)
			}
			at.children[name] = l.newFolder(packed.Join(at.path, name))
		}
		at = at.children[name]
	}
	at.touch(m.modTime)
	at.members = append(at.members, m)
	return nil
}

func (l *layout) newFolder(path string) *folder {
	f := &folder{number: len(l.folders), path: path, modTime: time.Unix(0, 0), children: map[string]*folder{}}
	l.folders = append(l.folders, f)
	return f
}

func (f *folder) touch(t time.Time) {
	if t.After(f.modTime) {
		f.modTime = t
	}
}

var errNoTables = errors.New("there is no *.parquet file in it or below it; check the path")

// arrange lists the sources, and reads none of their files.
func arrange(s *store.Store, sources []string) (*layout, error) {
	if len(sources) == 0 {
		return nil, errors.New("no source was given")
	}
	l := new(layout)
	l.newFolder(".")
	for _, source := range sources {
		object, err := s.Open(source)
		switch {
		case errors.Is(err, store.ErrIsDir):
			err = l.addFolder(s, source, len(sources) > 1)
		case err == nil:
			dir := folderFor(store.Base(source))
			if l.single = len(sources) == 1; l.single {
				dir = "."
			}
			err = l.add(dir, &Member{
				location: source, root: store.Sibling(source, ""), modTime: object.Info().ModTime,
				open: reopening(s, source, object),
			})
		case errors.Is(err, fs.ErrNotExist) && !strings.Contains(err.Error(), ";"):
			err = fmt.Errorf("%w; check the path", err)
		}
		if err != nil {
			return nil, err
		}
	}
	for _, f := range l.folders {
		f.names = slices.Sorted(maps.Keys(f.children))
		slices.SortStableFunc(f.members, func(a, b *Member) int { return strings.Compare(store.Base(a.location), store.Base(b.location)) })
	}
	return l, nil
}

// reopening hands out an open object once, and after that opens it anew.
func reopening(s *store.Store, location string, first store.Object) func() (store.Object, error) {
	return func() (object store.Object, err error) {
		if object, first = first, nil; object == nil {
			return s.Open(location)
		}
		return object, nil
	}
}

// addFolder gives a folder that is one of several sources a directory of its own.
func (l *layout) addFolder(s *store.Store, source string, named bool) error {
	listed, err := s.List(source)
	if err == nil && len(listed) == 0 {
		err = fmt.Errorf("%s: %w", store.Display(source), errNoTables)
	}
	for _, file := range listed {
		if err != nil {
			break
		}
		dir := folderFor(file.Path)
		if named {
			dir = path.Join(naming.SafeComponent(store.Base(source)), dir)
		}
		err = l.add(dir, &Member{location: store.Join(source, file.Path), root: source, modTime: file.ModTime, open: file.Open})
	}
	return err
}

// isOwnShards reports whether the source looks like one sharded tree.
func (l *layout) isOwnShards() bool {
	return !l.single && len(l.folders) == 1 && !slices.ContainsFunc(l.folders[0].members, func(m *Member) bool {
		return !ownShardName.MatchString(store.Base(m.location))
	})
}

// members lists the source's files, folder by folder.
func (l *layout) members() (all []*Member) {
	for _, f := range l.folders {
		all = append(all, f.members...)
	}
	return all
}
