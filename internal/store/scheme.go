package store

import (
	"fmt"

	"github.com/parquetfs/parquetfs/internal/sys"
)

// A scheme reaches the locations that start with its name.
type scheme interface {
	// open opens the version in place now. via is nil for a source.
	open(location string, via *referral) (Object, error)
	list(location string) ([]Listed, error)
	// target keeps its drafts in dir, unless they belong in the source's folder.
	target(location, dir string, disk sys.Disk) (Target, error)
}

// schemes is the registry, in which "" stands for a path.
var schemes = map[string]func(*Store) scheme{
	"":      func(s *Store) scheme { return localScheme{s} },
	"http":  func(s *Store) scheme { return httpScheme{s} },
	"https": func(s *Store) scheme { return httpScheme{s} },
	"hf":    func(s *Store) scheme { return hubScheme{s} },
	"s3":    func(s *Store) scheme { return s3Scheme{s} },
}

// referral is how an external reference led to a location.
type referral struct {
	from, to address
	prefixes []address // that it must stay under, through links and redirects too
}

func (s *Store) schemeFor(location string) (scheme, error) {
	name := schemeOf(canonical(location))
	if known := schemes[name]; known != nil {
		return known(s), nil
	}
	return nil, fmt.Errorf("%s: %s: is not supported; use a path, or an http://, https://, s3:// or hf:// URL", Display(location), name)
}

// Open opens the version of a file that is in place now. The error for a
// missing one matches fs.ErrNotExist, and for a folder ErrIsDir.
func (s *Store) Open(location string) (Object, error) { return s.open(location, nil) }

func (s *Store) open(location string, via *referral) (Object, error) {
	scheme, err := s.schemeFor(location)
	if err != nil {
		return nil, err
	}
	return scheme.open(location, via)
}

// Target returns where the versions of a location are published, with drafts in
// dir. A path must have no symbolic link in it. Nothing is touched yet.
func (s *Store) Target(location, dir string, disk sys.Disk) (Target, error) {
	scheme, err := s.schemeFor(location)
	if err != nil {
		return nil, err
	}
	return scheme.target(location, dir, disk)
}
