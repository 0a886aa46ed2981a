package foreign

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/parquetfs/parquetfs/internal/cache"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/option"
)

// maxNameIndexes is what CACHE/names may take, unless the newest alone is larger.
const maxNameIndexes = 4 << 30

// indexFile is where a table's name index is kept.
type indexFile struct {
	// path stays the same when shards change, so that a stale index is replaced.
	// key covers everything that the index was made from.
	path  string
	key   []byte
	owner uint64 // of its blocks in the cache

	mu       sync.RWMutex
	medium   medium
	isClosed bool
}

// identify fails if a shard has no version.
func (f *indexFile) identify(o option.Read, shards []Shard, taken []string) error {
	hash := sha256.New()
	_, _ = fmt.Fprintf(hash, "%q %q %q %q %q %q %q %t %t ", o.Columns, o.NameColumn, o.Name, o.Decode, o.SelfRefs, o.Snapshot, taken, o.Metadata, o.NoVerify)
	for _, s := range shards {
		location, err := absolute(s.Location)
		if err != nil || s.Info.Version == "" {
			return errNoIndex
		}
		_, _ = fmt.Fprintf(hash, "%q ", location)
	}
	f.path = filepath.Join(o.CacheDir, "names", hex.EncodeToString(hash.Sum(nil)[:16]))
	_, _ = fmt.Fprintf(hash, "%d %d ", namesVersion, indexVersion)
	for _, s := range shards {
		_, _ = fmt.Fprintf(hash, "%q %d %q ", s.Info.Version, s.Info.Size, s.Adaptation)
	}
	f.key, f.owner = hash.Sum(nil), cache.NewOwner()
	return nil
}

func absolute(location string) (string, error) {
	if store.IsRemote(location) {
		return location, nil
	}
	return filepath.Abs(location)
}

func (f *indexFile) seed() uint64 { return binary.LittleEndian.Uint64(f.key) }

func (f *indexFile) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.isClosed = true
	return f.medium.Close()
}

func (f *indexFile) openSaved() (medium, error) {
	if info, err := os.Stat(f.path); err != nil || !info.Mode().IsRegular() {
		return nil, errNoIndex
	}
	file, err := os.Open(f.path)
	if err != nil {
		return nil, errNoIndex
	}
	_ = os.Chtimes(f.path, time.Time{}, time.Now()) // so that it is pruned last
	return file, nil
}

// save builds the index, and publishes it if it can. It needs no sync, since what a
// crash leaves out fails its check.
func (t *indexed) save() (medium, error) {
	folder := filepath.Dir(t.file.path)
	if os.MkdirAll(folder, 0o700) != nil {
		return nil, errNoIndex
	}
	draft, err := os.CreateTemp(folder, ".draft")
	if err != nil {
		return nil, errNoIndex
	}
	defer os.Remove(draft.Name())
	if err := t.build(draft, scratchIn(folder)); err != nil {
		_ = draft.Close()
		return nil, err
	}
	if info, err := draft.Stat(); err == nil && os.Rename(draft.Name(), t.file.path) == nil {
		pruneDrafts(folder)
		prune(folder, max(maxNameIndexes, info.Size()))
	}
	return draft, nil
}

// pruneDrafts removes what a process that was killed has left. One that is merely
// slow still has its draft open.
func pruneDrafts(folder string) {
	entries, _ := os.ReadDir(folder)
	for _, e := range entries {
		if info, err := e.Info(); err == nil && e.Name()[0] == '.' && time.Since(info.ModTime()) > time.Hour {
			_ = os.Remove(filepath.Join(folder, e.Name()))
		}
	}
}

// attach starts to use an index, or closes it.
func (t *indexed) attach(m medium) (err error) {
	t.names, err = parseNameIndex(func(number int64) ([]byte, error) { return readBlock(m, t.file.seed(), number) }, t.file.key, len(t.sources))
	if err != nil {
		_ = m.Close()
		return errNoIndex
	}
	t.file.medium, t.names.block = m, t.block
	t.env.CloseLater(&t.file)
	return nil
}

func (t *indexed) block(number int64) ([]byte, error) {
	f := &t.file
	return cache.Load(t.env.Cache(), cache.Key{Owner: f.owner, A: number}, func() ([]byte, int64, error) {
		f.mu.RLock()
		block, err := readBlock(f.medium, f.seed(), number)
		f.mu.RUnlock()
		if err != nil {
			block, err = t.mend(number)
		}
		return block, blockSize, err
	})
}

// mend builds the index again for a block that failed its check, in memory if the
// disk will not take it.
func (t *indexed) mend(number int64) ([]byte, error) {
	f := &t.file
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.isClosed {
		return nil, fs.ErrClosed
	}
	if block, err := readBlock(f.medium, f.seed(), number); err == nil {
		return block, nil // another reader has mended it
	}
	_ = f.medium.Close()
	_ = os.Remove(f.path)
	m, err := t.save()
	if errors.Is(err, errNoIndex) {
		m = new(memoryFile)
		err = t.build(m, newMemoryFile)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: its name index is damaged, and could not be built again: %w", t.name, err)
	}
	f.medium = m
	return readBlock(m, f.seed(), number)
}
