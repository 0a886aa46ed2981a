// Package catalog says which Parquet files make up each table of a source, and
// in which directory each table shows. It goes by listings, and reads no footer.
//
// Each way of keeping tables in a folder has a file here, which gives its shards
// to Catalog.add. A table has every row of its shards.
package catalog

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/store"
)

// Catalog is the tables of a source, in their directories.
type Catalog struct {
	// Directories is by number. The first is the top.
	Directories []*Directory
	// IsOneFile is set if the source is one file rather than a folder of them.
	IsOneFile bool
}

// Directory shows one table, other directories, or both.
type Directory struct {
	Number   int
	Path     string
	ModTime  time.Time // of the newest shard in or below it
	Children map[string]*Directory
	Names    []string // of the children, sorted
	Shards   []*Shard // of its table, in order
}

// Shard is one Parquet file of a table, whose footer may not have been read.
type Shard struct {
	// Location may hold credentials.
	Location string

	root    string // the folder that its references may stay inside
	modTime time.Time
	open    func() (store.Object, error)

	mu   sync.Mutex
	file *datafile.File
}

// Load reads the footer, once.
func (s *Shard) Load(env *datafile.Env) (*datafile.File, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file != nil {
		return s.file, nil
	}
	object, err := s.open()
	if err == nil {
		s.file, err = env.Open(object, s.Location, s.root)
	}
	return s.file, err
}

// Close releases the file, if it was loaded.
func (s *Shard) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file == nil {
		return nil
	}
	return s.file.Close()
}

// Empty returns a catalog with only a top directory.
func Empty() *Catalog {
	c := new(Catalog)
	c.newDirectory(".")
	return c
}

// List finds the tables of the sources.
func List(s *store.Store, sources []string) (*Catalog, error) {
	if len(sources) == 0 {
		return nil, errors.New("no source was given")
	}
	c := Empty()
	for _, source := range sources {
		object, err := s.Open(source)
		switch {
		case errors.Is(err, store.ErrIsDir):
			top := "."
			if len(sources) > 1 {
				top = naming.SafeComponent(store.Base(source))
			}
			err = c.addPlainFolder(s, source, top)
		case err == nil:
			dir := directoryFor(store.Base(source))
			if c.IsOneFile = len(sources) == 1; c.IsOneFile {
				dir = "."
			}
			err = c.add(dir, &Shard{
				Location: source, root: store.Sibling(source, ""), modTime: object.Info().ModTime,
				open: reopening(s, source, object),
			})
		case errors.Is(err, fs.ErrNotExist) && !strings.Contains(err.Error(), ";"):
			err = fmt.Errorf("%w; check the path", err)
		}
		if err != nil {
			return nil, err
		}
	}
	for _, d := range c.Directories {
		d.Names = slices.Sorted(maps.Keys(d.Children))
		slices.SortStableFunc(d.Shards, func(a, b *Shard) int { return strings.Compare(store.Base(a.Location), store.Base(b.Location)) })
	}
	return c, nil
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

const maxDirectories = 1 << (62 - datafile.IDBits)

// add puts a shard in the table that shows in dir.
func (c *Catalog) add(dir string, shard *Shard) error {
	at := c.Directories[0]
	for name := range strings.SplitSeq(dir, "/") {
		if name == "." {
			break
		}
		at.touch(shard.modTime)
		if at.Children[name] == nil {
			if len(c.Directories) == maxDirectories {
				return fmt.Errorf("the source is over the limit of %d folders and tables; mount a part of it", maxDirectories)
			}
			at.Children[name] = c.newDirectory(naming.Join(at.Path, name))
		}
		at = at.Children[name]
	}
	at.touch(shard.modTime)
	at.Shards = append(at.Shards, shard)
	return nil
}

func (c *Catalog) newDirectory(path string) *Directory {
	d := &Directory{Number: len(c.Directories), Path: path, ModTime: time.Unix(0, 0), Children: map[string]*Directory{}}
	c.Directories = append(c.Directories, d)
	return d
}

func (d *Directory) touch(t time.Time) {
	if t.After(d.ModTime) {
		d.ModTime = t
	}
}

// Shards lists the source's files, table by table.
func (c *Catalog) Shards() (all []*Shard) {
	for _, d := range c.Directories {
		all = append(all, d.Shards...)
	}
	return all
}
