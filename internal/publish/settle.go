package publish

import (
	"errors"
	"path"
	"path/filepath"
	"slices"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
)

// maxListings is how often a folder is listed in the hope of finding it at rest.
const maxListings = 30

// Open is Store.Open for a source. It first finishes any commit that is half way through
// changing the location, or waits for the writer to.
func Open(s *store.Store, location string) (store.Object, error) {
	if !store.IsRemote(location) {
		if err := finishAround(s, location); err != nil {
			return nil, err
		}
	}
	return s.Open(location)
}

// Survey is Store.Survey for a source. The files that it lists are all of one version.
func Survey(s *store.Store, folder string) (store.Contents, error) {
	if store.IsRemote(folder) {
		return s.Survey(folder)
	}
	// A whole commit can pass while a folder is being listed. But files that are the same
	// before and after a moment without a marker were a version at that moment.
	var before *store.Contents
	for range maxListings {
		after, err := s.Survey(folder)
		if err != nil {
			return after, err
		}
		if before != nil && slices.EqualFunc(before.Files, after.Files, isSameFile) && slices.Equal(before.Marked, after.Marked) {
			return after, nil
		}
		before = &after
		if err := finishAround(s, folder); err != nil {
			return after, err
		}
		for _, marked := range after.Marked {
			if err := finishAround(s, store.Join(folder, marked)); err != nil {
				return after, err
			}
		}
	}
	return store.Contents{}, store.Failure(folder, errors.New("its files keep changing; try again when it has been written"))
}

func isSameFile(a, b store.Listed) bool { return a.Path == b.Path && a.ETag == b.ETag }

// finishAround finishes the commits to a location of the folders at and above it.
func finishAround(s *store.Store, location string) error {
	at, err := store.Resolve(location)
	if err != nil {
		return nil // whoever goes on to open it can say best what is wrong
	}
	for dir, inside := at, "."; ; {
		if err := (localFolder{sys.OS{}, dir}).finish(s.Context(), inside); err != nil {
			return err
		}
		if dir == filepath.Dir(dir) {
			return nil
		}
		dir, inside = filepath.Dir(dir), path.Join(filepath.Base(dir), inside)
	}
}
