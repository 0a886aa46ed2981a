package overlay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"testing"

	"github.com/parquetfs/parquetfs/internal/store"
)

// fakeObject is an S3 object kept in a local file.
type fakeObject struct {
	path      string
	etag, tag string
	uploads   int
	// The next upload fails before it takes effect, or after.
	failBefore, failAfter error
}

func (f *fakeObject) Head(context.Context, string) (etag, tag string, err error) {
	_, err = os.Stat(f.path)
	return f.etag, f.tag, err
}

func (f *fakeObject) Upload(_ context.Context, _ string, r io.ReaderAt, size int64, ifETag, tag string) (string, error) {
	before, after := f.failBefore, f.failAfter
	f.failBefore, f.failAfter = nil, nil
	if ifETag != f.etag {
		before = store.ErrConflict
	}
	if before != nil {
		return "", before
	}
	data, err := io.ReadAll(io.NewSectionReader(r, 0, size))
	f.uploads++
	f.etag, f.tag = fmt.Sprint(f.uploads), tag
	return f.etag, errors.Join(err, os.WriteFile(f.path, data, 0o600), after)
}

func TestFailedUploadLandsExactlyOnce(t *testing.T) {
	reset := errors.New("connection reset")
	for _, answerLost := range []bool{false, true} {
		for _, killed := range []bool{false, true} {
			object := &fakeObject{path: sourceIn(t.TempDir())}
			c := Config{Source: "s3://bucket/t.parquet", Open: fakeOpener(object.path, false), Create: true, CacheDir: t.TempDir(), Objects: object}
			s := start(t, c)
			s.writeFile("first", "1")
			if answerLost {
				object.failAfter = reset
			} else {
				object.failBefore = reset
			}
			_, err := s.Commit()
			wantError(t, err, "connection reset", "edits are kept")
			s.writeFile("second", "2")
			if killed {
				s.kill()
				if waiting, err := Await(c.Source, c.CacheDir); !waiting || err != nil {
					t.Errorf("waiting is %v (%v)", waiting, err)
				}
				s = start(t, c)
			}
			s.close()
			s = start(t, c)
			s.wantFile("first", "1")
			s.wantFile("second", "2")
			if object.uploads != 3 {
				t.Errorf("got %d uploads, want one to create the object and one for each commit", object.uploads)
			}
		}
	}
}
