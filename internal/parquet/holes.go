package parquet

import (
	"fmt"
	"io"

	"github.com/parquetfs/parquetfs/internal/codec/block"
	"github.com/parquetfs/parquetfs/internal/view"
)

// Data returns the first stretch of the value at or after offset that is not a
// hole: a run of zeros that was stored without being read. If there is none,
// start and end are the value's size.
func (b Blob) Data(offset int64) (start, end int64, err error) {
	start, end, err = block.Data(b.from, b.offset+max(0, min(offset, b.size)), b.offset+b.size)
	if err != nil {
		return 0, 0, fmt.Errorf("%s: %w", b.name, withAdvice(err))
	}
	return start - b.offset, end - b.offset, nil
}

// holesOf returns the holes of a value that is all of a view.Sparse, or nil.
func holesOf(value io.Reader, size int64) *block.Holes {
	section, ok := value.(*io.SectionReader)
	if !ok || section.Size() != size {
		return nil
	}
	whole, offset := unwrapSections(section)
	read, _ := section.Seek(0, io.SeekCurrent)
	if _, ok := whole.(view.Sparse); !ok || offset != 0 || read != 0 {
		return nil
	}
	return &block.Holes{Skip: func(off int64) (start, end int64, err error) {
		start, end, err = view.Stretch(whole, size, off)
		if err == nil {
			_, err = section.Seek(start, io.SeekStart)
		}
		return start, end, err
	}}
}
