// Package block turns compressed bytes into an io.ReaderAt over the plain ones,
// and plain bytes into blocks that are cheap to read that way. A block is a
// Parquet page or a self-reference; nothing above this package knows its codec.
//
// How a read is served depends on what the writer left to seek by:
//
//	uncompressed            the stored bytes themselves
//	zstd with a seek table  the frames touched (seektable.go)
//	snappy                  the 64 KiB fragments touched (snappy.go)
//	anything else           decoded once, to its end, into the cache or the spill
//
// A frame or a fragment is called a piece. The spill is a temporary file for decoded
// blocks that are too large for the cache. "Plain" means decompressed throughout, and has
// nothing to do with Parquet's PLAIN encoding.
//
// A Block holds only its seek map. Decoded bytes live in the Pool, which may
// drop them at any time and decode them again.
//
// A [Compressor] writes pieces that decode independently, where the codec allows. An
// edit can therefore keep most of an old block's stored bytes: see [Revision] for zstd,
// and [Splice] for snappy.
//
// Errors about the bytes match corrupt.Err. Errors of the underlying reader and
// of the spill pass through as they are.
package block

import (
	"errors"
	"io"

	"golang.org/x/sync/semaphore"

	"github.com/parquetfs/parquetfs/internal/cache"
	"github.com/parquetfs/parquetfs/internal/corrupt"
)

// Unknown is the plain size of a block that does not state one.
const Unknown int64 = -1

// Stored describes a block as it lies in a file.
type Stored struct {
	// Key identifies the block by Owner, Kind and A. B and the bits of Kind
	// from 1<<16 up are this package's.
	Key cache.Key
	// Data holds the compressed bytes, from offset 0.
	Data io.ReaderAt
	// Size is their count. 0 is an empty block under every codec.
	Size  int64
	Codec Codec
	// Plain is the stated plain size, or Unknown. A block of another size is
	// corrupt. Give it when there is one: without it, opening a zstd block has
	// to check the seek table against the header of every frame.
	Plain int64
	// Secret keeps the plain bytes off the disk, except under a throwaway key.
	Secret bool
}

// Block is the plain bytes of a stored block. It is immutable and safe for
// concurrent use.
type Block interface {
	io.ReaderAt
	// Size returns the exact count of plain bytes.
	Size() int64
	// Footprint returns the bytes of memory that the Block keeps alive.
	Footprint() int64
	// SelfChecking reports whether a zstd frame checksum covers every byte that
	// ReadAt returns.
	SelfChecking() bool
}

// baseFootprint is roughly what a Block takes without its seek map.
const baseFootprint = 256

// What a block keeps in the cache, as high bits of Key.Kind.
const (
	kindPiece uint32 = (iota + 1) << 16
	kindSeekGroup
	kindUnseekable
	kindHeld
	kindHeldSize
)

func subkey(k cache.Key, kind uint32, index int64) cache.Key {
	k.Kind |= kind
	k.B = index
	return k
}

// Pool opens blocks and owns the room that their plain bytes take.
type Pool struct {
	cache  *cache.Cache
	brief  *cache.Cache // see HoldBriefly
	recent recent
	spill  *spill
	// small is the size of the largest block that is kept whole in the cache.
	small    int64
	decoders *semaphore.Weighted // bytes of decoderBudget
}

// NewPool returns a Pool that keeps small things in c and large ones in a
// temporary file. That file is made on first use, in spillDir if possible and
// otherwise in os.TempDir. The Pool's own buffers count against c's limit, and take
// at most a quarter of it.
func NewPool(c *cache.Cache, spillDir string) *Pool {
	return &Pool{
		cache:    c,
		brief:    c.Part(min(c.Limit()/8, 8<<20)),
		recent:   newRecent(c),
		spill:    newSpill(spillDir, spillLimit),
		small:    min(c.Limit()/8, maxCachedWhole),
		decoders: semaphore.NewWeighted(decoderBudget),
	}
}

// Cache returns the cache that the Pool was made with.
func (p *Pool) Cache() *cache.Cache { return p.cache }

// Close frees the spill. Reads that need it fail from then on.
func (p *Pool) Close() error { return p.spill.close() }

// Open returns the plain bytes of s. If s has nothing to seek by, Open decodes
// all of it.
func (p *Pool) Open(s Stored) (Block, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	switch {
	case s.verbatim():
		return verbatim{s.Data, s.Size}, nil
	case s.Codec == Zstd:
		return p.openZstd(s)
	case s.Codec == Snappy:
		return p.openSnappy(s)
	}
	return p.openUnseekable(s)
}

func (s Stored) verbatim() bool { return s.Size == 0 || s.Codec == Uncompressed }

// check refuses what can be refused without reading.
func (s Stored) check() error {
	if s.Size < 0 || s.Plain < Unknown {
		return corrupt.Errorf("a block has a negative size: %d stored, %d plain", s.Size, s.Plain)
	}
	if s.verbatim() {
		return s.checkPlain(s.Size)
	}
	return s.Codec.checkSupported()
}

func (s Stored) checkPlain(actual int64) error {
	if s.Plain != Unknown && s.Plain != actual {
		return corrupt.Errorf("a block holds %d bytes, but its stated size is %d", actual, s.Plain)
	}
	return nil
}

// readFull fills p. Data that ends before its stated size is damaged.
func readFull(data io.ReaderAt, p []byte, off int64) error {
	if len(p) == 0 {
		return nil
	}
	n, err := data.ReadAt(p, off)
	switch {
	case n == len(p):
		return nil
	case err == nil || err == io.EOF:
		return corrupt.Errorf("a block is cut short after %d stored bytes", off+int64(n))
	}
	return err
}

// readClipped gives io.ReaderAt's semantics to fill, which sees only non-empty
// ranges inside size.
func readClipped(p []byte, off, size int64, fill func(p []byte, off int64) error) (int, error) {
	if off < 0 {
		return 0, errors.New("read at a negative offset")
	}
	if off >= size {
		return 0, io.EOF
	}
	n := int(min(int64(len(p)), size-off))
	if n > 0 {
		if err := fill(p[:n], off); err != nil {
			return 0, err
		}
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// verbatim is a block that is stored as it is.
type verbatim struct {
	data io.ReaderAt
	size int64
}

func (b verbatim) Size() int64        { return b.size }
func (b verbatim) Footprint() int64   { return baseFootprint }
func (b verbatim) SelfChecking() bool { return false }

func (b verbatim) ReadAt(p []byte, off int64) (int, error) {
	return readClipped(p, off, b.size, func(p []byte, off int64) error { return readFull(b.data, p, off) })
}
