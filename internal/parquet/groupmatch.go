package parquet

import (
	"bytes"
	"cmp"
	"errors"
	"regexp"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/parquetfs/parquetfs/internal/cache"
	"github.com/parquetfs/parquetfs/internal/codec/block"
	"github.com/parquetfs/parquetfs/internal/codec/encoding"
	"github.com/parquetfs/parquetfs/internal/codec/format"
	"github.com/parquetfs/parquetfs/internal/corrupt"
)

// foundGroup is a row group that was found without a footer.
type foundGroup struct {
	rows          int64
	pages         int
	chunks        [][]foundPage
	codec         block.Codec
	names         bounds
	referencesEnd int64 // of its last self-reference, or 0
}

// matcher recognises row groups of one layout. A page says nothing of its column
// or its codec, and its header has no checksum. So a match needs every column to
// have the same rows, and each page to decode to exactly its size.
type matcher struct {
	Layout
	file   *File
	codecs []block.Codec // the last that worked comes first
	seen   map[int64]*namePage
	steps  int64 // left, so that no file takes the square of its pages
	err    error // a failure to read
}

// namePage is a page that holds file names.
type namePage struct {
	bounds
	codec block.Codec
}

func newMatcher(f *File, layout Layout) *matcher {
	return &matcher{
		Layout: layout, file: f, seen: map[int64]*namePage{}, steps: 1<<22 + f.dataEnd/4,
		codecs: []block.Codec{block.Zstd, block.Uncompressed, block.Snappy, block.Gzip, block.LZ4Raw, block.Brotli},
	}
}

func (m *matcher) sorted() bool { return m.Names.index == 0 }

func (m *matcher) passes(err error) bool {
	if !errors.Is(err, ErrCorrupt) {
		m.err = cmp.Or(m.err, err)
	}
	return err == nil
}

func (m *matcher) step(cost int64) bool {
	m.steps -= cost
	if m.steps < 0 && m.err == nil {
		m.err = corrupt.Errorf("its pages are over the limit of what can be searched without a footer")
	}
	return m.err == nil
}

// probe takes a page for one of a column.
func (m *matcher) probe(found foundPage, column *Node, codec block.Codec) (*Chunk, *page) {
	p := &page{offset: found.Offset, size: found.end() - found.Offset}
	p.header.Store(found.PageHeader)
	p.crcPassed.Store(true)
	return &Chunk{file: m.file, column: column, owner: cache.NewOwner(), meta: &format.ColumnMetaData{Codec: int32(codec)}}, p
}

func (m *matcher) decode(found foundPage, column *Node, codec block.Codec) (decodedPage, bool) {
	if found.damaged || !m.step(16) {
		return decodedPage{}, false
	}
	c, p := m.probe(found, column, codec)
	decoded, err := c.load(p, false)
	if !m.passes(err) {
		return decodedPage{}, false
	}
	// Any bytes might pass for indexes, but not at just the size that we give them.
	if v := decoded.values; v.indexes != nil {
		width, err := v.head(1)
		return decoded, m.passes(err) && 1+int64(len(encoding.AppendHybrid(nil, v.indexes, int(width[0])))) == v.plain.size()-v.start
	}
	return decoded, true
}

// names returns nil unless a page holds nothing but file names.
func (m *matcher) names(p foundPage) *namePage {
	const longestName = 1 << 16
	if known, ok := m.seen[p.Offset]; ok || !p.isData() || format.Encoding(p.Encoding) != format.Plain ||
		p.Entries == 0 || p.PlainSize > int64(p.Entries)*longestName {
		return known
	}
	m.seen[p.Offset] = nil
	for i, codec := range m.codecs {
		if decoded, ok := m.decode(p, m.Names, codec); ok {
			m.codecs[0], m.codecs[i] = codec, m.codecs[0]
			if b, ok := m.boundsOfNames(decoded); ok {
				m.seen[p.Offset] = &namePage{b, codec}
			}
			break
		}
	}
	return m.seen[p.Offset]
}

var extension = regexp.MustCompile(`\.\d?[A-Za-z][0-9A-Za-z]{0,9}$`)

// boundsOfNames is stricter where names are stored just like the files before
// them, so that a file with one line of text is not taken for a name.
func (m *matcher) boundsOfNames(p decodedPage) (b bounds, ok bool) {
	var typical int
	for i := range p.present {
		name, err := p.values.bytes(i)
		if !m.passes(err) || len(name) == 0 || !utf8.Valid(name) || bytes.IndexByte(name, 0) >= 0 || m.sorted() && bytes.Compare(name, b.max) < 0 {
			return b, false
		}
		b.widen(name, name)
		if m.sorted() || !bytes.ContainsFunc(name, unicode.IsControl) && extension.Match(name[max(0, len(name)-16):]) {
			typical++
		}
	}
	return b, p.present == p.count && 2*typical >= p.count
}

// match returns the row group that starts with page i of a run, or nil. atBoundary
// says that one is known to start there.
func (m *matcher) match(run []foundPage, i int, atBoundary bool) *foundGroup {
	if !m.sorted() {
		return m.matchPair(run, i, atBoundary || i > 0 && m.names(run[i-1]) != nil)
	}
	// The next column's first page may pass for names too, so each end is tried.
	var names bounds
	var rows int64
	for end := i; end < len(run) && m.step(1); end++ {
		p := m.names(run[end])
		if p == nil || bytes.Compare(p.min, names.max) < 0 {
			break
		}
		names.widen(p.min, p.max)
		rows += int64(run[end].Entries)
		g := &foundGroup{rows: rows, pages: end + 1 - i, chunks: [][]foundPage{run[i : end+1]}, codec: p.codec, names: names}
		if m.takeChunks(g, run[end+1:]) && m.checkChunks(g) {
			return g
		}
	}
	return nil
}

// takeChunks shares out pages among the columns after the first.
func (m *matcher) takeChunks(g *foundGroup, pages []foundPage) bool {
	for _, column := range m.Schema.columns[1:] {
		n, rows, mayIndex := 0, int64(0), false
		if len(pages) > 0 && !pages[0].isData() {
			n, mayIndex = 1, true
		}
		for ; rows < g.rows && n < len(pages) && pages[n].isData() && m.step(1); n++ {
			indexes := format.Encoding(pages[n].Encoding).UsesDictionary()
			if indexes && !mayIndex {
				return false
			}
			mayIndex = indexes
			if column.maxRep == 0 {
				rows += int64(pages[n].Entries)
			} else if decoded, ok := m.decode(pages[n], column, g.codec); ok {
				rows += decoded.rows()
			} else {
				return false
			}
		}
		if rows != g.rows {
			return false
		}
		g.chunks, g.pages, pages = append(g.chunks, pages[:n]), g.pages+n, pages[n:]
	}
	return true
}

// checkChunks lets a damaged page pass, since it fails whoever reads it.
func (m *matcher) checkChunks(g *foundGroup) bool {
	offsets, sizes := m.Payload.parent.Child("offset"), m.Payload.parent.Child("size")
	numbers := map[*Node][]int64{}
	for i, column := range m.Schema.columns {
		for _, p := range g.chunks[i] {
			if p.damaged || column == m.Names || column == m.Payload {
				continue
			}
			decoded, ok := m.decode(p, column, g.codec)
			if !ok {
				return false
			}
			for n := 0; (column == offsets || column == sizes) && decoded.values.indexes == nil && n < decoded.present; n++ {
				value, err := decoded.values.bytes(n)
				if !m.passes(err) {
					return false
				}
				numbers[column] = append(numbers[column], Entry{Value: value}.Int())
			}
		}
	}
	if len(numbers[offsets]) == len(numbers[sizes]) {
		for i, offset := range numbers[offsets] {
			g.referencesEnd = max(g.referencesEnd, offset+numbers[sizes][i])
		}
	}
	return true
}

// matchPair finds files and then as many names. Part of the names would fit part
// of the files just as well, so one end of the row group must be certain. Of two
// matches it takes the longer, in which the other's names are a file.
func (m *matcher) matchPair(run []foundPage, i int, atBoundary bool) (g *foundGroup) {
	const lookAhead = 1 << 12
	var rows int64
	for first := i + 1; first < len(run) && (g == nil || first < i+g.pages+lookAhead) && m.step(1); first++ {
		last := run[first-1]
		if last.damaged || !last.isData() || format.Encoding(last.Encoding) != format.Plain {
			break
		}
		rows += int64(last.Entries)
		if m.names(last) != nil {
			continue
		}
		found := foundGroup{chunks: [][]foundPage{run[i:first]}}
		end := first
		for ; end < len(run) && m.names(run[end]) != nil && m.step(1); end++ {
			p := m.names(run[end])
			found.names.widen(p.min, p.max)
			found.rows, found.codec = found.rows+int64(run[end].Entries), p.codec
		}
		if found.rows == rows && rows > 0 && (atBoundary || m.endsChunk(run, end)) {
			found.chunks, found.pages = append(found.chunks, run[first:end]), end-i
			g = &found
		}
	}
	if g == nil || slices.ContainsFunc(g.chunks[0], func(found foundPage) bool {
		c, p := m.probe(found, m.Payload, g.codec)
		l, err := c.lazyLevels(p)
		return !m.step(16) || !m.passes(err) || l.present < l.count
	}) {
		return nil
	}
	return g
}

// endsChunk reports whether what follows some names is surely not more of them: a
// sound page of something else, or the page index.
func (m *matcher) endsChunk(run []foundPage, end int) bool {
	const startsIndex = 0x19
	if end < len(run) {
		return !run[end].damaged && (!run[end].isData() || m.decodes(run[end]))
	}
	next, err := m.file.readData(run[end-1].end(), 1)
	return m.passes(err) && next[0] == startsIndex
}

func (m *matcher) decodes(p foundPage) bool {
	_, ok := m.decode(p, m.Payload, m.codecs[0])
	return ok
}
