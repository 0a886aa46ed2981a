package parquet

import (
	"github.com/parquetfs/parquetfs/internal/cache"
	"github.com/parquetfs/parquetfs/internal/codec/block"
	"github.com/parquetfs/parquetfs/internal/codec/format"
	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/task"
)

// DecompressedPage returns the decompressed page of PLAIN values that holds a row, and
// that page's rows. Its last value ends where the Blob does, so a caller who
// knows the lengths can go straight to any value.
func (c *Cursor) DecompressedPage(row int64) (plain Blob, firstRow, rows int64, err error) {
	if err := c.seek(row); err != nil {
		return Blob{}, 0, 0, err
	}
	chunk := c.chunk
	if chunk.cipher != nil {
		chunk.decryptAhead(c.page)
	}
	opened, err := chunk.decompressedPage(c.page)
	if err != nil {
		return Blob{}, 0, 0, chunk.wrap(err)
	}
	plain = Blob{from: opened, size: opened.Size(), name: chunk.name, checked: chunk.hasTags() || chunk.trustsFrames(opened)}
	if h := c.page.header.Load(); h != nil {
		plain.origin = chunk.originOfPlain(h)
	}
	return plain, c.first, c.end - c.first, nil
}

// decompressedPage catches a panic inside the load, so that all who share it are told why.
func (c *Chunk) decompressedPage(p *page) (block.Block, error) {
	return cache.Load(c.file.blocks.Cache(), c.cacheKey(kindDecompressedPage, p.offset), func() (plain block.Block, size int64, err error) {
		err = task.Catch(func() error {
			body, err := c.openBody(p, true)
			if err != nil {
				return err
			}
			if format.Encoding(body.header.Encoding) != format.Plain {
				return body.header.wrap(corrupt.Errorf("its encoding is %v, not PLAIN", body.header.Encoding))
			}
			plain, size = body.plain.block, body.plain.footprint()
			return nil
		})
		return plain, size, err
	})
}
