package datafile

import (
	"io"
	"sync"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/parquet"
)

// ForScan returns the same Env for files that are read once, from start to end. What
// they decode goes to a cache of their own, which done frees.
func (e *Env) ForScan(cacheSize int64) (_ *Env, done func() error) {
	other := *e
	other.cache, other.scans = parquet.NewCache(cacheSize, e.Options.CacheDir), true
	return &other, other.cache.Close
}

const scanBlockSize = 4096

// blockReader serves short reads from the last few blocks of a local file, since the
// headers and small pages of a row group lie close together.
type blockReader struct {
	object store.Object
	size   int64
	blocks [16]struct {
		sync.Mutex
		end  int64 // in the file; 0 while it is empty
		data [scanBlockSize]byte
	}
}

func (r *blockReader) ReadAt(p []byte, off int64) (n int, err error) {
	if len(p) > scanBlockSize || off < 0 || off > r.size-int64(len(p)) {
		return r.object.ReadAt(p, off)
	}
	for n < len(p) && err == nil {
		var more int
		more, err = r.readInBlock(p[n:], off+int64(n))
		n += more
	}
	return n, err
}

func (r *blockReader) readInBlock(p []byte, off int64) (int, error) {
	start := off - off%scanBlockSize
	end, b := min(start+scanBlockSize, r.size), &r.blocks[off/scanBlockSize%int64(len(r.blocks))]
	b.Lock()
	defer b.Unlock()
	if b.end != end {
		b.end = 0
		if n, err := r.object.ReadAt(b.data[:end-start], start); int64(n) < end-start {
			return 0, err
		}
		b.end = end
	}
	return copy(p, b.data[off-start:end-start]), nil
}

func (f *File) source() io.ReaderAt {
	if f.env.scans && !store.IsRemote(f.Location) {
		return &blockReader{object: f.Object, size: f.Object.Info().Size}
	}
	return f.Object
}
