package parquet

import engine "github.com/parquetfs/parquetfs/internal/parquet"

// PageStream reads the pages of one chunk in order.
type PageStream engine.PageStream

// Pages starts a stream over one column of a row group. It fails if the column's
// key is missing.
func (f *File) Pages(rowGroup int, column *Node) (*PageStream, error) {
	stream, err := (*engine.File)(f).Pages(rowGroup, column.column())
	return (*PageStream)(stream), err
}

// Next returns the next page, which the caller may keep. After the last page it
// always returns io.EOF. After any other error, it tries the same page again.
func (s *PageStream) Next() (*Page, error) {
	page, err := (*engine.PageStream)(s).Next()
	if err != nil {
		return nil, err
	}
	return &Page{Header: copyHeader(page.Header), RawHeader: page.RawHeader, Body: page.Body}, nil
}

// NextHeader is Next without reading the page's body.
func (s *PageStream) NextHeader() (PageHeader, error) {
	header, err := (*engine.PageStream)(s).NextHeader()
	return copyHeader(header), err
}

// Page is a page as it is stored: compressed, and encrypted if its chunk is.
type Page struct {
	Header    PageHeader // RawHeader, parsed
	RawHeader []byte     // the bytes before the body
	Body      []byte     // the levels and values
}

// CheckCRC fails if the page has a CRC that its body does not match.
func (p *Page) CheckCRC() error {
	header := engine.PageHeader{Offset: p.Header.Offset, HasCRC: p.Header.HasCRC, CRC: p.Header.CRC}
	return (&engine.Page{Header: header, Body: p.Body}).CheckCRC()
}

// PageHeader is a page's header, and its place in the file.
type PageHeader struct {
	Type     PageType // what the page holds
	Encoding Encoding // of its values
	Entries  int      // the values, and in a data page the nulls too
	// The header starts at Offset, and the body follows it.
	Offset, HeaderSize, BodySize int64
	PlainSize                    int64  // of the body, after decryption and decompression
	HasCRC                       bool   // whether the writer recorded one
	CRC                          uint32 // of the body as it is stored
}

func copyHeader(h engine.PageHeader) PageHeader {
	return PageHeader{
		Type: PageType(h.Type), Encoding: Encoding(h.Encoding), Entries: h.Entries,
		Offset: h.Offset, HeaderSize: h.HeaderSize, BodySize: h.BodySize, PlainSize: h.PlainSize,
		HasCRC: h.HasCRC, CRC: h.CRC,
	}
}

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
func (t PageType) String() string { return engine.PageType(t).String() }

// Encoding is how a page's values are laid out, by its number in the standard.
type Encoding int32

// String returns the standard's name, such as "PLAIN".
func (e Encoding) String() string { return engine.Encoding(e).String() }
