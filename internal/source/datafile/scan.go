package datafile

import "github.com/parquetfs/parquetfs/internal/parquet"

// ForScan returns the same Env for files that are read once, from start to end. What
// they decode goes to a cache of their own, whose room the source's lends until done.
func (e *Env) ForScan(cacheSize int64) (_ *Env, done func() error) {
	other := *e
	other.cache, other.scans = parquet.NewCache(cacheSize, e.Options.CacheDir), true
	e.Cache().Lend(cacheSize)
	return &other, func() error {
		e.Cache().Lend(-cacheSize)
		return other.cache.Close()
	}
}

// Scans reports whether the Env came from ForScan.
func (e *Env) Scans() bool { return e.scans }

// WithLazyFooters returns the same Env for files of which only a few row groups may be
// read. What the footer says of each is decoded when it is first wanted.
func (e *Env) WithLazyFooters() *Env {
	other := *e
	other.lazyFooters = true
	return &other
}
