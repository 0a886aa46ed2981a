package block

import (
	"io"

	"github.com/parquetfs/parquetfs/internal/cache"
)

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
	b := &unseekable{pool: p, cache: in, key: subkey(key, kindHeld, 0), secret: true}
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
			_, err = p.spillSize(b.key, b.secret, asWriter(produced))
		}
		return size, 0, err
	})
	if err != nil {
		return nil, err
	}
	if b.size <= p.small {
		b.toMemory = produce
	} else {
		b.toSpill = asWriter(produce)
	}
	return b, nil
}

func asWriter(produce func() ([]byte, error)) func(io.Writer) error {
	return func(w io.Writer) error {
		plain, err := produce()
		if err == nil {
			_, err = w.Write(plain)
		}
		return err
	}
}
