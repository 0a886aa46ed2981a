package block

import (
	"context"
	"errors"
	"io"

	"github.com/parquetfs/parquetfs/internal/cache"
	"github.com/parquetfs/parquetfs/internal/corrupt"
)

// unseekable is a block that can only be produced all at once. Its bytes are kept in
// the cache or in the spill, and produced again when they are gone.
type unseekable struct {
	pool   *Pool
	cache  *cache.Cache // for toMemory
	key    cache.Key
	size   int64
	secret bool
	// Exactly one of these is set, and says where the bytes are kept.
	toMemory func() ([]byte, error)
	toSpill  func(io.Writer) error
}

func (b *unseekable) Size() int64        { return b.size }
func (b *unseekable) Footprint() int64   { return baseFootprint }
func (b *unseekable) SelfChecking() bool { return false }

func (b *unseekable) ReadAt(p []byte, off int64) (int, error) {
	return readClipped(p, off, b.size, b.fill)
}

var errChangedSize = corrupt.Errorf("a block changed its size while it was in use")

func (b *unseekable) fill(p []byte, off int64) error {
	if b.toMemory != nil {
		plain, err := b.cached(b.toMemory)
		if err != nil {
			return err
		}
		if int64(len(plain)) != b.size {
			return errChangedSize
		}
		copy(p, plain[off:])
		return nil
	}
	return b.pool.spill.use(b.key, b.secret, b.toSpill, func(e *spilled) error {
		if e.size != b.size {
			return errChangedSize
		}
		return e.read(p, off)
	})
}

func (b *unseekable) cached(produce func() ([]byte, error)) ([]byte, error) {
	return cache.Load(b.cache, b.key, func() ([]byte, int64, error) {
		plain, err := produce()
		return plain, int64(cap(plain)), err
	})
}

// spillSize puts a block in the spill and returns its size.
func (p *Pool) spillSize(key cache.Key, secret bool, produce func(io.Writer) error) (size int64, err error) {
	err = p.spill.use(key, secret, produce, func(e *spilled) error {
		size = e.size
		return nil
	})
	return size, err
}

// openUnseekable decodes s to its end, so that its size is proven and its codec's
// checksum has been checked before any byte is served.
func (p *Pool) openUnseekable(s Stored) (Block, error) {
	b := &unseekable{pool: p, cache: p.cache, key: subkey(s.Key, kindUnseekable, 0), secret: s.Secret}
	if max(s.Plain, s.Size) <= p.small && !p.spill.has(b.key) {
		toMemory := func() ([]byte, error) { return p.decodeSmall(s) }
		plain, err := b.cached(toMemory)
		if err == nil {
			b.size, b.toMemory = int64(len(plain)), toMemory
			return b, s.checkPlain(b.size)
		}
		if !errors.Is(err, errPastLimit) {
			return nil, err
		}
	}
	b.toSpill = func(w io.Writer) error {
		return p.withDecoderMemory(s, func() error { return decodeStream(w, s, streamLimit(s.Size)) })
	}
	var err error
	b.size, err = p.spillSize(b.key, s.Secret, b.toSpill)
	if err != nil {
		return nil, err
	}
	return b, s.checkPlain(b.size)
}

func (p *Pool) decodeSmall(s Stored) (plain []byte, err error) {
	err = p.withDecoderMemory(s, func() error {
		if s.Plain == Unknown {
			plain, err = decodeToMemory(s, p.small)
			return err
		}
		stored := newScratch(s.Size)
		defer stored.release()
		if err := readFull(s.Data, stored.bytes, 0); err != nil {
			return err
		}
		plain, err = Decompress(s.Codec, stored.bytes, s.Plain)
		return err
	})
	return plain, err
}

// withDecoderMemory runs decode once there is memory for a decoder of s.
func (p *Pool) withDecoderMemory(s Stored, decode func() error) error {
	cost := int64(decoderCost)
	switch s.Codec {
	case Brotli:
		cost += 16 << 20 // its largest window
	case Snappy:
		cost += min(s.Plain, MaxWindow) // nothing in its header bounds the window
	case Zstd:
		first, err := readFrameHeader(s, 0)
		if err != nil {
			return err
		}
		cost += first.window
	}
	cost = min(cost, decoderBudget)
	if err := p.decoders.Acquire(context.Background(), cost); err != nil {
		return err
	}
	defer p.decoders.Release(cost)
	return decode()
}
