package lake

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/task"
)

// VectorFrame is what a file adds to a deletion vector: its length before it,
// and its CRC after.
const VectorFrame = 8

// ReadVector reads a deletion vector from a file, where both formats frame it
// alike. size includes the frame. The other arguments are as for ParseVector.
func ReadVector(folder Folder, path string, offset, size, count, rows int64) (*roaring64.Bitmap, error) {
	object, err := folder.Open(path)
	if err != nil {
		return nil, err
	}
	defer object.Close()
	framed, err := ReadRange(object, offset, size)
	if err != nil {
		return nil, err
	}
	name := "the deletion vector in " + object.Info().Location
	if size < VectorFrame || int64(binary.BigEndian.Uint32(framed)) != size-VectorFrame {
		return nil, Damaged(name, errors.New("it does not have the length that the log gives"))
	}
	vector := framed[4 : size-4]
	if crc32.ChecksumIEEE(vector) != binary.BigEndian.Uint32(framed[size-4:]) {
		return nil, Damaged(name, errors.New("it does not match its checksum"))
	}
	deleted, err := ParseVector(vector, count, rows)
	if err != nil {
		return nil, Damaged(name, err)
	}
	return deleted, nil
}

// ParseVector reads a deletion vector that must hold count of a file's rows.
func ParseVector(vector []byte, count, rows int64) (*roaring64.Bitmap, error) {
	const smallestBucket = 12
	bitmap, found := bytes.CutPrefix(vector, []byte{0xD1, 0xD3, 0x39, 0x64})
	switch {
	case !found || len(bitmap) < 8:
		return nil, errors.New("it does not start as a deletion vector does")
	case binary.LittleEndian.Uint64(bitmap) > uint64(len(bitmap)/smallestBucket): // roaring would allocate them
		return nil, errors.New("it claims more buckets than it has room for")
	case count > MaxDeleted:
		return nil, fmt.Errorf("it is %w of %d rows", corrupt.ErrOverLimit, MaxDeleted)
	}
	// Roaring trusts what it reads, and its own check refuses bitmaps that are merely
	// not as small as they could be. So the rows are checked as they are copied.
	deleted := roaring64.New()
	err := task.Catch(func() error {
		stored := roaring64.New()
		if err := stored.UnmarshalBinary(bitmap); err != nil {
			return err
		}
		var seen int64
		for next, all := uint64(0), stored.Iterator(); all.HasNext() && seen <= count; seen++ {
			row := all.Next()
			if row < next || row >= uint64(rows) {
				return fmt.Errorf("its row %d is out of order, or not among the data file's %d", row, rows)
			}
			deleted.Add(row)
			next = row + 1
		}
		if seen != count {
			return fmt.Errorf("it does not hold the %d rows that the log gives", count)
		}
		return nil
	})
	return deleted, err
}
