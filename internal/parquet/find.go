package parquet

import "bytes"

// Find returns the rows of the chunk, counted from 0, that hold a value. The column must
// not be repeated. It decodes all of the chunk, and leaves nothing in the cache.
func (c *Chunk) Find(value []byte) (rows []int64, err error) {
	vector, err := c.decodeAll()
	if err != nil {
		return nil, err
	}
	var row int64
	for e := range vector.Entries() {
		if bytes.Equal(e.Value, value) && e.Def == c.column.maxDef {
			rows = append(rows, row)
		}
		row++
	}
	return rows, nil
}
