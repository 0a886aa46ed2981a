package parquet

import (
	"context"

	"github.com/parquetfs/parquetfs/internal/codec/format"
)

// IsIntact reports whether the chunk's pages are undamaged. In one of our own files it
// need not decompress them, which makes it several times quicker than [Chunk.Verify].
func (c *Chunk) IsIntact(ctx context.Context) bool {
	if c.isAsWritten(ctx) {
		return true
	}
	isIntact := true
	c.Verify(ctx, func(error) { isIntact = false })
	return isIntact && ctx.Err() == nil
}

// isAsWritten reports whether checksums vouch for every byte of the pages. A CRC covers
// only the body, so each field of a header is compared with the footer and the page index,
// which have digests. Only decoding can check a dictionary's header, or a V2 page's.
func (c *Chunk) isAsWritten(ctx context.Context) bool {
	if c.computed != nil || !c.file.HasDigests() {
		return false
	}
	pages, err := c.allPages()
	if err != nil {
		return false
	}
	var plainSize int64
	for _, p := range pages {
		h, err := c.headerOf(p) // checks the size, the count and the encoding of an indexed page
		if err != nil || !p.indexed || c.column.maxRep > 0 || ctx.Err() != nil {
			return false
		}
		isPlain := h.Type == DataPageV1 && format.Encoding(h.Encoding) == format.Plain
		hasRLELevels := h.defEncoding == format.RLE && h.repEncoding == format.RLE
		if !isPlain || !hasRLELevels || !h.HasCRC || c.streamCRC(h) != nil {
			return false
		}
		plainSize += h.HeaderSize + h.PlainSize
	}
	return plainSize == c.meta.TotalUncompressedSize
}
