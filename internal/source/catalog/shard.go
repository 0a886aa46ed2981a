package catalog

import (
	"cmp"
	"strings"
	"sync"
	"time"

	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/store"
)

// Shard is one Parquet file of a table, whose footer may not have been read.
type Shard struct {
	// Location may hold credentials.
	Location string
	// Lake is the Delta or Iceberg table that it belongs to, or nil.
	Lake *Lake
	// File is what that table's log says of it.
	File *lake.File

	name    string // by which it is ordered
	root    string // the folder that its references may stay inside
	modTime time.Time
	open    func() (store.Object, error)
	// adapt gives the stored file its table's columns and rows. It may be nil.
	adapt func(stored *datafile.File) (*datafile.File, error)
	// adaptation differs whenever adapt may give something else.
	adaptation string
	// cards is nil in a lake. depth counts the folders between the source and the file.
	cards *cardFinder
	depth int

	mu            sync.Mutex
	object        store.Object // once it is open
	file, adapted *datafile.File
}

// compareShards goes by name. In a plain folder *.parquet comes first, so that its
// rows have the same numbers whichever other endings count.
func compareShards(a, b *Shard) int {
	rank := func(s *Shard) int {
		if s.Lake != nil || strings.HasSuffix(s.name, ".parquet") {
			return 0
		}
		return 1
	}
	return cmp.Or(rank(a)-rank(b), strings.Compare(a.name, b.name))
}

// Load reads the footer, once, and returns the file as it is stored.
func (s *Shard) Load(opener *datafile.Opener) (*datafile.File, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file != nil {
		return s.file, nil
	}
	if err := s.openOnce(); err != nil {
		return nil, err
	}
	file, err := opener.Open(s.object, s.Location, s.root)
	if err != nil {
		s.object = nil // it has been closed
		return nil, err
	}
	if err := s.describe(file); err != nil {
		return nil, err
	}
	s.file = file
	return file, nil
}

func (s *Shard) openOnce() error {
	if s.object != nil {
		return nil
	}
	object, err := s.open()
	if err == nil {
		s.object = object
	}
	return err
}

// Object opens the shard, once, and reads no footer. It is the shard's to close.
func (s *Shard) Object() (store.Object, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.openOnce(); err != nil {
		return nil, err
	}
	return borrowed{s.object}, nil
}

type borrowed struct{ store.Object }

func (borrowed) Close() error { return nil }

// Borrow returns a shard of the same Object, whose footer is dropped with it.
func (s *Shard) Borrow() *Shard {
	s.mu.Lock()
	defer s.mu.Unlock()
	return &Shard{Location: s.Location, Lake: s.Lake, root: s.root, open: s.Object, adapt: s.adapt, cards: s.cards, depth: s.depth, file: s.file, adapted: s.adapted}
}

// Reread is InTable with a footer of its own, so that what is decoded goes to the opener's cache.
func (s *Shard) Reread(opener *datafile.Opener) (*datafile.File, error) {
	own := s.Borrow()
	own.file, own.adapted = nil, nil
	return own.InTable(opener)
}

// Adaptation differs whenever InTable may give other columns, classes or rows of one file.
func (s *Shard) Adaptation() string { return s.adaptation + s.cardAdaptation() }

// InTable returns the file as its table has it: with partition values, with its
// columns under their present names, and with its deleted rows marked.
func (s *Shard) InTable(opener *datafile.Opener) (*datafile.File, error) {
	stored, err := s.Load(opener)
	if err != nil || s.adapt == nil {
		return stored, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.adapted == nil {
		s.adapted, err = s.adapt(stored)
	}
	return s.adapted, err
}

// CheckOneFile is Shard.Check for a source that is one file. Nothing else has looked at
// that, whereas a folder's shards were chosen for being Parquet.
func (c *Catalog) CheckOneFile(opener *datafile.Opener) error {
	if !c.IsOneFile {
		return nil
	}
	return c.Shards()[0].Check(opener)
}

// Check says why a shard is plainly not a whole Parquet file. It reads only the
// ends of one that is.
func (s *Shard) Check(opener *datafile.Opener) error {
	s.mu.Lock()
	object, err := s.open()
	s.mu.Unlock()
	if err != nil {
		return err
	}
	head, tail, _ := readEnds(object)
	if err := object.Close(); err != nil || isMagic(tail) && strings.HasPrefix(head, tail) {
		return err
	}
	_, err = s.Load(opener)
	return err
}

// Close releases the file, if it was loaded.
func (s *Shard) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.object == nil {
		return nil
	}
	return s.object.Close()
}
