package parquet

import "bytes"

// Arrow's writers store the categories of a column as its dictionary: all of them, used or
// not, and in their order. A column that is written again must start from that dictionary.

// FirstDictionary returns the dictionary of a column's first chunk, or nil if it has none.
func FirstDictionary(f *File, column *Node) ([][]byte, error) {
	if len(f.groups) == 0 || f.groups[0].Rows == 0 {
		return nil, nil
	}
	chunk, err := f.Chunk(0, column)
	if err != nil || chunk.computed != nil {
		return nil, err
	}
	if first, err := chunk.Pages().NextHeader(); err != nil || first.Type != DictionaryPage {
		return nil, chunk.wrap(err)
	}
	page, err := chunk.load(&chunk.dictionary, false)
	if err != nil {
		return nil, chunk.wrap(err)
	}
	all := make([][]byte, page.values.count)
	for i := range all {
		value, err := page.values.bytes(i)
		if err != nil {
			return nil, chunk.wrap(err)
		}
		all[i] = bytes.Clone(value)
	}
	return all, nil
}

// SeedDictionaries starts each dictionary of a column with some values. Call it before the first row.
func SeedDictionaries(c *ColumnWriter, values [][]byte) {
	c.seed = values
	c.startChunk()
}
