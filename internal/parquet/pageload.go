package parquet

import (
	"github.com/parquetfs/parquetfs/internal/cache"
	"github.com/parquetfs/parquetfs/internal/corrupt"
)

// A page is loaded in one of two ways, through the cache. A page of short
// values is decoded whole. A page of payloads stays behind a block: its levels
// are decoded when asked for, and its values located only after that.

// maxWholePage is the largest page that is decoded whole for random access.
const maxWholePage = 4 << 20

// decodedPage is a page whose values have been located.
type decodedPage struct {
	*levels
	values *values
}

func (c *Chunk) decodeWhole(h *PageHeader, decrypted []byte) (decodedPage, error) {
	body, err := c.decompressBody(h, decrypted)
	if err != nil {
		return decodedPage{}, h.wrap(err)
	}
	l, err := decodeLevels(c.column, body)
	if err != nil {
		return decodedPage{}, h.wrap(err)
	}
	v, err := decodeValues(c.column, l, c.file.HasDigests())
	return decodedPage{l, v}, h.wrap(err)
}

// load returns a page with its values. If lazily is set, or the page is large,
// they stay behind a block.
func (c *Chunk) load(p *page, lazily bool) (decodedPage, error) {
	return unlessCorrupt(&p.badValues, func() (decodedPage, error) { return c.loadValues(p, lazily) })
}

func (c *Chunk) loadValues(p *page, lazily bool) (decodedPage, error) {
	h, err := c.headerOf(p)
	if err != nil {
		return decodedPage{}, err
	}
	if lazily || h.PlainSize > maxWholePage || h.BodySize > maxWholePage {
		return cache.Load(c.file.blocks.Cache(), c.cacheKey(kindValues, p.offset), func() (decodedPage, int64, error) {
			l, err := c.lazyLevels(p)
			if err != nil {
				return decodedPage{}, 0, err
			}
			v, err := decodeValues(c.column, l, c.file.HasDigests())
			if err != nil {
				return decodedPage{}, 0, h.wrap(err)
			}
			return decodedPage{l, v}, l.footprint() + v.footprint(), nil
		})
	}
	return cache.Load(c.file.blocks.Cache(), c.cacheKey(kindDecoded, p.offset), func() (decodedPage, int64, error) {
		body, err := c.readBody(h)
		if err != nil {
			return decodedPage{}, 0, h.wrap(err)
		}
		decoded, err := c.decodeWhole(h, body)
		if err == nil {
			err = p.checkRows(decoded.levels)
		}
		if err != nil {
			return decodedPage{}, 0, err
		}
		return decoded, decoded.footprint() + decoded.values.footprint(), nil
	})
}

func (c *Chunk) lazyLevels(p *page) (*levels, error) {
	return unlessCorrupt(&p.badLevels, func() (*levels, error) { return c.loadLevels(p) })
}

func (c *Chunk) loadLevels(p *page) (*levels, error) {
	return cache.Load(c.file.blocks.Cache(), c.cacheKey(kindLevels, p.offset), func() (*levels, int64, error) {
		body, err := c.openBody(p, false)
		if err != nil {
			return nil, 0, err
		}
		l, err := decodeLevels(c.column, body)
		if err != nil {
			return nil, 0, body.header.wrap(err)
		}
		return l, l.footprint(), p.checkRows(l)
	})
}

// checkRows compares a repeated column's page with the offset index. For any
// other column, the header has been compared.
func (p *page) checkRows(l *levels) error {
	if !p.indexed || l.rep == nil && int64(l.count) == p.endRow-p.firstRow {
		return nil
	}
	if l.rep == nil || l.rep[0] != 0 || int64(len(l.rowStarts)) != p.endRow-p.firstRow {
		return l.body.header.wrap(corrupt.Errorf("its rows disagree with the page index, so one is damaged; %w", corrupt.ErrRestore))
	}
	return nil
}

// resolve follows a dictionary index, and returns any other value as it is.
func (v *values) resolve(i int, dictionary *values) (*values, int, error) {
	if v.indexes == nil {
		return v, i, nil
	}
	if dictionary == nil || int(v.indexes[i]) >= dictionary.count {
		return nil, 0, corrupt.Errorf("the dictionary has no value %d", v.indexes[i])
	}
	return dictionary, int(v.indexes[i]), nil
}
