package publish

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"

	"github.com/parquetfs/parquetfs/internal/store"
)

// objectCommitter is for one object in a bucket. Its fingerprint is its ETag, and an upload
// is tagged with its draft's name, by which it is known if the answer is lost.
type objectCommitter struct {
	Remote
	bucket store.Bucket
}

func (o *objectCommitter) head(ctx context.Context) (found Identity, tag string, err error) {
	etag, tag, err := o.bucket.Head(ctx, o.Location)
	// Without the right to list, a missing object is a 403. The upload's own condition still holds.
	if errors.Is(err, fs.ErrNotExist) || o.Output && errors.Is(err, fs.ErrPermission) {
		return Identity{}, "", nil
	}
	return Identity{"": etag}, tag, err
}

func (o *objectCommitter) Identify(ctx context.Context) (Identity, error) {
	if o.Output && (strings.HasSuffix(o.Location, "/") || strings.Count(o.Location, "/") < 3) {
		return nil, fmt.Errorf("%w; name an object, as in s3://BUCKET/table.parquet", store.ErrIsDir)
	}
	found, _, err := o.head(ctx)
	return found, err
}

func (o *objectCommitter) CheckWritable(ctx context.Context, current Identity) error {
	if len(current) == 0 {
		if _, err := o.bucket.List(o.Location); store.HasStatus(err, http.StatusNotFound) {
			return err // a misspelt bucket
		}
	}
	return o.bucket.CheckWritable(ctx, o.Location, len(current) > 0)
}

func (o *objectCommitter) Publish(ctx context.Context, base Identity, c Change) (Identity, error) {
	if len(c.Files) != 1 {
		return nil, errors.New("a remote source must be one object")
	}
	draft := c.Files[0]
	found, tag, err := o.head(ctx)
	if err != nil || tag == draft.Draft {
		return found, err
	}
	if found[""] != base[""] {
		return nil, store.ErrConflict
	}
	f, size, err := o.OpenDraft(draft)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	etag, err := o.bucket.Put(ctx, o.Location, store.Upload{Body: f, Size: size, IfETag: base[""], Tag: draft.Draft})
	return Identity{"": etag}, err
}
