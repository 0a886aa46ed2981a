package parquet

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/parquetfs/parquetfs/internal/codec/crypt"
	"github.com/parquetfs/parquetfs/internal/codec/format"
	"github.com/parquetfs/parquetfs/internal/codec/thrift"
	"github.com/parquetfs/parquetfs/internal/corrupt"
)

// PageType says what a page holds.
type PageType int32

// The page types, by their numbers in the standard.
const (
	DataPageV1 PageType = iota
	IndexPage
	DictionaryPage
	DataPageV2
)

// String returns the standard's name, such as "DATA_PAGE".
func (t PageType) String() string {
	return format.NameOf(t, "DATA_PAGE", "INDEX_PAGE", "DICTIONARY_PAGE", "DATA_PAGE_V2")
}

// Encoding is how a page's values are laid out, by its number in the standard.
type Encoding int32

// String returns the standard's name, such as "PLAIN".
func (e Encoding) String() string {
	return format.NameOf(e, "PLAIN", "unknown", "PLAIN_DICTIONARY", "RLE", "BIT_PACKED", "DELTA_BINARY_PACKED",
		"DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY", "RLE_DICTIONARY", "BYTE_STREAM_SPLIT", "ALP")
}

func (e Encoding) describe() string { return fmt.Sprintf("%d (%v)", int32(e), e) }

// PageHeader is a page's header, parsed, and its place in the file.
type PageHeader struct {
	Type     PageType // what the page holds
	Encoding Encoding // of its values
	Entries  int      // the values, and in a data page the nulls too
	// The header starts at Offset, and the body follows it.
	Offset, HeaderSize, BodySize int64
	PlainSize                    int64  // of the body, after decryption and decompression
	HasCRC                       bool   // whether the writer recorded one
	CRC                          uint32 // of the body as it is stored

	ordinal                  int // among the chunk's data pages
	defEncoding, repEncoding format.Encoding
	nulls                    int64 // as the writer counted them, or 0
	// Only a V2 page has these. Its levels precede the compressed values.
	rows             int
	repSize, defSize int64
	uncompressed     bool
}

// dictionaryOrdinal is the ordinal of a page that is not a data page.
const dictionaryOrdinal = -1

func (h *PageHeader) isData() bool      { return h.Type == DataPageV1 || h.Type == DataPageV2 }
func (h *PageHeader) bodyOffset() int64 { return h.Offset + h.HeaderSize }
func (h *PageHeader) end() int64        { return h.bodyOffset() + h.BodySize }
func (h *PageHeader) levelsSize() int64 { return h.repSize + h.defSize }

// holdsPlainValues allows for old writers, which call a PLAIN dictionary PLAIN_DICTIONARY.
func (h *PageHeader) holdsPlainValues() bool {
	how := format.Encoding(h.Encoding)
	return how == format.Plain || how == format.PlainDictionary && h.Type == DictionaryPage
}

func (h *PageHeader) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the page at byte %d: %w", h.Offset, err)
}

func (h *PageHeader) checkCRC(sum uint32) error {
	if h.HasCRC && sum != h.CRC {
		return corrupt.Errorf("it fails its CRC check, so it is damaged; %w", corrupt.ErrRestore)
	}
	return nil
}

// Page is a page as it is stored: compressed, and encrypted if its chunk is.
type Page struct {
	Header    PageHeader // RawHeader, parsed
	RawHeader []byte     // the bytes before the body
	Body      []byte     // the levels and values
}

// CheckCRC fails if the page has a CRC that its body does not match.
func (p *Page) CheckCRC() error {
	return p.Header.wrap(p.Header.checkCRC(crc32.ChecksumIEEE(p.Body)))
}

// PageStream reads the pages of one chunk in order. Get one from [File.Pages].
type PageStream struct {
	chunk   *Chunk
	offset  int64
	ordinal int
	entries int64
}

// Pages starts a stream at the chunk's first page.
func (c *Chunk) Pages() *PageStream { return &PageStream{chunk: c, offset: c.start} }

// Next returns the next page, or io.EOF after the last one and ever after. The
// caller may keep the page. After any other error, Next tries the same page
// again.
func (s *PageStream) Next() (*Page, error) {
	header, raw, err := s.peek()
	if err != nil {
		return nil, s.wrap(err)
	}
	body, err := s.chunk.file.readData(header.bodyOffset(), header.BodySize)
	if err != nil {
		return nil, s.wrap(header.wrap(err))
	}
	s.pass(header)
	return &Page{Header: *header, RawHeader: raw, Body: body}, nil
}

// NextHeader is Next without reading the body.
func (s *PageStream) NextHeader() (PageHeader, error) {
	header, _, err := s.peek()
	if err != nil {
		return PageHeader{}, s.wrap(err)
	}
	s.pass(header)
	return *header, nil
}

func (s *PageStream) wrap(err error) error {
	if errors.Is(err, errNoMorePages) {
		return io.EOF
	}
	return s.chunk.wrap(err)
}

var errNoMorePages = corrupt.Errorf("its pages end before its last row")

func (s *PageStream) peek() (*PageHeader, []byte, error) {
	c := s.chunk
	if c.computed != nil {
		return nil, nil, errNoPages
	}
	// The stated size alone does not end a chunk: an old writer left the
	// dictionary's header out of it.
	if s.entries == c.meta.NumValues && (s.offset-c.start >= c.meta.TotalCompressedSize || c.start == 0) {
		return nil, nil, errNoMorePages
	}
	// Nothing else bounds the values of a repeated column, so where another
	// writer's count of them disagrees with the size, the size decides.
	bySize, end := c.column.maxRep > 0 && !c.file.HasDigests(), c.start+c.meta.TotalCompressedSize
	if bySize && s.offset == end && s.entries >= c.rows() {
		return nil, nil, errNoMorePages
	}
	ordinal := s.ordinal
	if s.offset == c.start && (c.start != c.meta.DataPageOffset || c.meta.NumValues == 0) {
		ordinal = dictionaryOrdinal
	}
	header, raw, err := c.readHeader(s.offset, ordinal)
	if err == nil && header.isData() && int64(header.Entries) > c.meta.NumValues-s.entries && (!bySize || header.end() > end) {
		err = header.wrap(corrupt.Errorf("it has more values than its chunk"))
	}
	return header, raw, err
}

func (s *PageStream) pass(header *PageHeader) {
	s.offset = header.end()
	if header.isData() {
		s.ordinal++
		s.entries += int64(header.Entries)
	}
}

// pageModules returns the encryption module types of a page and of its header.
func pageModules(ordinal int) (body, header crypt.Type) {
	if ordinal == dictionaryOrdinal {
		return crypt.DictionaryPage, crypt.DictionaryPageHeader
	}
	return crypt.DataPage, crypt.DataPageHeader
}

// readHeader also returns the header's stored bytes.
func (c *Chunk) readHeader(offset int64, ordinal int) (*PageHeader, []byte, error) {
	h := &PageHeader{Offset: offset, ordinal: ordinal}
	stored, raw, err := c.readStoredHeader(offset, ordinal)
	if err == nil {
		h.HeaderSize = int64(len(raw))
		err = h.fillFrom(stored)
	}
	// A count that the footer allows is no sign of damage: a writer keeps a long list in one page.
	if h.Entries > maxPageEntries && c.column.maxRep > 0 && int64(h.Entries) <= c.meta.NumValues {
		return nil, nil, h.wrap(pastLimit("its %d list elements are over the limit of %d for a page", h.Entries, maxPageEntries))
	}
	if err == nil {
		err = c.file.checkRange(h.bodyOffset(), h.BodySize)
	}
	if err != nil {
		return nil, nil, h.wrap(fmt.Errorf("its header: %w", err))
	}
	return h, raw, nil
}

var errHeaderSize = corrupt.Errorf("it is over the page header size limit of %d MiB", maxPageHeaderSize>>20)

func (c *Chunk) readStoredHeader(offset int64, ordinal int) (*format.PageHeader, []byte, error) {
	if c.cipher != nil {
		return c.readEncryptedHeader(offset, ordinal)
	}
	// Nothing gives a header's length. Most are short, and statistics make some huge.
	for window := int64(128); ; window *= 16 {
		size := max(1, min(window, maxPageHeaderSize, c.file.dataEnd-offset))
		raw, err := c.file.readData(offset, size)
		if err != nil {
			return nil, nil, err
		}
		var header format.PageHeader
		end, err := thrift.Unmarshal(raw, &header)
		switch {
		case err == nil:
			return &header, raw[:end], nil
		case errors.Is(err, thrift.ErrShort) && size == maxPageHeaderSize:
			return nil, nil, errHeaderSize
		case !errors.Is(err, thrift.ErrShort) || size < window:
			return nil, nil, err
		}
	}
}

func (c *Chunk) readEncryptedHeader(offset int64, ordinal int) (*format.PageHeader, []byte, error) {
	raw, err := c.file.readData(offset, crypt.LengthSize)
	if err != nil {
		return nil, nil, err
	}
	if crypt.Size(raw) > maxPageHeaderSize {
		return nil, nil, errHeaderSize
	}
	raw, err = c.file.readData(offset, crypt.Size(raw))
	if err != nil {
		return nil, nil, err
	}
	_, module := pageModules(ordinal)
	plain, err := c.cipher.Decrypt(append([]byte(nil), raw...), c.place(module, int64(ordinal)))
	if err != nil {
		return nil, nil, err
	}
	var header format.PageHeader
	_, err = thrift.Unmarshal(plain, &header)
	return &header, raw, err
}

// parseHeader returns nil unless raw, which lies at offset, starts with a header.
func parseHeader(raw []byte, offset int64) *PageHeader {
	var stored format.PageHeader
	size, err := thrift.Unmarshal(raw, &stored)
	h := &PageHeader{Offset: offset, HeaderSize: int64(size)}
	if err != nil || h.fillFrom(&stored) != nil {
		return nil
	}
	return h
}

func (h *PageHeader) fillFrom(stored *format.PageHeader) error {
	h.Type, h.BodySize, h.PlainSize = PageType(stored.Type), int64(stored.CompressedSize), int64(stored.UncompressedSize)
	h.HasCRC, h.CRC = stored.CRC != nil, uint32(deref(stored.CRC))
	switch v1, v2, dictionary := stored.V1, stored.V2, stored.Dictionary; {
	case h.Type == DataPageV1 && v1 != nil:
		h.Entries, h.Encoding = int(v1.NumValues), Encoding(v1.Encoding)
		h.defEncoding, h.repEncoding = v1.DefinitionEncoding, v1.RepetitionEncoding
		if v1.Statistics != nil {
			h.nulls = deref(v1.Statistics.NullCount)
		}
	case h.Type == DataPageV2 && v2 != nil:
		h.Entries, h.Encoding, h.rows = int(v2.NumValues), Encoding(v2.Encoding), int(v2.NumRows)
		h.repSize, h.defSize = int64(v2.RepetitionLength), int64(v2.DefinitionLength)
		h.nulls = int64(v2.NumNulls)
		h.uncompressed = v2.IsCompressed != nil && !*v2.IsCompressed
	case h.Type == DictionaryPage && dictionary != nil:
		h.Entries, h.Encoding = int(dictionary.NumValues), Encoding(dictionary.Encoding)
	case h.Type != IndexPage:
		return corrupt.Errorf("it does not describe a page of type %d", h.Type)
	}
	if h.Entries > maxPageEntries {
		return corrupt.Errorf("it claims %d values, over the limit of %d for a page", h.Entries, maxPageEntries)
	}
	if min(h.BodySize, h.PlainSize, h.repSize, h.defSize) < 0 || min(h.Entries, h.rows) < 0 ||
		h.levelsSize() > min(h.BodySize, h.PlainSize) {
		return corrupt.Errorf("its sizes are impossible")
	}
	return nil
}
