package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/parquetfs/parquetfs/internal/sys"
)

// s3Target is one object. Its fingerprint is its ETag, and an upload is tagged
// with its draft's name, by which it is known if the answer is lost.
type s3Target struct {
	store         *Store
	location, dir string
	// writeOnly takes a refusal to look for absence: without the right to list, a
	// missing object is a 403. The upload's own condition still holds.
	writeOnly bool
	disk      sys.Disk
}

func (s s3Scheme) target(location, dir string, disk sys.Disk) (Target, error) {
	s.copyNotes(location)
	return &s3Target{store: s.Store, location: location, dir: dir, disk: disk}, nil
}

func (t *s3Target) Distrust()                            {}
func (t *s3Target) Sync(Identity) error                  { return nil }
func (t *s3Target) DraftDir(bool) string                 { return t.dir }
func (t *s3Target) model(string) os.FileInfo             { return nil } // dir is private
func (t *s3Target) fingerprint(*os.File) (string, error) { return "", nil }

func (t *s3Target) head(ctx context.Context) (found Identity, tag string, err error) {
	etag, tag, err := t.store.Head(ctx, t.location)
	if errors.Is(err, fs.ErrNotExist) || t.writeOnly && errors.Is(err, fs.ErrPermission) {
		return Identity{}, "", nil
	}
	return Identity{"": etag}, tag, err
}

func (t *s3Target) Identify(ctx context.Context) (Identity, error) {
	found, _, err := t.head(ctx)
	return found, err
}

func (t *s3Target) Publish(ctx context.Context, base Identity, c Change) (Identity, error) {
	if len(c.Files) != 1 {
		return nil, errors.New("a remote source must be one object")
	}
	draft := c.Files[0].Draft
	found, tag, err := t.head(ctx)
	if err != nil || tag == draft {
		return found, err
	}
	if found[""] != base[""] {
		return nil, ErrConflict
	}
	f, err := t.disk.Open(filepath.Join(t.dir, draft))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.File().Stat()
	if err != nil {
		return nil, err
	}
	etag, err := t.store.Upload(ctx, t.location, f, info.Size(), base[""], draft)
	return Identity{"": etag}, err
}

// prepare finds what is wrong with a job's output now, not after the packing.
func (t *s3Target) prepare(ctx context.Context) (Identity, error) {
	client, at, err := t.store.locateS3(t.location)
	if err != nil {
		return nil, err
	}
	if at.isFolder() {
		return nil, fmt.Errorf("%w; name an object, as in s3://BUCKET/table.parquet", ErrIsDir)
	}
	t.writeOnly = true
	found, err := t.Identify(ctx)
	if err == nil && len(found) == 0 {
		if err := client.List(ctx, at, func(string, string, int64, time.Time) bool { return false }); errors.Is(err, fs.ErrNotExist) {
			return nil, err // a misspelt bucket
		}
	}
	return found, err
}
