package parquet

import (
	"hash/crc32"
	"io"

	"github.com/parquetfs/parquetfs/internal/codec/block"
	"github.com/parquetfs/parquetfs/internal/codec/crypt"
	"github.com/parquetfs/parquetfs/internal/corrupt"
)

// plainBytes is a page's decompressed bytes: in memory, or behind a block.
type plainBytes struct {
	data  []byte
	block block.Block
}

func (b *plainBytes) size() int64 {
	if b.block != nil {
		return b.block.Size()
	}
	return int64(len(b.data))
}

func (b *plainBytes) footprint() int64 {
	if b.block != nil {
		return b.block.Footprint()
	}
	return int64(cap(b.data))
}

var errPageShort = corrupt.Errorf("it ends before its last value")

// slice copies only if the bytes are not in memory.
func (b *plainBytes) slice(offset, size int64) ([]byte, error) {
	if size > b.size()-offset {
		return nil, errPageShort
	}
	if b.block != nil {
		return readAt(b.block, offset, size)
	}
	return b.data[offset : offset+size : offset+size], nil
}

// ReadAt is only asked for ranges inside the page.
func (b *plainBytes) ReadAt(p []byte, offset int64) (int, error) {
	if b.block != nil {
		return b.block.ReadAt(p, offset)
	}
	return copy(p, b.data[offset:]), nil
}

// pageBody is a page with its encryption and its codec undone.
type pageBody struct {
	header *PageHeader
	levels []byte // of a V2 page; in a V1 page they start the plain bytes
	plain  plainBytes
}

// clearLevels returns how many bytes of an encrypted body are not encrypted.
// Arrow encrypts all of a V2 page, but parquet-java leaves its levels out.
func clearLevels(h *PageHeader, body []byte) int64 {
	if n := h.levelsSize(); n > 0 && n+crypt.LengthSize <= int64(len(body)) && crypt.Size(body[n:]) == int64(len(body))-n {
		return n
	}
	return 0
}

// decryptBody checks a stored body and decrypts it in place.
func (c *Chunk) decryptBody(h *PageHeader, body []byte, checkCRC bool) ([]byte, error) {
	// A tag is check enough, and its failure names more causes.
	if checkCRC && h.HasCRC && !c.hasTags() {
		if err := h.checkCRC(crc32.ChecksumIEEE(body)); err != nil {
			return nil, err
		}
	}
	if c.cipher == nil {
		return body, nil
	}
	module, _ := pageModules(h.ordinal)
	levels := clearLevels(h, body)
	plain, err := c.cipher.Decrypt(body[levels:], c.place(module, int64(h.ordinal)))
	if err != nil {
		return nil, err
	}
	if levels > 0 {
		plain = append(body[:levels], plain...)
	}
	if int64(len(plain)) < h.levelsSize() {
		return nil, errPageShort
	}
	return plain, nil
}

func (c *Chunk) readBody(h *PageHeader) ([]byte, error) {
	body, err := c.file.readData(h.bodyOffset(), h.BodySize)
	if err != nil {
		return nil, err
	}
	return c.decryptBody(h, body, !c.file.options.NoVerify)
}

func (c *Chunk) codecOf(h *PageHeader) block.Codec {
	if h.uncompressed {
		return block.Uncompressed
	}
	return c.codec()
}

// originOfPlain returns where a page's plain bytes lie in the file, or 0 if they
// are not stored as they are.
func (c *Chunk) originOfPlain(h *PageHeader) int64 {
	if c.cipher != nil || c.codecOf(h) != block.Uncompressed {
		return 0
	}
	return h.bodyOffset() + h.levelsSize()
}

// decompressBody holds a decrypted page in memory.
func (c *Chunk) decompressBody(h *PageHeader, body []byte) (*pageBody, error) {
	levels := h.levelsSize()
	plain, err := block.Decompress(c.codecOf(h), body[levels:], h.PlainSize-levels)
	return &pageBody{header: h, levels: body[:levels], plain: plainBytes{data: plain}}, err
}

// openBody puts a page behind a block, and reads as little of it as its checks
// allow. A caller who will not use the levels can rely on frame checksums
// instead of the page's CRC.
func (c *Chunk) openBody(p *page, valuesOnly bool) (*pageBody, error) {
	h, err := c.headerOf(p)
	if err != nil {
		return nil, err
	}
	body := &pageBody{header: h}
	var stored io.ReaderAt = io.NewSectionReader(c.file.source, h.bodyOffset(), h.BodySize)
	size := h.BodySize
	mayTrustFrames := valuesOnly && c.file.HasDigests() && c.codecOf(h) == block.Zstd
	if c.cipher != nil {
		held, err := c.holdPlaintext(p, h)
		if err != nil {
			return nil, h.wrap(err)
		}
		stored, size = held, held.Size()
	} else if !mayTrustFrames {
		if err := c.checkCRCOnce(p, h); err != nil {
			return nil, err
		}
	}
	levels := h.levelsSize()
	if levels > 0 && !valuesOnly {
		body.levels, err = readAt(stored, 0, levels)
		if err != nil {
			return nil, h.wrap(err)
		}
	}
	body.plain.block, err = c.file.blocks.Open(block.Stored{
		Key: c.cacheKey(kindBlock, p.offset), Data: io.NewSectionReader(stored, levels, size-levels), Size: size - levels,
		Codec: c.codecOf(h), Plain: h.PlainSize - levels, Secret: c.file.Encrypted(),
	})
	if err != nil {
		return nil, h.wrap(err)
	}
	if c.cipher == nil && mayTrustFrames && !c.trustsFrames(body.plain.block) {
		return body, c.checkCRCOnce(p, h)
	}
	return body, nil
}

func (c *Chunk) holdPlaintext(p *page, h *PageHeader) (block.Block, error) {
	key, decrypt := c.cacheKey(kindPlaintext, p.offset), func() ([]byte, error) { return c.readBody(h) }
	if h.isData() && h.Entries == 1 {
		// No other row needs it, and the kernel keeps the file that it holds.
		return c.file.blocks.HoldBriefly(key, h.BodySize, decrypt)
	}
	return c.file.blocks.Hold(key, decrypt)
}

func (c *Chunk) checkCRCOnce(p *page, h *PageHeader) error {
	if c.file.options.NoVerify || p.crcPassed.Load() {
		return nil
	}
	err := c.streamCRC(h)
	p.crcPassed.Store(err == nil)
	return err
}

// streamCRC checks a page of any size in little memory.
func (c *Chunk) streamCRC(h *PageHeader) error {
	if !h.HasCRC {
		return nil
	}
	var sum uint32
	buffer := make([]byte, min(h.BodySize, 256<<10))
	for offset := h.bodyOffset(); offset < h.end(); offset += int64(len(buffer)) {
		part := buffer[:min(int64(len(buffer)), h.end()-offset)]
		if err := readFull(c.file.source, part, offset); err != nil {
			return h.wrap(err)
		}
		sum = crc32.Update(sum, crc32.IEEETable, part)
	}
	return h.wrap(h.checkCRC(sum))
}
