package names

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/parquetfs/parquetfs/internal/cache"
)

// maxFolderSize is what a folder of indexes may take, unless the newest alone is larger.
const maxFolderSize = 4 << 30

// Spec says what an index is of, and where it is kept.
type Spec struct {
	// Path is "" for an index in memory. It should stay the same when the table changes,
	// so that a stale index is replaced.
	Path string
	// Key covers everything that the index is made from.
	Key []byte
	// Sidecars holds the extension of each, without its first dot.
	Sidecars []string
	// Cache holds the blocks of a file.
	Cache *cache.Cache
	// Refill is called if the file is found damaged while it is in use. The same key must
	// always give the same entries, so that none changes its number.
	Refill Fill
}

// Fill adds a table's entries and settles them. It is called again if the disk fails.
type Fill func(*Builder) (Result, error)

// Result is the outcome of a Fill.
type Result struct {
	// Meta is the caller's own summary of the table.
	Meta []byte
	// Keep is set if later processes may load the index.
	Keep bool
}

func (s *Spec) seed() uint64 { return xxhash.Sum64(s.Key) }

// Load opens the index that an earlier Build kept, unless it is stale or damaged.
func Load(s Spec) (*Index, bool) {
	info, err := os.Stat(s.Path)
	if err != nil || !info.Mode().IsRegular() {
		return nil, false
	}
	file, err := os.Open(s.Path)
	if err != nil {
		return nil, false
	}
	_ = os.Chtimes(s.Path, time.Time{}, time.Now()) // so that it is pruned last
	x, err := s.open(file)
	return x, err == nil
}

// Build makes an index, in memory if the disk will not take it.
func Build(s Spec, fill Fill) (*Index, error) {
	built, err := s.build(fill)
	if err != nil {
		return nil, err
	}
	return s.open(built)
}

func (s *Spec) build(fill Fill) (storage, error) {
	if s.Path != "" {
		file, err := s.buildFile(fill)
		if !errors.Is(err, errNoRoom) {
			return file, err
		}
	}
	built := new(memory)
	_, err := s.write(built, "", fill)
	return built, err
}

// buildFile needs no sync, since what a crash leaves out fails its check.
func (s *Spec) buildFile(fill Fill) (storage, error) {
	folder := filepath.Dir(s.Path)
	draft, err := cache.NewDraft(folder)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNoRoom, err)
	}
	defer os.Remove(draft.Name())
	result, err := s.write(draft, folder, fill)
	if err != nil {
		_ = draft.Close()
		return nil, err
	}
	if result.Keep {
		cache.Keep(draft.Name(), s.Path, maxFolderSize)
	}
	return draft, nil
}

// open starts to use an index, or closes it.
func (s *Spec) open(m storage) (*Index, error) {
	if m, isMemory := m.(*memory); isMemory {
		return parseIndex(s, m.block)
	}
	x, err := parseIndex(s, func(number int64) ([]byte, error) { return readBlock(m, s.seed(), number) })
	if err != nil {
		_ = m.Close()
		return nil, err
	}
	x.file = &indexFile{spec: s, owner: cache.NewOwner(), storage: m}
	x.block = x.file.block
	return x, nil
}

// InMemory reports whether the index has no file, and so needs no Close.
func (x *Index) InMemory() bool { return x.file == nil }

// Close releases the index's file. It may be called again.
func (x *Index) Close() error {
	if x.file == nil {
		return nil
	}
	return x.file.close()
}

// Discard removes the file of an index that turned out not to fit its table.
func (x *Index) Discard() {
	if x.file != nil {
		_ = os.Remove(x.file.spec.Path)
	}
}

type indexFile struct {
	spec  *Spec
	owner uint64 // of its blocks in the cache

	mu      sync.RWMutex
	storage storage // nil once it is closed
}

func (f *indexFile) close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.storage == nil {
		return nil
	}
	err := f.storage.Close()
	f.storage = nil
	return err
}

func (f *indexFile) block(number int64) ([]byte, error) {
	return cache.Load(f.spec.Cache, cache.Key{Owner: f.owner, A: number}, func() ([]byte, int64, error) {
		f.mu.RLock()
		block, err := f.read(number)
		f.mu.RUnlock()
		if err != nil {
			block, err = f.repair(number)
		}
		return block, blockSize, err
	})
}

func (f *indexFile) read(number int64) ([]byte, error) {
	if f.storage == nil {
		return nil, fs.ErrClosed
	}
	return readBlock(f.storage, f.spec.seed(), number)
}

// repair builds the index again for a block that failed its check.
func (f *indexFile) repair(number int64) ([]byte, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if block, err := f.read(number); err == nil || f.storage == nil {
		return block, err // another reader has repaired it, or closed it
	}
	_ = os.Remove(f.spec.Path)
	built, err := f.spec.build(f.spec.Refill)
	if err != nil {
		return nil, fmt.Errorf("the name index %s is damaged, and could not be built again: %w", f.spec.Path, err)
	}
	_ = f.storage.Close()
	f.storage = built
	return f.read(number)
}
