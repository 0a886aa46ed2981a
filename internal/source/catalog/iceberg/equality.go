package iceberg

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/parquet"
)

// keyColumn is a column that equality deletes compare, in one file.
type keyColumn struct {
	node   *parquet.Node
	cursor *parquet.Cursor // nil if the file does not store the column
	value  []byte          // of every row then, or nil for a null
}

// in returns the column that stores a field, or nil.
func (p fieldPath) in(file *parquet.File) *parquet.Node {
	node := file.Schema().Root()
	for _, field := range p {
		if node = field.In(node); node == nil {
			return nil
		}
	}
	if node.Type == parquet.Group || node.MaxRep() > 0 {
		return nil
	}
	return node
}

// eachKey passes on bytes that are equal for the rows whose columns are, however
// the types have been widened.
func eachKey(rows int64, columns []keyColumn, use func(row int64, key []byte) error) error {
	var key []byte
	for row := range rows {
		key = key[:0]
		for _, c := range columns {
			value, isNull := c.value, c.value == nil
			if c.cursor != nil {
				entries, err := c.cursor.Row(row)
				if err != nil {
					return err
				}
				value, isNull = entries[0].Value, entries[0].Def < c.node.MaxDef()
			}
			start := len(key)
			switch {
			case isNull:
				key = append(key, 0)
				continue
			case c.node.Type == parquet.Float:
				key = strconv.AppendFloat(key, float64(math.Float32frombits(binary.LittleEndian.Uint32(value))), 'g', -1, 64)
			case c.node.Type == parquet.Double:
				key = strconv.AppendFloat(key, math.Float64frombits(binary.LittleEndian.Uint64(value)), 'g', -1, 64)
			case c.node.Type == parquet.FixedLenByteArray && c.node.Annotation == parquet.AsUUID: // not every writer says so
				key = append(key, value...)
			default:
				key = celltext.Labels(nil).AppendText(key, c.node, value)
			}
			key = append(binary.BigEndian.AppendUint32(key, uint32(len(key)-start)), 1)
		}
		if err := use(row, key); err != nil {
			return err
		}
	}
	return nil
}

func readKeys(stored *parquet.File, fields []fieldPath) (map[string]bool, error) {
	var columns []keyColumn
	for _, field := range fields {
		node := field.in(stored)
		if node == nil {
			return nil, lake.Damaged(stored.Name(), fmt.Errorf("it lacks the column %s, by which it deletes", field))
		}
		columns = append(columns, keyColumn{node: node, cursor: stored.Cursor(node)})
	}
	const overhead = 32 // of a key in the map
	keys, size := map[string]bool{}, 0
	err := eachKey(stored.Rows(), columns, func(_ int64, key []byte) error {
		if size += len(key) + overhead; size > lake.MaxLogFile {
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
	var columns []keyColumn
	for _, field := range files[0].columns {
		if node := field.in(stored); node != nil {
			columns = append(columns, keyColumn{node: node, cursor: stored.Cursor(node)})
			continue
		}
		leaf := field.leaf()
		leaf.Name = field.String()
		value, _ := data.Fill(leaf)
		constant, err := leaf.Constant(value)
		if err != nil {
			return err
		}
		columns = append(columns, keyColumn{node: constant.Constant, value: constant.Value})
	}
	return eachKey(stored.Rows(), columns, func(row int64, key []byte) error {
		if slices.ContainsFunc(files, func(f *deleteFile) bool { return f.keys[string(key)] }) {
			deleted.Add(uint64(row))
		}
		return nil
	})
}
