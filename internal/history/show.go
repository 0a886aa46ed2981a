package history

import (
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/parquetfs/parquetfs/internal/store"
)

// Show makes the history's store have the version's files where the table is. All that
// reads through that store then reads the version, with no copy made.
func (s *Snapshot) Show() {
	s.history.store.Intercept("", func(disk store.Backend) store.Backend { return &snapshotDisk{disk.(diskBackend), s} })
}

type diskBackend interface {
	store.Backend
	store.Walker
	io.Closer
}

// snapshotDisk is the disk, with a Snapshot in place of its table.
type snapshotDisk struct {
	diskBackend
	snapshot *Snapshot
}

// nameOf follows a link only if that is not itself one of the table's files.
func (s *snapshotDisk) nameOf(path string) (name string, isInside bool) {
	table := s.snapshot.history.table
	dir, base := filepath.Split(path)
	name, isInside = nameIn(table, filepath.Join(resolve(dir+"."), base))
	if isInside {
		return name, true
	}
	return nameIn(table, resolve(path))
}

// below lists the version's files that are in a folder, by their paths from there.
func (s *snapshotDisk) below(folder string) map[string]string {
	names := map[string]string{}
	for name := range s.snapshot.recipes {
		if folder == "" && name != "" {
			names[name] = name
		} else if rest, isBelow := strings.CutPrefix(name, folder+"/"); isBelow {
			names[rest] = name
		}
	}
	return names
}

func (s *snapshotDisk) Open(path string, via *store.Referral) (store.Object, error) {
	if via != nil {
		return s.diskBackend.Open(path, via)
	}
	switch name, isInside := s.nameOf(path); {
	case !isInside:
	case s.snapshot.recipes[name] != nil:
		return s.snapshot.openAs(name, path)
	case len(s.below(name)) > 0:
		return nil, store.Failure(path, store.ErrIsDir)
	case isVersioned(name):
		return nil, store.Failure(path, fmt.Errorf("%w in version %d", fs.ErrNotExist, s.snapshot.number))
	}
	return s.diskBackend.Open(path, nil)
}

// Survey leaves out lakes and files without an ending, of which a history knows nothing.
func (s *snapshotDisk) Survey(folder string) (contents store.Contents, err error) {
	top, isInside := s.nameOf(folder)
	if !isInside {
		return s.diskBackend.Survey(folder)
	}
	for path, name := range s.below(top) {
		r := s.snapshot.recipes[name]
		contents.Add(store.Listed{
			Path: path, Size: r.Size, ModTime: time.Unix(0, r.ModTime),
			Open: func() (store.Object, error) { return s.snapshot.openAs(name, store.Join(folder, path)) },
		})
	}
	store.SortListed(contents.Files)
	return contents, nil
}
