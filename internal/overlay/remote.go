package overlay

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/parquetfs/parquetfs/internal/store"
)

// Objects is the part of a store.Store that replaces remote objects.
type Objects interface {
	Head(ctx context.Context, location string) (etag, tag string, err error)
	Upload(ctx context.Context, location string, r io.ReaderAt, size int64, ifETag, tag string) (etag string, err error)
}

// remoteTarget is one object in S3. Its fingerprint is its ETag, and an upload
// is tagged with its draft's name, by which it is known if the answer is lost.
type remoteTarget struct {
	objects  Objects
	location string
	dir      string
}

func (t *remoteTarget) distrust()                    {}
func (t *remoteTarget) sync(identity) error          { return nil }
func (t *remoteTarget) draftDir(bool) string         { return t.dir }
func (t *remoteTarget) adopt(string) (string, error) { return "", nil }

// model keeps a draft, which never leaves staging, as private as the journal.
func (t *remoteTarget) model(string) os.FileInfo {
	info, _ := os.Stat(filepath.Join(t.dir, headName))
	return info
}

func (t *remoteTarget) head() (found identity, tag string, err error) {
	etag, tag, err := t.objects.Head(context.Background(), t.location)
	if errors.Is(err, os.ErrNotExist) {
		return identity{}, "", nil
	}
	return identity{"": etag}, tag, err
}

func (t *remoteTarget) identify() (identity, error) {
	found, _, err := t.head()
	return found, err
}

func (t *remoteTarget) install(base identity, p *plan) (identity, error) {
	if len(p.Files) != 1 {
		return nil, errors.New("a remote source must be one object")
	}
	draft := p.Files[0].Draft
	found, tag, err := t.head()
	if err != nil || tag == draft {
		return found, err
	}
	if found[""] != base[""] {
		return nil, ErrConflict
	}
	etag, err := t.upload(draft, base[""])
	if errors.Is(err, store.ErrConflict) {
		return nil, ErrConflict
	}
	return identity{"": etag}, err
}

func (t *remoteTarget) upload(draft, ifETag string) (etag string, err error) {
	f, err := os.Open(filepath.Join(t.dir, draft))
	if err != nil {
		return "", err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return "", err
	}
	return t.objects.Upload(context.Background(), t.location, f, info.Size(), ifETag, draft)
}
