package parquet

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"

	"github.com/parquetfs/parquetfs/internal/codec/block"
	"github.com/parquetfs/parquetfs/internal/codec/crypt"
	"github.com/parquetfs/parquetfs/internal/codec/format"
	"github.com/parquetfs/parquetfs/internal/codec/thrift"
)

// writtenPage is a page that waits for its row group to end.
type writtenPage struct {
	kind     format.PageType
	encoding format.Encoding
	ordinal  int
	firstRow int64
	nulls    int64
	bounds   bounds
	// A lost page stands for some rows of a damaged one.
	lostFrom *page
	lostRows int

	// A job fills these in. Both sizes include the header.
	pieces          []piece
	size, plainSize int64
}

// countPage gives a data page its place in the chunk.
func (c *ColumnWriter) countPage(p *writtenPage, rows, entries int64) error {
	p.ordinal, p.firstRow = len(c.pages), c.rows
	if c.cipher != nil && p.ordinal > crypt.MaxOrdinal {
		return c.writer.fail(fmt.Errorf("column %s: an encrypted chunk can have only %d pages; end the row group sooner",
			c.column.Path(), crypt.MaxOrdinal+1))
	}
	c.pages = append(c.pages, p)
	c.rows += rows
	c.entries += entries
	return nil
}

func (p *openPage) summary(header *format.PageHeader) *writtenPage {
	written := &writtenPage{kind: header.Type, nulls: int64(p.nulls), bounds: p.bounds}
	if header.V2 != nil {
		written.encoding = header.V2.Encoding
	} else {
		written.encoding = header.V1.Encoding
	}
	return written
}

// endPage hands the open page, if it has entries, to another core.
func (c *ColumnWriter) endPage() error {
	open := &c.open
	if open.entries == 0 {
		return nil
	}
	if err := c.writer.ctx.Err(); err != nil {
		return c.writer.fail(err)
	}
	if open.entries > maxPageEntries || open.size > maxModuleValue+4 {
		return c.writer.fail(fmt.Errorf("%w: a row of column %s does not fit in a page", ErrTooLarge, c.column.Path()))
	}
	unpacked := open.encode(c.column, c.writer.options.PageVersion, c.dictionary.indexWidth())
	written := open.summary(&unpacked.header)
	if err := c.countPage(written, int64(open.rows), int64(open.entries)); err != nil {
		return err
	}
	open.reset()
	c.compressLater(written, unpacked)
	return nil
}

// framingRoom is about the most that a codec adds to a page that does not compress.
const framingRoom = 1 << 10

func (c *ColumnWriter) compressLater(written *writtenPage, unpacked unpackedPage) {
	packer := c.packer()
	c.writer.jobs.Go(func() error {
		plainSize := int64(len(unpacked.levels) + len(unpacked.plain))
		body := append(takeBuffer(int(min(plainSize+framingRoom, 2*defaultPageSize))), unpacked.levels...)
		body = c.compressor.Append(body, unpacked.plain, unpacked.frameEnds...)
		defer giveBuffer(body)
		giveBuffer(unpacked.buffer)
		return packer.pack(written, c.completeHeader(unpacked.header, plainSize), body, 0)
	})
}

func (c *ColumnWriter) completeHeader(header format.PageHeader, plainSize int64) *format.PageHeader {
	header.UncompressedSize = int32(plainSize)
	if header.V2 != nil {
		header.V2.IsCompressed = new(c.codec != block.Uncompressed)
	}
	return &header
}

// endPageWith ends the open page with a long value that is streamed through the
// codec. If that fails, the open page is as it was.
func (c *ColumnWriter) endPageWith(e Entry, value block.Input) error {
	page, size := c.open, value.Size
	page.plain = slices.Clone(page.plain)
	page.addLevels(c.column, e)
	page.reserve()
	page.plain = binary.LittleEndian.AppendUint32(page.plain, uint32(size))
	unpacked := page.encode(c.column, c.writer.options.PageVersion, 0)
	written := page.summary(&unpacked.header)
	written.ordinal = len(c.pages)
	streamSize := int64(len(unpacked.plain)) + size
	header := c.completeHeader(unpacked.header, int64(len(unpacked.levels))+streamSize)

	// GCM encrypts only a whole module, so an encrypted page is held in memory.
	var whole bytes.Buffer
	spooled, sum := spoolWriter{spool: c.writer.spool}, crc32.NewIEEE()
	out := io.MultiWriter(&spooled, sum)
	if c.cipher != nil {
		out = &whole
	} else {
		copyFramesByRange(value.Reuse, func(frames []byte, at piece) error {
			spooled.pieces = appendPiece(spooled.pieces, at)
			_, err := sum.Write(frames)
			return err
		})
	}
	_, err := out.Write(unpacked.levels)
	if err == nil {
		value.Head = unpacked.plain
		_, err = c.compressor.Stream(out, value)
	}
	switch {
	case spooled.err != nil:
		return c.writer.fail(spooled.err)
	case err != nil:
		return err
	case c.cipher != nil:
		err = c.packer().pack(written, header, whole.Bytes(), 0)
	default:
		header.CRC = new(int32(sum.Sum32()))
		err = c.packer().finish(written, header, spooled.pieces)
	}
	if err != nil {
		return c.writer.fail(err)
	}
	if c.options.Payload {
		c.writer.countStream(value)
	}
	c.open.reset()
	return c.countPage(written, int64(page.rows), int64(page.entries))
}

// packer encrypts compressed pages and spools them with their headers. It is a
// copy of all that this takes, so that a job can use it.
type packer struct {
	cipher *crypt.Cipher
	place  crypt.Place
	spool  *spool
	// damaged is set for a page that must go on failing its CRC check.
	damaged bool
}

func (c *ColumnWriter) packer() packer {
	return packer{cipher: c.cipher, place: c.place(crypt.DataPage, 0), spool: c.writer.spool}
}

func (p packer) encrypt(plain []byte, t crypt.Type, ordinal int) []byte {
	p.place.Type, p.place.Position = t, int64(ordinal)
	return p.cipher.Encrypt(plain, p.place)
}

var errPageTooLarge = fmt.Errorf("%w: a compressed page is over 2 GiB", ErrTooLarge)

// pack leaves the first clear bytes of the body unencrypted.
func (p packer) pack(written *writtenPage, header *format.PageHeader, body []byte, clear int64) error {
	if len(body) > crypt.MaxPlain {
		return errPageTooLarge
	}
	if p.cipher != nil {
		module, _ := pageModules(written.ordinal)
		if encrypted := p.encrypt(body[clear:], module, written.ordinal); clear == 0 {
			body = encrypted
		} else {
			body = slices.Concat(body[:clear], encrypted)
		}
	}
	pieces, err := p.spool.put(nil, body)
	if err != nil {
		return err
	}
	sum := crc32.ChecksumIEEE(body)
	if p.damaged {
		sum = ^sum
	}
	header.CRC = new(int32(sum))
	return p.finish(written, header, pieces)
}

// finish puts the header, which lacks only its stored size, before the body.
func (p packer) finish(written *writtenPage, header *format.PageHeader, body []piece) error {
	var size int64
	for _, part := range body {
		size += part.size
	}
	header.CompressedSize = int32(size)
	encoded := thrift.Marshal(header)
	if p.cipher != nil {
		_, module := pageModules(written.ordinal)
		encoded = p.encrypt(encoded, module, written.ordinal)
	}
	written.pieces = append([]piece{inMemory(encoded)}, body...)
	written.size, written.plainSize = int64(len(encoded))+size, int64(len(encoded))+int64(header.UncompressedSize)
	if written.size > math.MaxInt32 {
		return errPageTooLarge
	}
	return nil
}
