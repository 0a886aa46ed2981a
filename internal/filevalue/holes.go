package filevalue

import "github.com/parquetfs/parquetfs/internal/view"

// Data returns the first stretch at or after offset that is not a hole; see
// [parquet.Blob.Data]. A hole is checked like bytes that are read.
func (c *Content) Data(offset int64) (start, end int64, err error) {
	start, end, err = view.DataIn(c.data, c.size, offset)
	if err != nil {
		return 0, 0, c.wrap(err)
	}
	if start > offset || end < c.size {
		err = c.check()
	}
	return start, end, err
}
