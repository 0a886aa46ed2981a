package publish

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
)

// maxListings is how often a folder is listed in the hope of finding it at rest.
const maxListings = 30

var errKeepsChanging = errors.New("its files keep changing; try again when it has been written")

// Open is Store.Open for a source. If a commit is half way through changing the location,
// it finishes that, or waits for the writer to.
func Open(s *store.Store, location string) (store.Object, error) {
	object, err := s.Open(location)
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // a folder is left to Survey
		return nil, err
	}
	if !isMarkedAround(s, location) {
		return object, err
	}
	if object != nil {
		_ = object.Close() // it was only opened
	}
	if err := finishAround(s.Context(), s, location, nil); err != nil {
		return nil, err
	}
	return s.Open(location)
}

// Survey is Store.Survey for a source. The files that it lists are all of one version.
func Survey(s *store.Store, folder string) (store.Contents, error) {
	return SurveyWith(s, folder, nil)
}

// SurveyWith also calls read, so that the caller can read the cards of that same version.
// Only the last call counts.
func SurveyWith(s *store.Store, folder string, read func(store.Contents)) (store.Contents, error) {
	before, err := s.Survey(folder)
	isLakes := len(before.Lakes) > 0 && len(before.Files)+len(before.Marked) == 0 // their logs say which files count
	if err != nil || isLakes || len(placesAround(s, folder)) == 0 {
		return before, err
	}
	// A whole commit can pass while a folder is being listed. But files that are the same
	// before and after a moment without a marker were a version at that moment.
	for range maxListings {
		err := finishAll(s, folder, before.Marked)
		if err == nil && read != nil {
			read(before)
			err = finishAll(s, folder, before.Marked)
		}
		if err != nil {
			return before, err
		}
		after, err := s.Survey(folder)
		if err != nil || slices.EqualFunc(before.Files, after.Files, isSameFile) && slices.Equal(before.Marked, after.Marked) {
			return after, err
		}
		before = after
	}
	return before, store.Failure(folder, errKeepsChanging)
}

// finishAll finishes the commits of a folder, of those above it, and of some in it.
func finishAll(s *store.Store, folder string, inside []string) error {
	err := finishAround(s.Context(), s, folder, nil)
	for _, name := range inside {
		if err == nil && name != "." {
			err = finishAround(s.Context(), s, store.Join(folder, name), nil)
		}
	}
	return err
}

func isSameFile(a, b store.Listed) bool { return a.Path == b.Path && a.ETag == b.ETag }

// place is a folder that may have a marker, and the path of a location in it.
type place struct{ folder, inside string }

// placesAround lists the folders at and above a location, on disk or in a bucket.
func placesAround(s *store.Store, location string) (places []place) {
	backend, _ := s.Backend(location)
	switch backend.(type) {
	case store.Walker:
		// Whoever goes on to open it can say best what is wrong with it.
		location, _ = store.Resolve(location)
	case store.Bucket:
		location = strings.TrimRight(location, "/") + "/"
	default:
		return nil
	}
	for at := (place{location, "."}); location != ""; {
		places = append(places, at)
		parent := store.Parent(at.folder)
		if parent == at.folder {
			break
		}
		at = place{parent, path.Join(store.Base(at.folder), at.inside)}
	}
	return places
}

// isMarkedAround is for one file, and errs on the side of yes.
func isMarkedAround(s *store.Store, location string) bool {
	backend, _ := s.Backend(location)
	bucket, inBucket := backend.(store.Bucket)
	return slices.ContainsFunc(placesAround(s, location), func(at place) bool {
		marker := store.Join(at.folder, store.MarkerName)
		if !inBucket {
			return exists(marker)
		}
		if !isTracked(at.inside) {
			return false
		}
		_, _, err := bucket.Head(s.Context(), marker)
		return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission)
	})
}

// finishAround finishes the commits to a location of the folders at and above it.
func finishAround(ctx context.Context, s *store.Store, location string, own *prefixCommit) error {
	backend, _ := s.Backend(location)
	for _, at := range placesAround(s, location) {
		var err error
		if bucket, ok := backend.(store.Bucket); ok {
			err = prefix{s, bucket, at.folder}.finish(ctx, at.inside, own)
		} else {
			err = localFolder{sys.OS{}, at.folder}.finish(ctx, at.inside)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
