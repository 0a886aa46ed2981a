package datafile

import (
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/store"
)

func (f *File) openFooter() (*parquet.File, error) {
	o := f.env.Options
	options := parquet.ReaderOptions{
		Name:      store.Display(f.Location),
		Keys:      f.keys,
		AADPrefix: []byte(o.AADPrefix),
		Cache:     f.env.cache,
		NoVerify:  o.NoVerify,
		Local:     !store.IsRemote(f.Location),
	}
	if o.Salvage {
		return parquet.Salvage(f.Object, f.Object.Info().Size, options, schema.Layouts()...)
	}
	return parquet.Open(f.source(), f.Object.Info().Size, options)
}
