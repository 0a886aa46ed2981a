package block

import (
	"context"
	"errors"
	"io"

	"github.com/parquetfs/parquetfs/internal/cache"
	"github.com/parquetfs/parquetfs/internal/corrupt"
)

// whole is a block that can only be produced all at once. Its bytes are kept in
// the cache or in the spill, and produced again when they are gone.
type whole struct {
	pool   *Pool
	cache  *cache.Cache // for toMemory
	key    cache.Key
	size   int64
	secret bool
	// Exactly one of these is set, and says where the bytes are kept.
	toMemory func() ([]byte, error)
	toSpill  func(io.Writer) error
}

func (b *whole) Size() int64        { return b.size }
func (b *whole) Footprint() int64   { return baseFootprint }
func (b *whole) SelfChecking() bool { return false }

func (b *whole) ReadAt(p []byte, off int64) (int, error) {
	return readClipped(p, off, b.size, b.fill)
}

var errChangedSize = corrupt.Errorf("a block changed its size while it was in use")

func (b *whole) fill(p []byte, off int64) error {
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

func (b *whole) cached(produce func() ([]byte, error)) ([]byte, error) {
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

// openWhole decodes s to its end, so that its size is proven and its codec's
// checksum has been checked before any byte is served.
func (p *Pool) openWhole(s Stored) (Block, error) {
	b := &whole{pool: p, cache: p.cache, key: subkey(s.Key, kindWhole, 0), secret: s.Secret}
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
		return p.admit(s, func() error { return decodeStream(w, s, streamLimit(s.Size)) })
	}
	var err error
	b.size, err = p.spillSize(b.key, s.Secret, b.toSpill)
	if err != nil {
		return nil, err
	}
	return b, s.checkPlain(b.size)
}

func (p *Pool) decodeSmall(s Stored) (plain []byte, err error) {
	err = p.admit(s, func() error {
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

// admit runs decode once there is memory for a decoder of s.
func (p *Pool) admit(s Stored, decode func() error) error {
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

// Hold makes a block of bytes that are costly to produce, such as a decrypted
// module. They are kept in the cache when small, and in the spill under a
// throwaway key when large. produce is called again whenever they were evicted,
// and must give the same bytes, which the Pool then owns.
func (p *Pool) Hold(key cache.Key, produce func() ([]byte, error)) (Block, error) {
	return p.hold(p.cache, key, produce)
}

// HoldBriefly is Hold for about size bytes that will be read soon, and probably
// never again. Filling the cache with those would push out what is useful, and
// cost more in page faults than producing them does.
func (p *Pool) HoldBriefly(key cache.Key, size int64, produce func() ([]byte, error)) (Block, error) {
	if size > p.brief.Limit()/16 {
		return p.Hold(key, produce)
	}
	return p.hold(p.brief, key, produce)
}

// MaxAhead is how many bytes can be held ahead of a reader, and still be there
// when it comes.
func (p *Pool) MaxAhead() int64 { return p.brief.Limit() / 4 }

func (p *Pool) hold(in *cache.Cache, key cache.Key, produce func() ([]byte, error)) (Block, error) {
	b := &whole{pool: p, cache: in, key: subkey(key, kindHeld, 0), secret: true}
	var err error
	b.size, err = cache.Load(p.cache, subkey(key, kindHeldSize, 0), func() (int64, int64, error) {
		plain, err := produce()
		size := int64(len(plain))
		produced := func() ([]byte, error) { return plain, nil }
		switch {
		case err != nil:
		case size <= p.small:
			_, err = b.cached(produced)
		default:
			_, err = p.spillSize(b.key, b.secret, writing(produced))
		}
		return size, 0, err
	})
	if err != nil {
		return nil, err
	}
	if b.size <= p.small {
		b.toMemory = produce
	} else {
		b.toSpill = writing(produce)
	}
	return b, nil
}

func writing(produce func() ([]byte, error)) func(io.Writer) error {
	return func(w io.Writer) error {
		plain, err := produce()
		if err == nil {
			_, err = w.Write(plain)
		}
		return err
	}
}
