// Package catalog says which Parquet files make up each table of a source, and
// in which directory each table shows. It goes by listings and by the logs of
// Delta and Iceberg tables, and reads no shard's footer.
//
// A plain folder is sorted into tables by its files' names, and has every row of
// them. A lake, which is a folder that a table format keeps, has the files, rows
// and columns that its log says.
package catalog

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
	"github.com/parquetfs/parquetfs/internal/source/catalog/rest"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/store"
)

// Catalog is the tables of a source, in their directories.
type Catalog struct {
	// Directories is by number. The first is the top.
	Directories []*Directory
	// IsOneFile is set if the source is one file rather than a folder of them.
	IsOneFile bool
	// Lakes are the Delta and Iceberg tables.
	Lakes []*Lake
	// Flaws are the sets of shards that are not whole.
	Flaws []error
	// Notices is what the user should hear, the flaws included.
	Notices []string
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

// IsLake reports whether the directory shows rows of a Delta or Iceberg table.
func (d *Directory) IsLake() bool {
	return slices.ContainsFunc(d.Shards, func(s *Shard) bool { return s.Lake != nil })
}

// Empty returns a catalog with only a top directory.
func Empty() *Catalog {
	c := new(Catalog)
	c.newDirectory(".")
	return c
}

// lister fills a catalog.
type lister struct {
	*Catalog
	env *datafile.Env
	// found holds the lakes, whose logs are read once it is known how many there are.
	found []foundLake
	// examined holds the folders that have been checked for a lake around them.
	examined map[string]bool
	cards    *cardFinder
}

// List finds the tables of the sources.
func List(env *datafile.Env, sources []string) (*Catalog, error) {
	if len(sources) == 0 {
		return nil, errors.New("no source was given")
	}
	l, err := findTables(env, sources)
	if env.Options.Snapshot != "" && len(l.found) == 0 {
		if err := showVersion(env, sources, err); err != nil {
			return nil, err
		}
		l, err = findTables(env, sources)
	}
	if err != nil {
		return nil, err
	}
	if err := l.addLakes(); err != nil {
		return nil, err
	}
	for _, d := range l.Directories {
		d.Names = slices.Sorted(maps.Keys(d.Children))
		slices.SortStableFunc(d.Shards, compareShards)
		if !l.IsOneFile {
			l.checkSets(d)
		}
	}
	return l.Catalog, nil
}

// findTables reads no lake's log yet. With an error it returns what it has found so far.
func findTables(env *datafile.Env, sources []string) (*lister, error) {
	l := &lister{Catalog: Empty(), env: env, examined: map[string]bool{}, cards: &cardFinder{store: env.Store}}
	for _, source := range sources {
		if err := l.addSource(source, len(sources) == 1); err != nil {
			return l, err
		}
	}
	return l, nil
}

func (l *lister) addSource(source string, isAlone bool) error {
	name := store.Base(source)
	placed := func(dir string) string {
		if isAlone {
			return "."
		}
		return dir
	}
	if rest.IsTable(source) {
		table, err := rest.Load(l.env.Store, source)
		if err != nil {
			return err
		}
		l.found = append(l.found, foundLake{
			source: source, root: lake.Respell(table.Location), format: store.Iceberg, inCatalog: table,
			top: placed(naming.SafeComponent(table.Name)), isSource: true,
		})
		return nil
	}
	object, err := publish.Open(l.env.Store, source)
	switch {
	case errors.Is(err, store.ErrIsDir) && name == DeltaLog:
		root := store.Parent(source)
		l.found = append(l.found, foundLake{
			source: root, root: root, format: store.Delta, log: DeltaLog,
			top: placed(naming.SafeComponent(store.Base(root))), isSource: true,
		})
		return nil
	case errors.Is(err, store.ErrIsDir):
		return l.addFolder(source, placed(naming.SafeComponent(name)))
	case errors.Is(err, fs.ErrNotExist) && !store.IsRemote(source): // a server's refusal has its own advice
		return fmt.Errorf("%w; check the path", err)
	case err != nil:
		return err
	case store.IsIcebergMetadata(name):
		metadata := store.Sibling(source, "")
		root := store.Parent(metadata)
		l.found = append(l.found, foundLake{
			source: root, root: root, format: store.Iceberg, log: "./" + store.Base(metadata) + "/" + name,
			top: placed(naming.SafeComponent(store.Base(root))), isSource: true,
		})
		return object.Close()
	}
	l.IsOneFile = isAlone
	l.noteEnclosing(source, name)
	return l.add(placed(DirectoryFor(name)), &Shard{
		Location: source, name: name, root: store.Sibling(source, ""), modTime: object.Info().ModTime,
		open: reopening(l.env.Store, source, object), cards: l.cards,
	})
}

func (c *Catalog) noticef(format string, args ...any) {
	c.Notices = append(c.Notices, fmt.Sprintf(format, args...))
}

// reopening hands out an open object once, and after that opens it anew.
func reopening(s *store.Store, location string, first store.Object) func() (store.Object, error) {
	return func() (object store.Object, err error) {
		object, first = first, nil
		if object == nil {
			return s.Open(location)
		}
		return object, nil
	}
}

const maxDirectories = 1 << (62 - datafile.IDBits)

// add puts a shard in the table that shows in dir.
func (c *Catalog) add(dir string, shard *Shard) error {
	d, err := c.directory(dir, shard.modTime)
	if err == nil {
		d.Shards = append(d.Shards, shard)
	}
	return err
}

// directory finds or makes a directory for something of this age.
func (c *Catalog) directory(dir string, modTime time.Time) (*Directory, error) {
	at := c.Directories[0]
	for name := range strings.SplitSeq(dir, "/") {
		if name == "." {
			break
		}
		at.touch(modTime)
		if at.Children[name] == nil {
			if len(c.Directories) == maxDirectories {
				return nil, fmt.Errorf("the source is over the limit of %d folders and tables; mount a part of it", maxDirectories)
			}
			at.Children[name] = c.newDirectory(naming.Join(at.Path, name))
		}
		at = at.Children[name]
	}
	at.touch(modTime)
	return at, nil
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
