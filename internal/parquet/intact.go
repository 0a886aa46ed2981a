package parquet

import (
	"bytes"
	"context"
	"slices"

	"github.com/parquetfs/parquetfs/internal/codec/block"
	"github.com/parquetfs/parquetfs/internal/codec/format"
	"github.com/parquetfs/parquetfs/internal/codec/thrift"
)

// IsIntact reports whether the chunk's pages are undamaged. It need not decompress the
// payloads of our own files, which makes it several times quicker than [Chunk.Verify].
func (c *Chunk) IsIntact(ctx context.Context) bool {
	isIntact := true
	if c.hasOnlyPlainZstdPages() {
		pages, err := c.allPages()
		isIntact = err == nil && !slices.ContainsFunc(pages, func(p *page) bool { return ctx.Err() != nil || !c.isAsWritten(p) })
	} else {
		c.Verify(ctx, func(error) { isIntact = false })
	}
	return isIntact && ctx.Err() == nil
}

func (c *Chunk) hasOnlyPlainZstdPages() bool {
	if c.computed != nil || !c.file.HasDigests() || c.cipher != nil || c.codec() != block.Zstd || c.column.maxRep > 0 {
		return false
	}
	counts := c.meta.EncodingStats
	return len(counts) == 1 && counts[0].PageType == format.DataPage && counts[0].Encoding == format.Plain
}

// isAsWritten reports whether checksums vouch for every byte of a page. The CRC covers only
// the body. So the header's stored size and count of values must match the page index, which
// has a digest, and its plain size the body's seek table. The rest of a header is constant.
//
// The footer's total of plain sizes would prove nothing: a commit copies a page with a
// damaged header as it is, and adds up what the header says.
func (c *Chunk) isAsWritten(p *page) bool {
	h, err := c.headerOf(p) // compares it with the page index
	if err != nil || !p.indexed || c.streamCRC(h) != nil {
		return false
	}
	want := thrift.Marshal(&format.PageHeader{
		Type: format.DataPage, UncompressedSize: int32(h.PlainSize), CompressedSize: int32(h.BodySize), CRC: new(int32(h.CRC)),
		V1: &format.DataPageHeader{
			NumValues: int32(h.Entries), Encoding: format.Plain, DefinitionEncoding: format.RLE, RepetitionEncoding: format.RLE,
		},
	})
	stored, err := readAt(c.file.source, h.Offset, h.HeaderSize)
	if err != nil || !bytes.Equal(stored, want) {
		return false
	}
	body, err := c.openBody(p, true) // compares it with the seek table
	return err == nil && c.trustsFrames(body.plain.block)
}
