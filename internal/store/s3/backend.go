// Package s3 is the store's backend for s3:// locations, on the AWS SDK. A program
// that does not import it does not link the SDK.
//
// Credentials, the region and the endpoint come from the SDK's usual settings,
// which are loaded at the first s3:// location. The store retries reads itself,
// since it can resume them; the SDK retries everything else.
package s3

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/parquetfs/parquetfs/internal/store"
)

func init() {
	store.Register("s3", func(s *store.Store) store.Backend { return &backend{store: s} })
}

type backend struct {
	store   *store.Store
	clients sync.Map    // of func() (*client, error), by *store.Access
	copies  sync.Map    // of *copyNotes, by key
	writing atomic.Bool // so copies are worth noting
}

// key names an object.
type key struct{ Bucket, Key string }

func (k key) isFolder() bool { return k.Key == "" || strings.HasSuffix(k.Key, "/") }

func (k key) asFolder() key {
	if !k.isFolder() {
		k.Key += "/"
	}
	return k
}

func (b *backend) locate(location string) (*client, key, error) {
	bucket, path, _ := strings.Cut(location[len("s3://"):], "/")
	if bucket == "" || strings.ContainsAny(bucket, ":?@") {
		return nil, key{}, errors.New("write s3://BUCKET/KEY; credentials and the endpoint come from the AWS settings, such as $AWS_ENDPOINT_URL")
	}
	c, err := b.clientFor(b.store.AccessTo(location))
	return c, key{bucket, path}, err
}

// failure is store.Failure for an error that may be nil.
func failure(location string, err error) error {
	if err == nil {
		return nil
	}
	return store.Failure(location, err)
}

func (b *backend) Head(ctx context.Context, location string) (etag, tag string, err error) {
	c, at, err := b.locate(location)
	if err == nil {
		etag, tag, err = c.Head(ctx, at)
	}
	return etag, tag, failure(location, err)
}

func (b *backend) Delete(ctx context.Context, location, ifETag string) error {
	c, at, err := b.locate(location)
	if err == nil {
		err = c.remove(ctx, at, ifETag)
	}
	return failure(location, err)
}

func (b *backend) newUpload(location string, what store.Upload) (*upload, error) {
	c, at, err := b.locate(location)
	u := &upload{client: c, at: at, Upload: what, unconditional: b.store.AllowsUnconditional()}
	if err == nil && what.Like != "" {
		_, u.like, err = b.locate(what.Like)
	}
	if what.IfETag != "" && what.CopyOf == "" {
		u.like = at
	}
	return u, err
}

func (b *backend) CheckWritable(ctx context.Context, location string, replace bool) error {
	b.writing.Store(true)
	u, err := b.newUpload(location, store.Upload{})
	if err == nil {
		err = u.dryRun(ctx, replace)
	}
	return failure(location, err)
}

func (b *backend) Put(ctx context.Context, location string, what store.Upload) (string, error) {
	u, err := b.newUpload(location, what)
	if err != nil {
		return "", failure(location, err)
	}
	notes := b.copyNotes(u.like)
	if what.CopyOf != "" {
		u.copies, u.copiedETag = []sharedRange{{Size: what.Size}}, what.CopyOf
	} else if what.Size > minPartSize {
		u.copies, u.copiedETag = notes.in(what.Body)
	}
	etag, err := u.run(ctx)
	if err == nil && what.IfETag != "" {
		b.copies.Delete(u.at)
	}
	return etag, failure(location, err)
}
