package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"strings"
	"sync/atomic"
	"time"
)

// S3 is the client behind s3:// locations. A server's refusal is a *StatusError.
type S3 interface {
	// Get makes one attempt. byteRange and ifETag are headers, and may be "".
	Get(ctx context.Context, at S3Key, byteRange, ifETag string) (*Response, error)
	// List passes each object whose key starts with prefix's, until visit says stop.
	List(ctx context.Context, prefix S3Key, visit func(key, etag string, size int64, modTime time.Time) (more bool)) error
	// Head and Upload are as on Store.
	Head(ctx context.Context, at S3Key) (etag, tag string, err error)
	Upload(ctx context.Context, at S3Key, what Upload) (etag string, err error)
	// CheckConditions fails if the server is found to lack the condition for
	// replacing an object, or else for creating one.
	CheckConditions(ctx context.Context, at S3Key, replace bool) error
}

// Upload is a new version of an object.
type Upload struct {
	Body        io.ReaderAt
	Size        int64
	IfETag, Tag string // as for Store.Upload
	Copies      []Copy // in order
	// Unconditional goes on without the condition, if the server rejects it.
	Unconditional bool
}

// S3Key names an object.
type S3Key struct{ Bucket, Key string }

// S3Driver makes a client whose connections may stay silent for timeout.
type S3Driver func(ctx context.Context, timeout time.Duration, notify func(message string)) (S3, error)

// s3Driver is registered, not imported, so that a program that only uses the
// library does not link the AWS SDK.
var s3Driver atomic.Pointer[S3Driver]

// RegisterS3 enables s3:// locations.
func RegisterS3(driver S3Driver) { s3Driver.Store(&driver) }

func (s *Store) connectS3() (S3, error) {
	driver := s3Driver.Load()
	if driver == nil {
		return nil, errors.New("this program is built without S3; use the parquetfs command, or a presigned https:// URL")
	}
	return (*driver)(s.ctx, s.config.Timeout, s.config.Notify)
}

func (s *Store) locateS3(location string) (S3, S3Key, error) {
	if schemeOf(location) != "s3" {
		return nil, S3Key{}, errors.New("it is not an s3:// URL")
	}
	u := splitURL(location)
	if u.host == "" || u.user != "" || strings.ContainsAny(u.host, ":?") {
		return nil, S3Key{}, errors.New("write s3://BUCKET/KEY; credentials and the endpoint come from the AWS settings, such as $AWS_ENDPOINT_URL")
	}
	client, err := s.s3()
	return client, S3Key{u.host, strings.TrimPrefix(u.path, "/")}, err
}

func (k S3Key) isFolder() bool { return k.Key == "" || strings.HasSuffix(k.Key, "/") }

func (k S3Key) asFolder() S3Key {
	if !k.isFolder() {
		k.Key += "/"
	}
	return k
}

func (s *Store) openS3(location, ifETag string) (Object, error) {
	client, at, err := s.locateS3(location)
	if err == nil && at.isFolder() {
		err = ErrIsDir
	}
	if err != nil {
		return nil, failure(location, err)
	}
	o, err := s.openRemote(location, (&s3Source{store: s, client: client, at: at}).get, ifETag)
	if ifETag != "" {
		if errors.Is(err, fs.ErrNotExist) {
			err = failure(location, ErrChanged)
		}
		return o, err
	}
	// A prefix is no object. S3 says 403 for that under a policy that covers
	// only the keys below it, and some servers show it as an empty object.
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || err == nil && o.Info().Size == 0 {
		isPrefix := false
		_ = client.List(s.ctx, at.asFolder(), func(string, string, int64, time.Time) bool {
			isPrefix = true
			return false
		})
		if isPrefix {
			return nil, failure(location, ErrIsDir)
		}
	}
	return o, err
}

type s3Scheme struct{ *Store }

func (s s3Scheme) open(location string, _ *referral) (Object, error) { return s.openS3(location, "") }

func (s s3Scheme) list(location string) ([]Listed, error) {
	client, at, err := s.locateS3(location)
	if err != nil {
		return nil, failure(location, err)
	}
	at = at.asFolder()
	var found []Listed
	exists := at.Key == ""
	err = client.List(s.ctx, at, func(key, etag string, size int64, modTime time.Time) bool {
		exists = true
		path := strings.TrimPrefix(key, at.Key)
		// A doubled slash is legal in a key, but would be a folder with no name.
		segments := strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
		if !strings.HasSuffix(key, "/") {
			file := s.listed(client, S3Key{at.Bucket, key}, etag, size, modTime)
			file.Path = strings.Join(segments, "/")
			found = append(found, file)
		}
		return true
	})
	if err == nil && !exists {
		err = fs.ErrNotExist
	}
	if err != nil {
		return nil, failure(location, err)
	}
	sortListed(found)
	return found, nil
}

// AllowUnconditional lets uploads go to a server that has no conditional writes,
// where one may overwrite another writer's version unnoticed.
func (s *Store) AllowUnconditional() { s.unconditional.Store(true) }

// Upload replaces an S3 object if its ETag is still ifETag, or creates it if
// ifETag is "" and it is absent. Otherwise the error matches ErrConflict. tag
// goes in the object's metadata and must be unique to these bytes: it is how an
// upload whose answer was lost is recognised.
func (s *Store) Upload(ctx context.Context, location string, r io.ReaderAt, size int64, ifETag, tag string) (etag string, err error) {
	if err := s.CheckWritable(ctx, location, ifETag != ""); err != nil {
		return "", err
	}
	client, at, err := s.locateS3(location)
	if err != nil {
		return "", failure(location, err)
	}
	what := Upload{Body: r, Size: size, IfETag: ifETag, Tag: cmp.Or(tag, rand.Text()), Unconditional: s.unconditional.Load()}
	notes := s.copyNotes(location)
	what.Copies = notes.in(r, ifETag)
	if etag, err = client.Upload(ctx, at, what); err != nil {
		return "", failure(location, err)
	}
	notes.forget()
	return etag, nil
}

// CheckWritable fails for an S3 object whose server has no conditional writes, unless
// that is allowed. exists says whether there is an object to replace. Any other
// location passes.
func (s *Store) CheckWritable(ctx context.Context, location string, exists bool) error {
	if schemeOf(location) != "s3" || s.unconditional.Load() {
		return nil
	}
	client, at, err := s.locateS3(location)
	if err == nil {
		err = client.CheckConditions(ctx, at, exists)
	}
	if err != nil {
		return failure(location, err)
	}
	return nil
}

// Head returns an S3 object's ETag, and the tag that it was uploaded with, if
// any. The error for a missing object matches fs.ErrNotExist.
func (s *Store) Head(ctx context.Context, location string) (etag, tag string, err error) {
	client, at, err := s.locateS3(location)
	if err == nil {
		etag, tag, err = client.Head(ctx, at)
	}
	if err != nil {
		return "", "", failure(location, err)
	}
	return etag, tag, nil
}
