package catalog

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source/catalog/delta"
	"github.com/parquetfs/parquetfs/internal/source/catalog/iceberg"
	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
	"github.com/parquetfs/parquetfs/internal/source/catalog/rest"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/store"
)

// Lake is the version of a Delta or Iceberg table that a source shows.
type Lake struct {
	// Location is its folder or its name in a catalog, and may hold credentials.
	Location string
	Format   store.LakeFormat
	// Table is nil if Err says why the log could not be read.
	*lake.Table
	Err error
	// Delta is nil for another format.
	Delta *delta.Snapshot

	folder  lakeFolder
	blank   *Shard // nil until it is edited
	isWhole bool   // it is all of the source
}

// foundLake is a lake whose log is yet to be read.
type foundLake struct {
	source, root string // which differ only for a table in a catalog
	format       store.LakeFormat
	// If the user named the Iceberg metadata file or _delta_log, log is its path.
	log       string
	inCatalog *rest.Table
	top       string // the directory that shows it
	isSource  bool   // rather than below one
}

// addLakes fails for a lake that was named. One that is merely below a source
// fails its own directory, like any table there, unless nothing else is left.
func (l *lister) addLakes() error {
	if l.env.Options.Snapshot != "" && len(l.found) > 1 {
		return fmt.Errorf("%v is for one table, and there are %d; give the folder of one, such as %s", setting.Snapshot, len(l.found), store.Display(l.found[0].source))
	}
	showsAny := len(l.Shards()) > 0
	for _, found := range l.found {
		t := &Lake{Location: found.source, Format: found.format, isWhole: found.isSource && found.top == "."}
		t.folder = newLakeFolder(l, found.root, found.inCatalog)
		l.Lakes = append(l.Lakes, t)
		table, err := found.read(t)
		if err == nil {
			t.Table, showsAny = table, true
			if err := l.addLake(t, found.top); err != nil {
				return err
			}
			continue
		}
		t.Err = fmt.Errorf("the %s table %s: %w", found.format, store.Display(found.source), err)
		if found.isSource {
			return t.Err
		}
		l.noticef("warning: %v", t.Err)
		if err := l.add(found.top, &Shard{Location: found.root, Lake: t, open: func() (store.Object, error) { return nil, t.Err }}); err != nil {
			return err
		}
	}
	if !showsAny && len(l.Lakes) > 0 {
		return l.Lakes[0].Err
	}
	return nil
}

func (f foundLake) read(t *Lake) (table *lake.Table, err error) {
	folder := t.folder
	var readVersion func(t *Lake, id string) (*lake.Table, error)
	switch f.format {
	case store.Delta:
		readVersion = f.readDelta
	case store.Iceberg:
		readVersion = f.readIceberg
	default:
		return nil, lake.Unsupported("its current rows are listed in a %s log", f.format)
	}
	id := folder.env.Options.Snapshot
	if _, isMoment := parseMoment(id, time.Local); isMoment {
		table, err = readVersion(t, "")
		if err == nil {
			id, err = resolveInLake(table, id)
		}
	}
	if err == nil {
		table, err = readVersion(t, id)
	}
	if err != nil {
		return nil, err
	}
	if err := folder.checkLiveOnce(table.Files); err != nil {
		return nil, err
	}
	// The flag that a table needs is best heard of at once. One file will do, since
	// each is checked as it is opened.
	for _, file := range table.Files {
		if !strings.HasPrefix(file.Path, "./") || strings.Contains(file.Path, "/../") {
			object, err := folder.Open(file.Path)
			if err != nil {
				return nil, err
			}
			return table, object.Close()
		}
	}
	return table, nil
}

func (f foundLake) readDelta(t *Lake, id string) (_ *lake.Table, err error) {
	if f.log == "" {
		if err := t.folder.checkOnlyDelta(); err != nil {
			return nil, err
		}
	}
	t.Delta, err = delta.Read(t.folder, id)
	if err != nil {
		return nil, err
	}
	return t.Delta.Table, nil
}

func (f foundLake) readIceberg(t *Lake, id string) (_ *lake.Table, err error) {
	folder := t.folder
	o := iceberg.Options{Snapshot: id, NoVerify: folder.env.Options.NoVerify}
	if table := f.inCatalog; table != nil {
		folder.env.Store.Grant(f.root, table.Access(f.root+"/"))
		folder.opened.Store(fmt.Sprintf("%x", sha256.Sum256(table.Metadata)), true)
		return iceberg.Read(folder, "the metadata from its catalog", table.Metadata, o)
	}
	path := f.log
	if path == "" {
		path, err = folder.currentMetadata()
		if err != nil {
			return nil, err
		}
	}
	data, err := lake.ReadFile(folder, path)
	if err != nil {
		return nil, err
	}
	return iceberg.Read(folder, path, data, o)
}

// checkLiveOnce refuses a log that has one file twice, under any spelling.
func (f lakeFolder) checkLiveOnce(files []*lake.File) error {
	live := make(map[string]bool, len(files))
	for _, file := range files {
		name := f.nameOf(file)
		if live[name] {
			return corrupt.Errorf("its log has the data file %s twice, so that its rows would show twice; "+
				"pick an older version with %v, or repair the table with its own engine", strings.TrimPrefix(file.Path, "./"), setting.Snapshot)
		}
		live[name] = true
	}
	return nil
}

// nameOf gives a data file one name, however the log spells its path.
func (f lakeFolder) nameOf(file *lake.File) string {
	name := path.Clean(file.Path)
	if strings.HasPrefix(file.Path, "./") {
		return name
	}
	root, _ := store.Abs(f.root)
	return strings.TrimPrefix(name, path.Clean(root)+"/")
}

func (l *lister) addLake(t *Lake, top string) error {
	folder := t.folder
	if _, err := l.directory(top, time.Time{}); err != nil {
		return err
	}
	log := folder.digest(t.Version)
	for _, file := range t.Files {
		dir := top
		for _, partition := range file.Partition {
			dir = path.Join(dir, hiveFolder(partition))
		}
		err := l.add(dir, &Shard{
			Location: folder.location(file.Path), Lake: t, File: file, name: file.Path, root: folder.root,
			modTime: file.ModTime, adaptation: cmp.Or(file.Fingerprint, log),
			open:  func() (store.Object, error) { return folder.Open(file.Path) },
			adapt: func(stored *datafile.File) (*datafile.File, error) { return t.adapt(file, stored) },
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *Lake) adapt(file *lake.File, stored *datafile.File) (*datafile.File, error) {
	// Deleted rows are known by their numbers, so it must be the very file.
	if size := stored.Object.Info().Size; file.Size != lake.Unknown && file.Size != size {
		return nil, lake.Damaged(stored.Name(), fmt.Errorf("it has %d bytes, and the table's log says %d", size, file.Size))
	}
	if file.Rows != lake.Unknown && file.Rows != stored.Rows() {
		return nil, lake.Damaged(stored.Name(), fmt.Errorf("it has %d rows, and the table's log says %d", stored.Rows(), file.Rows))
	}
	columns, added, err := file.Project(t.Fields, stored.File)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", stored.Name(), err)
	}
	adapted, err := stored.Project(columns)
	if err != nil {
		return nil, err
	}
	adapted.Added = added
	if file.Deleted == nil {
		return adapted, nil
	}
	deleted, err := file.Deleted(stored.File)
	if err != nil {
		return nil, fmt.Errorf("the %s table %s: %w", t.Format, store.Display(t.Location), err)
	}
	if !deleted.IsEmpty() {
		adapted.Deleted = deleted
	}
	return adapted, nil
}

// lakeFolder is a lake.Folder.
type lakeFolder struct {
	*lister
	root      string
	inCatalog *rest.Table // nil unless a catalog says how to reach its files
	// opened has the path and version of each file that was opened, as keys.
	opened *sync.Map
}

func newLakeFolder(l *lister, root string, inCatalog *rest.Table) lakeFolder {
	return lakeFolder{l, root, inCatalog, new(sync.Map)}
}

// digest identifies a table by the files of the log that it was read from. They
// decide its columns, and name the files of deleted rows, which never change.
func (f lakeFolder) digest(version string) string {
	var files []string
	for file := range f.opened.Range {
		files = append(files, file.(string))
	}
	slices.Sort(files)
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q", version, files)))
}

func (f lakeFolder) location(path string) string {
	if strings.HasPrefix(path, "/") || store.IsRemote(path) {
		return path
	}
	return store.Join(f.root, path)
}

func (f lakeFolder) Names(path string) ([]string, error) { return f.env.Store.Names(f.location(path)) }

func (f lakeFolder) Open(path string) (store.Object, error) {
	if f.inCatalog != nil {
		location := f.location(path)
		f.env.Store.Grant(store.Sibling(location, ""), f.inCatalog.Access(location))
	}
	object, err := f.env.OpenInTable(f.root, path)
	if forbidden, is := errors.AsType[*store.ForbiddenError](err); is {
		return nil, fmt.Errorf("its log leads outside its folder: %w", forbidden)
	}
	if err == nil {
		f.opened.Store(path+"\x00"+object.Info().Version, true)
	}
	return object, err
}

func (f lakeFolder) OpenParquet(path string) (*parquet.File, store.Object, error) {
	object, err := f.Open(path)
	if err != nil {
		return nil, nil, err
	}
	file, err := f.env.Open(object, f.location(path), f.root)
	if err != nil {
		return nil, nil, err
	}
	return file.File, object, nil
}

func (f lakeFolder) Notify(message string) { f.noticef("%s: %s", store.Display(f.root), message) }
