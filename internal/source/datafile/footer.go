package datafile

import (
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/parquet"
)

func (f *File) openFooter() (*parquet.File, error) {
	o := f.env.Options
	return parquet.Open(f.Object, f.Object.Info().Size, parquet.ReaderOptions{
		Name:      store.Display(f.Location),
		Keys:      f.keys,
		AADPrefix: []byte(o.AADPrefix),
		Cache:     f.env.cache,
		NoVerify:  o.NoVerify,
		Local:     !store.IsRemote(f.Location),
	})
}
