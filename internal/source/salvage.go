package source

import "errors"

// Incomplete says which files were salvaged without a sound footer, and so may
// lack rows or columns. It is nil if none was.
func (s *Source) Incomplete() error {
	if !s.env.Options.Salvage {
		return nil
	}
	var all []error
	for _, shard := range s.catalog.Shards() {
		// A file that does not open has failed its directory's listing.
		if file, err := shard.Load(s.env.Opener); err == nil {
			all = append(all, file.Incomplete())
		}
	}
	return errors.Join(all...)
}
