package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"sync"
)

// A Backend reaches one kind of location for one Store. It may also be a Walker, a
// Putter, a Bucket or an io.Closer. Its errors name the location.
type Backend interface {
	// Open opens the version that is in place now. via is nil for a source.
	Open(location string, via *Referral) (Object, error)
	// List returns the files at any depth below a folder, sorted.
	List(folder string) ([]Listed, error)
}

// A Walker has real folders, so it need not list all that is below one.
type Walker interface {
	Survey(folder string) (Contents, error)
	Names(folder string) ([]string, error)
}

// A Putter can write one file on a condition, as Store.Put describes.
type Putter interface {
	Put(ctx context.Context, location string, what Upload) (etag string, err error)
}

// A Bucket keeps objects, each of which it replaces whole.
type Bucket interface {
	Backend
	Putter
	// Head returns an object's ETag, and the Tag that it was uploaded with, if any.
	// The error for a missing object matches fs.ErrNotExist.
	Head(ctx context.Context, location string) (etag, tag string, err error)
	// Delete removes an object, unless ifETag is given and is not its version, which is
	// an ErrConflict. A missing object is no error.
	Delete(ctx context.Context, location, ifETag string) error
	// CheckWritable fails if a Put that replaces an object, or else creates one, is
	// found to be refused.
	CheckWritable(ctx context.Context, location string, replace bool) error
}

// BareETag drops an ETag's quotes, and the mark of a weak one.
func BareETag(etag string) string { return strings.Trim(strings.TrimPrefix(etag, "W/"), `"`) }

// Upload is a new version of a file.
type Upload struct {
	Body io.ReaderAt
	Size int64
	// IfETag is the version to replace, or "" for a file that must be absent.
	IfETag string
	// Tag is stored with an object, and must be unique to these bytes: it is how an
	// upload whose answer was lost is recognised. The default is a random one.
	Tag string

	// An object keeps the settings of the one that it replaces, such as its key and its
	// ACL. If there is none, it takes those of Like, which is in the same bucket.
	Like string
	// CopyOf is Like's ETag if Body is that object, so that the server can copy it.
	CopyOf string
	// IsMoved says that Like is about to go, so that its retention is taken too.
	IsMoved bool
	// Guard, unless nil, can stop the upload at the last moment.
	Guard func(context.Context) error
}

// registry has a func(*Store) Backend for each scheme.
var registry sync.Map

// Register makes a backend known by its scheme, which is "" for paths. A backend's
// package calls it when it is imported, so a program links only those that it wants.
func Register(scheme string, start func(*Store) Backend) { registry.Store(scheme, start) }

// Backend returns the one that serves a location.
func (s *Store) Backend(location string) (Backend, error) {
	scheme := Scheme(Canonical(location))
	if _, ok := HubDownload(location); ok {
		scheme = "hf"
	}
	if b, ok := s.backends.Load(scheme); ok {
		return b.(Backend), nil
	}
	start, ok := registry.Load(scheme)
	switch {
	case !ok && scheme == "s3":
		return nil, Failure(location, errors.New("this program is built without S3; import the package parquetfs/s3, or use a presigned https:// URL"))
	case !ok:
		return nil, Failure(location, fmt.Errorf("%s: is not supported; use a path, or an http://, https://, s3:// or hf:// URL, or iceberg:// for a table in a catalog", scheme))
	}
	b, _ := s.backends.LoadOrStore(scheme, start.(func(*Store) Backend)(s))
	return b.(Backend), nil
}

// Shared returns the one value of a type that a store's backends have in common, and that is
// closed with the store. start must acquire nothing, since it may lose a race.
func Shared[T io.Closer](s *Store, start func(*Store) T) T {
	key := reflect.TypeFor[T]()
	value, ok := s.shared.Load(key)
	if !ok {
		value, _ = s.shared.LoadOrStore(key, start(s))
	}
	return value.(T)
}

// Open opens the version of a file that is in place now. The error for a
// missing one matches fs.ErrNotExist, and for a folder ErrIsDir.
func (s *Store) Open(location string) (Object, error) { return s.open(location, nil) }

func (s *Store) open(location string, via *Referral) (Object, error) {
	b, err := s.Backend(location)
	if err != nil {
		return nil, err
	}
	return b.Open(location, via)
}

// Put writes a whole file, durably, if the version in place is still what.IfETag.
// Otherwise the error matches ErrConflict. On disk it can only create a file.
func (s *Store) Put(ctx context.Context, location string, what Upload) (etag string, err error) {
	b, err := s.Backend(location)
	if err != nil {
		return "", err
	}
	putter, ok := b.(Putter)
	if !ok {
		return "", Failure(location, errors.New("a file can be put only on disk or in S3"))
	}
	what.Tag = cmp.Or(what.Tag, rand.Text())
	return putter.Put(ctx, location, what)
}

// Revision returns the commit that a location on the Hub is pinned to, once it has
// been opened or listed. For any other it returns "".
func (s *Store) Revision(location string) string {
	b, _ := s.Backend(location)
	if pinning, ok := b.(interface{ Revision(string) string }); ok {
		return pinning.Revision(location)
	}
	return ""
}

// Server returns the address of the server to which the user's settings send an s3:// or
// hf:// location. The same location on another server is another file. For any other
// location, or if the settings cannot be read, it returns "".
func Server(location string) string {
	if p, err := ParseHub(location); err == nil {
		return spellServer(p.Endpoint)
	}
	s := New(Config{})
	defer s.Close()
	b, _ := s.Backend(location)
	if configured, ok := b.(interface{ Endpoint() string }); ok {
		return spellServer(configured.Endpoint())
	}
	return ""
}

// spellServer spells an endpoint one way, and without credentials.
func spellServer(endpoint string) string {
	if !IsRemote(endpoint) {
		return endpoint
	}
	u := splitURL(endpoint)
	if SameServer(u.origin(), hubOrigin) {
		return hubOrigin
	}
	return Display(u.origin() + strings.TrimRight(u.path, "/"))
}

// Intercept has another backend stand in for the one of a scheme, which it is given and
// must close. That one must have been used already.
func (s *Store) Intercept(scheme string, wrap func(Backend) Backend) {
	b, _ := s.backends.Load(scheme)
	s.backends.Store(scheme, wrap(b.(Backend)))
}
