package catalog

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/parquetfs/parquetfs/internal/source/catalog/delta"
	"github.com/parquetfs/parquetfs/internal/source/catalog/iceberg"
	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/parquet"
)

// Lake is the version of a Delta or Iceberg table that a source shows.
type Lake struct {
	// Location is its folder, and may hold credentials.
	Location string
	Format   store.LakeFormat
	// Table is nil if Err says why the log could not be read.
	*lake.Table
	Err error
}

// foundLake is a lake whose log is yet to be read.
type foundLake struct {
	root     string
	format   store.LakeFormat
	metadata string // the Iceberg metadata file that the user named
	top      string // the directory that shows it
	isSource bool   // rather than below one
}

// addLakes fails for a lake that was named. One that is merely below a source
// fails its own directory, like any table there, unless nothing else is left.
func (l *lister) addLakes(source string) error {
	switch snapshot := l.env.Options.Snapshot; {
	case snapshot != "" && len(l.found) == 0:
		return fmt.Errorf("%s: --snapshot is for a Delta or Iceberg table, and this is neither; give the table's own folder, or leave the flag out",
			store.Display(source))
	case snapshot != "" && len(l.found) > 1:
		return fmt.Errorf("--snapshot is for one table, and there are %d; give the folder of one, such as %s", len(l.found), store.Display(l.found[0].root))
	}
	showsAny := len(l.Shards()) > 0
	for _, found := range l.found {
		t := &Lake{Location: found.root, Format: found.format}
		l.Lakes = append(l.Lakes, t)
		folder := lakeFolder{l, found.root, new(sync.Map)}
		table, err := found.read(folder)
		if err == nil {
			t.Table, showsAny = table, true
			if err := l.addLake(t, folder, found.top); err != nil {
				return err
			}
			continue
		}
		if t.Err = fmt.Errorf("the %s table %s: %w", found.format, store.Display(found.root), err); found.isSource {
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

func (f foundLake) read(folder lakeFolder) (table *lake.Table, err error) {
	switch o := folder.env.Options; f.format {
	case store.Delta:
		table, err = delta.Read(folder, o.Snapshot)
	case store.Iceberg:
		table, err = iceberg.Read(folder, iceberg.Options{Metadata: f.metadata, Snapshot: o.Snapshot, NoVerify: o.NoVerify})
	default:
		return nil, lake.Unsupported("only the log of %s says which of its rows are live", f.format)
	}
	if err != nil {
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

func (l *lister) addLake(t *Lake, folder lakeFolder, top string) error {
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
			Location: folder.location(file.Path), Lake: t, name: file.Path, root: folder.root, modTime: file.ModTime, adaptation: log,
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
	if adapted.Added = added; file.Deleted == nil {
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
	root string
	// opened has the path and version of each file that was opened, as keys.
	opened *sync.Map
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
	return store.InFolder(f.root, path)
}

func (f lakeFolder) Names(path string) ([]string, error) { return f.env.Store.Names(f.location(path)) }

func (f lakeFolder) Open(path string) (store.Object, error) {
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
