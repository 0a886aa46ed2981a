package parquet

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/codec/block"
	"github.com/parquetfs/parquetfs/internal/codec/format"
)

// maxPadding is the most zeros that a commit puts before a row group.
const maxPadding = 1 << 20

// rebuild returns no file and no error if it finds no row group.
func (s *salvage) rebuild(layouts []Layout) (*File, error) {
	f := &File{
		source: &rangeSource{s.source}, options: s.options, blocks: s.options.Cache,
		dataEnd: s.size, indexDigests: []byte{}, rebuilt: true,
	}
	runs, err := scanPages(f)
	for i := 0; err == nil && i < len(layouts); i++ {
		m := newMatcher(f, layouts[i])
		groups := m.assemble(runs)
		err = m.err
		if err == nil && len(groups) > 0 {
			return f, s.describe(f, layouts[i], groups)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.Name(), err)
	}
	return nil, nil
}

// assemble picks the row groups that are the file's own. After bytes that may
// have begun another table, a row group must prove its place: by following on
// from the one before, or by self-references that end where it starts.
func (m *matcher) assemble(runs []pageRun) (groups []*foundGroup) {
	var suspect bool
	ownUntil, lastEnd := int64(len(magic)), int64(len(magic))
	var lastName []byte
	for _, run := range runs {
		suspect = suspect || run.suspect
		own := !suspect || m.isPadding(ownUntil, run.pages[0].Offset)
		for i := 0; i < len(run.pages) && m.err == nil; {
			start := run.pages[i].Offset
			g := m.match(run.pages, i, m.isPadding(lastEnd, start))
			if g == nil {
				i++
				continue
			}
			i += g.pages
			own = own || g.referencesEnd > 0 && m.isPadding(g.referencesEnd, start)
			if own && (!m.sorted() || bytes.Compare(lastName, g.names.min) <= 0) {
				groups, lastEnd, lastName = append(groups, g), run.pages[i-1].end(), g.names.max
			}
		}
		if own {
			ownUntil, suspect = run.end(), false
		}
	}
	return groups
}

func (m *matcher) isPadding(from, to int64) bool {
	if to < from || to-from > maxPadding {
		return false
	}
	for size := int64(64); from < to; from, size = from+size, 16<<10 {
		data, err := m.file.readData(from, min(size, to-from))
		if !m.passes(err) || bytes.Count(data, []byte{0}) < len(data) {
			return false
		}
	}
	return true
}

// describe gives the file a footer.
func (s *salvage) describe(f *File, layout Layout, groups []*foundGroup) error {
	footer := &f.footer
	*footer = format.FileMetaData{Version: 2, Schema: layout.Schema.root.appendElements(nil), CreatedBy: new(createdBy)}
	for _, key := range slices.Sorted(maps.Keys(layout.Keys)) {
		footer.KeyValues = append(footer.KeyValues, format.KeyValue{Key: key, Value: new(layout.Keys[key])})
	}
	for _, g := range groups {
		group := format.RowGroup{NumRows: g.rows}
		for i, column := range layout.Schema.columns {
			meta := describeChunk(column, g.codec, g.chunks[i])
			if column == layout.Names {
				meta.Statistics = &format.Statistics{Min: g.names.min, Max: g.names.max}
			}
			group.Columns = append(group.Columns, format.ColumnChunk{MetaData: meta})
		}
		footer.RowGroups, footer.NumRows = append(footer.RowGroups, group), footer.NumRows+g.rows
	}
	f.indexDigests = make([]byte, len(groups)*len(layout.Schema.columns)*2*digestSize)
	f.incomplete = fmt.Errorf("%s: it has no intact footer, so the result may be incomplete: only the rows of its whole row groups "+
		"were found (%d in %d), without any further columns that they had", f.Name(), footer.NumRows, len(groups))
	if old := s.unverified; old != nil {
		// A wrong token cannot do more than keep the shards from joining.
		for _, pair := range old.KeyValues {
			if strings.HasPrefix(pair.Key, "parquetfs.shard.") {
				footer.KeyValues = append(footer.KeyValues, pair)
			}
		}
		if old.NumRows == footer.NumRows && len(old.RowGroups) == len(groups) && len(old.Schema) == len(footer.Schema) {
			f.incomplete = nil
		}
	}
	return f.interpretFooter()
}

func describeChunk(column *Node, codec block.Codec, pages []foundPage) *format.ColumnMetaData {
	start := pages[0].Offset
	meta := &format.ColumnMetaData{
		Type: column.Type.stored(), Path: column.pathParts(), Codec: int32(codec),
		DataPageOffset: start, TotalCompressedSize: pages[len(pages)-1].end() - start,
		EncodingStats: []format.PageEncodingStats{{Encoding: format.RLEDictionary}},
	}
	for _, p := range pages {
		meta.TotalUncompressedSize += p.HeaderSize + p.PlainSize
		if !p.isData() {
			meta.DictionaryPageOffset, meta.DataPageOffset = &start, p.end()
			continue
		}
		meta.NumValues += int64(p.Entries)
		if format.Encoding(p.Encoding).UsesDictionary() {
			meta.EncodingStats[0].Count++
		}
	}
	return meta
}
