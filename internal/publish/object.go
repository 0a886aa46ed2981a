package publish

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"

	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/store"
)

// One object needs no claim. Its upload is tagged with its draft's name, by which it is
// known if the answer is lost.

func (b *bucketCommitter) headObject(ctx context.Context) (found Identity, tag string, err error) {
	etag, tag, err := b.bucket.Head(ctx, b.Location)
	// Without the right to list, a missing object is a 403. The upload's own condition still holds.
	if errors.Is(err, fs.ErrNotExist) || b.Output && errors.Is(err, fs.ErrPermission) {
		return Identity{}, "", nil
	}
	return Identity{"": etag}, tag, err
}

// identifyObject gives store.ErrIsDir for a prefix.
func (b *bucketCommitter) identifyObject(ctx context.Context) (Identity, error) {
	if strings.HasSuffix(b.Location, "/") || strings.Count(b.Location, "/") < len("///") {
		return nil, fmt.Errorf("%w; name an object, as in s3://BUCKET/table.parquet, or pass %v", store.ErrIsDir, setting.ShardSize)
	}
	if !b.Output && !isParquet(b.Location) {
		if _, err := b.bucket.Open(b.Location, nil); errors.Is(err, store.ErrIsDir) {
			return nil, err
		}
	}
	found, _, err := b.headObject(ctx)
	if len(found) == 0 && !b.Output {
		if _, err := b.bucket.List(b.Location); err == nil {
			return nil, store.ErrIsDir
		}
	}
	return found, err
}

// checkNameIsFree fails if an output would make an object and a prefix of one name. S3
// allows that, but a reader then finds only the object.
func (b *bucketCommitter) checkNameIsFree() error {
	object, err := b.bucket.Open(strings.TrimRight(b.Location, "/"), nil)
	if errors.Is(err, store.ErrIsDir) && !b.Folder {
		return fmt.Errorf("%w; name an object in it, or write shards", store.ErrIsDir)
	}
	if err != nil {
		return nil //nolint:nilerr // it is absent, or the writer has no right to read
	}
	defer object.Close()
	// Some servers show an empty folder as an empty object.
	if b.Folder && object.Info().Size > 0 {
		return errNeedsFolder
	}
	return nil
}

func (b *bucketCommitter) checkObject(ctx context.Context, current Identity) error {
	if len(current) == 0 {
		if _, err := b.bucket.List(b.Location); store.HasStatus(err, http.StatusNotFound) {
			return err // a misspelt bucket
		}
	}
	return b.bucket.CheckWritable(ctx, b.Location, len(current) > 0)
}

func (b *bucketCommitter) publishObject(ctx context.Context, base Identity, draft NewFile) (Identity, error) {
	if err := finishAround(ctx, b.Store, b.Location, nil); err != nil {
		return nil, err
	}
	found, tag, err := b.headObject(ctx)
	if err != nil || tag == draft.Draft {
		return found, err
	}
	if found[""] != base[""] {
		return nil, store.ErrConflict
	}
	f, size, err := b.OpenDraft(draft)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	etag, err := b.bucket.Put(ctx, b.Location, store.Upload{Body: f, Size: size, IfETag: base[""], Tag: draft.Draft})
	if errors.Is(err, fs.ErrPermission) {
		err = untouched(err)
	}
	return Identity{"": etag}, err
}
