package hub

import "github.com/parquetfs/parquetfs/internal/store"

// Show has a store read a location's repository at another revision from now on, so that
// its card and all else that is looked up beside it are of that revision too.
func Show(s *store.Store, location, revision string) error {
	p, err := store.ParseHub(location)
	if err != nil {
		return store.Failure(location, err)
	}
	b, err := s.Backend(p.URI())
	if err != nil {
		return err
	}
	hub, older := b.(*backend), p
	older.Revision = revision
	hub.snapshots.Store(snapshotKey(p), hub.snapshot(older, nil))
	return nil
}
