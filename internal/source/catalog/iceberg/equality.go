package iceberg

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
)

// in returns the column that stores a field, or nil.
func (p fieldPath) in(file *parquet.File) *parquet.Node {
	node := file.Schema().Root()
	for _, field := range p {
		node = field.In(node)
		if node == nil {
			return nil
		}
	}
	if node.Type == parquet.Group || node.MaxRep() > 0 {
		return nil
	}
	return node
}

// eachKey passes on bytes that are equal for the rows whose columns are. They are
// of the table's types, however those have been widened.
func eachKey(file *lake.File, stored *parquet.File, fields []fieldPath, use func(row int64, key []byte) error) error {
	var columns []*parquet.Node
	var cursors []*parquet.Cursor
	for _, field := range fields {
		projection, _, err := file.Project(field[:1], stored)
		if err != nil {
			return fmt.Errorf("%s: %w", stored.Name(), err)
		}
		projected, err := stored.Project(projection...)
		if err != nil {
			return err
		}
		column := projected.Schema().Root()
		for _, part := range field {
			column = column.Child(part.Name)
		}
		columns, cursors = append(columns, column), append(cursors, projected.Cursor(column))
	}
	var key []byte
	for row := range stored.Rows() {
		key = key[:0]
		for i, cursor := range cursors {
			entries, err := cursor.Row(row)
			if err != nil {
				return err
			}
			length := len(entries[0].Value)
			if entries[0].Def < columns[i].MaxDef() {
				length = -1
			}
			key = binary.AppendVarint(key, int64(length))
			key = append(key, entries[0].Value...)
		}
		if err := use(row, key); err != nil {
			return err
		}
	}
	return nil
}

func readKeys(stored *parquet.File, fields []fieldPath) (map[string]bool, error) {
	for _, field := range fields {
		if field.in(stored) == nil {
			return nil, lake.Damaged(stored.Name(), fmt.Errorf("it lacks the column %s, by which it deletes", field))
		}
	}
	const overhead = 32 // of a key in the map
	keys, size := map[string]bool{}, 0
	err := eachKey(new(lake.File), stored, fields, func(_ int64, key []byte) error {
		size += len(key) + overhead
		if size > lake.MaxLogFile {
			return fmt.Errorf("%s is over the limit of %d bytes of deleted values; compact the table", stored.Name(), lake.MaxLogFile)
		}
		keys[string(key)] = true
		return nil
	})
	if err != nil {
		return nil, err
	}
	return keys, nil
}

// deleteEqual adds the rows that match any of some files, which compare the same columns.
func deleteEqual(deleted *roaring64.Bitmap, data *entry, stored *parquet.File, files []*deleteFile) error {
	if stored.Rows() > lake.MaxDeleted {
		return fmt.Errorf("%s is over the limit of %d rows under equality deletes; compact the table", stored.Name(), lake.MaxDeleted)
	}
	return eachKey(&data.File, stored, files[0].columns, func(row int64, key []byte) error {
		if slices.ContainsFunc(files, func(f *deleteFile) bool { return f.keys[string(key)] }) {
			deleted.Add(uint64(row))
		}
		return nil
	})
}
