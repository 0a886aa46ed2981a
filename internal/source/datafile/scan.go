package datafile

import "github.com/parquetfs/parquetfs/internal/parquet"

// ForScan returns the same Opener for files that are read once, from start to end. What
// they decode goes to a cache of their own, whose room the source's lends until done.
func (o *Opener) ForScan(cacheSize int64) (_ *Opener, done func() error) {
	other := *o
	other.cache, other.scans = parquet.NewCache(cacheSize, o.spillDir), true
	o.Cache().Lend(cacheSize)
	return &other, func() error {
		o.Cache().Lend(-cacheSize)
		return other.cache.Close()
	}
}

// Scans reports whether the Opener came from ForScan.
func (o *Opener) Scans() bool { return o.scans }

// WithLazyFooters returns the same Opener for files of which only a few row groups may be
// read. What the footer says of each is decoded when it is first wanted.
func (o *Opener) WithLazyFooters() *Opener {
	other := *o
	other.lazyFooters = true
	return &other
}
