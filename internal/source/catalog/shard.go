package catalog

import (
	"cmp"
	"strings"
	"sync"
	"time"

	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/store"
)

// Shard is one Parquet file of a table, whose footer may not have been read.
type Shard struct {
	// Location may hold credentials.
	Location string
	// Lake is the Delta or Iceberg table that it belongs to, or nil.
	Lake *Lake

	name    string // by which it is ordered
	root    string // the folder that its references may stay inside
	modTime time.Time
	open    func() (store.Object, error)
	// adapt gives the stored file its table's columns and rows. It may be nil.
	adapt func(stored *datafile.File) (*datafile.File, error)

	mu            sync.Mutex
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

// InTable returns the file as its table has it: with partition values, with its
// columns under their present names, and with its deleted rows marked.
func (s *Shard) InTable(env *datafile.Env) (*datafile.File, error) {
	stored, err := s.Load(env)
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

// Check says why a shard is plainly not a whole Parquet file. It reads only the
// ends of one that is.
func (s *Shard) Check(env *datafile.Env) error {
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
	_, err = s.Load(env)
	return err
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
