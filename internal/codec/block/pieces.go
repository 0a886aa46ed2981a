package block

import (
	"context"
	"slices"
	"sync"

	"github.com/parquetfs/parquetfs/internal/cache"
)

// position is a place in a block at which decoding can start.
type position struct{ stored, plain int64 }

// piece is a part of a block that decodes by itself.
type piece struct {
	start, end position
	// literal means that its stored bytes end with its plain bytes.
	literal bool
}

func (p piece) storedSize() int64 { return p.end.stored - p.start.stored }
func (p piece) plainSize() int64  { return p.end.plain - p.start.plain }

// seekMap is a codec's way of finding and decoding pieces.
type seekMap interface {
	// find returns the piece that holds a plain offset.
	find(off int64) (piece, error)
	// decode fills dst, which has the piece's plain size, and may use its spare
	// capacity.
	decode(dst []byte, p piece) error
	footprint() int64
}

// seekable is a block that is read by decoding the pieces that a read touches.
type seekable struct {
	pool         *Pool
	stored       Stored
	pieces       seekMap
	size         int64
	selfChecking bool
}

func (b *seekable) Size() int64        { return b.size }
func (b *seekable) Footprint() int64   { return baseFootprint + b.pieces.footprint() }
func (b *seekable) SelfChecking() bool { return b.selfChecking }

func (b *seekable) ReadAt(p []byte, off int64) (int, error) {
	return readClipped(p, off, b.size, b.fill)
}

func (b *seekable) fill(dst []byte, off int64) error {
	// A decoder is quicker if it may write past its piece, where the next will go.
	dst = slices.Clip(dst)
	for len(dst) > 0 {
		p, err := b.pieces.find(off)
		if err != nil {
			return err
		}
		n := min(int64(len(dst)), p.end.plain-off)
		if err := b.readPiece(dst[:n], p, off); err != nil {
			return err
		}
		dst, off = dst[n:], off+n
	}
	return nil
}

func (b *seekable) readPiece(dst []byte, p piece, off int64) error {
	if p.literal {
		return readFull(b.stored.Data, dst, p.end.stored-(p.end.plain-off))
	}
	within := off - p.start.plain
	plain, cached := cache.Get[[]byte](b.pool.cache, b.key(p))
	if !cached {
		if zstd, ok := b.pieces.(*frames); ok {
			if done, err := zstd.readHole(dst, p); done {
				return err
			}
			if done, err := zstd.readRaw(dst, p, within); done {
				return err
			}
		}
		if int64(len(dst)) == p.plainSize() {
			// The caller takes all of the piece, so is unlikely to ask for it again.
			return b.pieces.decode(dst, p)
		}
		done, err := b.pool.recent.read(dst, b.key(p), p, within, b.pieces)
		if done {
			return err
		}
		plain, err = b.load(p)
		if err != nil {
			return err
		}
	}
	copy(dst, plain[within:])
	return nil
}

func (b *seekable) key(p piece) cache.Key { return subkey(b.stored.Key, kindPiece, p.start.plain) }

func (b *seekable) load(p piece) ([]byte, error) {
	return cache.Load(b.pool.cache, b.key(p), func() ([]byte, int64, error) {
		if p.plainSize() > maxRecentPiece {
			// Or each of many readers would hold one, outside the cache.
			cost := min(2*(p.storedSize()+p.plainSize()), decoderBudget)
			if err := b.pool.decoders.Acquire(context.Background(), cost); err != nil {
				return nil, 0, err
			}
			defer b.pool.decoders.Release(cost)
		}
		plain := newPlain(p.plainSize())
		return plain, int64(cap(plain)), b.pieces.decode(plain, p)
	})
}

// newPlain returns n bytes whose capacity tells what the allocator really gave.
func newPlain(n int64) []byte { return slices.Grow([]byte(nil), int(n))[:n] }

// scratch is a buffer that is reused once released.
type scratch struct{ bytes []byte }

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// newScratch returns n bytes of arbitrary content.
func newScratch(n int64) *scratch {
	s := scratches.Get().(*scratch)
	s.bytes = slices.Grow(s.bytes[:0], int(n))[:n]
	return s
}

func (s *scratch) release() { scratches.Put(s) }
