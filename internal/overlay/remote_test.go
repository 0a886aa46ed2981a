package overlay

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/store/remote"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/edittest"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/option"
)

// fakeObject is one S3 object. Like the real thing it keeps only its last version,
// and checks the ETag of every read and write.
type fakeObject struct {
	mu        sync.Mutex
	data      []byte
	etag, tag string
	uploads   int
	// The next upload fails before it takes effect, or after.
	failBefore, failAfter error
	// afterUpload runs before an upload is answered, and beforeGet before a read is.
	afterUpload, beforeGet func()
	refused                chan struct{} // hears of a read of an old version
}

func newFakeObject() *fakeObject {
	f := &fakeObject{refused: make(chan struct{}, 1000)}
	store.Register("s3", func(s *store.Store) store.Backend { return fakeBucket{f, s} })
	return f
}

// config starts with nothing cached. Its journal is in dir.
func (f *fakeObject) config(t *testing.T, dir string) Config {
	const location = "s3://bucket/t.parquet"
	tables, err := source.OpenWritable(location, option.Read{CacheDir: t.TempDir()}, option.Write{RowGroupSize: 1 << 20})
	testutil.Check(t, err)
	t.Cleanup(func() { _ = tables.Close() })
	return Config{Source: location, Open: tables.Open, Create: true, CacheDir: dir, Store: tables.Store()}
}

type fakeBucket struct {
	*fakeObject
	store *store.Store
}

func (b fakeBucket) Open(location string, _ *store.Referral) (store.Object, error) {
	return remote.Of(b.store).Open(location, b.get, "")
}

func (f *fakeObject) get(_ context.Context, byteRange, ifETag string) (*remote.Response, error) {
	f.mu.Lock()
	hook := f.beforeGet
	f.mu.Unlock()
	if hook != nil {
		hook()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.data == nil {
		return nil, &remote.StatusError{Code: http.StatusNotFound}
	}
	if ifETag != "" && ifETag != f.etag {
		f.refused <- struct{}{}
		return nil, &remote.StatusError{Code: http.StatusPreconditionFailed}
	}
	first, last := 0, len(f.data)-1
	_, _ = fmt.Sscanf(byteRange, "bytes=%d-%d", &first, &last)
	if first < 0 {
		first = max(0, len(f.data)+first)
	}
	return &remote.Response{
		Body: io.NopCloser(bytes.NewReader(f.data[first : last+1])), Length: int64(last + 1 - first),
		ContentRange: fmt.Sprintf("bytes %d-%d/%d", first, last, len(f.data)), ETag: f.etag,
	}, nil
}

func (f *fakeObject) List(string) ([]store.Listed, error) { return nil, fs.ErrNotExist }

func (f *fakeObject) Head(_ context.Context, location string) (etag, tag string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.data == nil || store.Base(location) == store.MarkerName {
		err = &remote.StatusError{Code: http.StatusNotFound}
	}
	return f.etag, f.tag, err
}

func (f *fakeObject) Delete(context.Context, string, string) error { return errors.ErrUnsupported }

func (f *fakeObject) CheckWritable(context.Context, string, bool) error { return nil }

func (f *fakeObject) Put(ctx context.Context, _ string, what store.Upload) (string, error) {
	before, after := f.failBefore, f.failAfter
	f.failBefore, f.failAfter = nil, nil
	if what.IfETag != f.etag {
		before = store.ErrConflict
	}
	if what.Guard != nil {
		before = cmp.Or(before, what.Guard(ctx))
	}
	if before != nil {
		return "", before
	}
	data, err := io.ReadAll(io.NewSectionReader(what.Body, 0, what.Size))
	f.mu.Lock()
	f.uploads++
	f.data, f.etag, f.tag = data, fmt.Sprint(f.uploads), what.Tag
	f.mu.Unlock()
	if f.afterUpload != nil {
		f.afterUpload()
	}
	return f.etag, cmp.Or(err, after)
}

func TestFailedUploadLandsExactlyOnce(t *testing.T) {
	reset := errors.New("connection reset")
	for _, answerLost := range []bool{false, true} {
		for _, killed := range []bool{false, true} {
			object := newFakeObject()
			c := object.config(t, t.TempDir())
			s := start(t, c)
			s.writeFile("first", "1")
			if answerLost {
				object.failAfter = reset
			} else {
				object.failBefore = reset
			}
			_, err := s.Commit(t.Context(), "")
			testutil.WantError(t, err, "connection reset", "edits are kept")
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

// uncachedTable is a table that keeps no byte of its version: every read fails
// once the object has been replaced, as an uncached one does.
type uncachedTable struct {
	view.Table
	object *fakeObject
	etag   string
}

func (u uncachedTable) get(ctx context.Context) error {
	_, err := u.object.get(ctx, "bytes=0-0", u.etag)
	return err
}

func (u uncachedTable) Lookup(ctx context.Context, dir view.ID, name string) (view.ID, error) {
	if err := u.get(ctx); err != nil {
		return 0, err
	}
	return u.Table.Lookup(ctx, dir, name)
}

func (u uncachedTable) List(ctx context.Context, dir view.ID, from uint64, yield func(view.Entry) bool) error {
	if err := u.get(ctx); err != nil {
		return err
	}
	return u.Table.List(ctx, dir, from, yield)
}

func (u uncachedTable) ReadAt(ctx context.Context, id view.ID, p []byte, off int64) (int, error) {
	if err := u.get(ctx); err != nil {
		return 0, err
	}
	return u.Table.ReadAt(ctx, id, p, off)
}

// startUncached opens an object with the files a, b and d/c, which hold what it returns.
func startUncached(t *testing.T) (*driver, *fakeObject, string) {
	object, dir := newFakeObject(), t.TempDir()
	noise := make([]byte, 2*copySize+5)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	s := start(t, object.config(t, dir))
	s.do(edittest.Op{Kind: edittest.Mkdir, Path: "d"})
	for _, name := range []string{"a", "b", "d/c"} {
		s.writeFile(name, string(noise))
	}
	s.close()
	c := object.config(t, dir)
	open := c.Open
	c.Open = func(state []byte) (view.Table, error) {
		table, err := open(state)
		return uncachedTable{table, object, object.etag}, err
	}
	return start(t, c), object, string(noise)
}

func TestWhatIsOpenOutlivesAnUpload(t *testing.T) {
	s, _, want := startUncached(t)
	listing := testutil.Must(s.List(t.Context(), view.Root))
	defer listing.Close()
	s.do(edittest.Op{Kind: edittest.Hold, Path: "a"}, edittest.Op{Kind: edittest.Unlink, Path: "a"})
	for _, name := range []string{"x", "y"} {
		s.writeFile(name, "new")
		s.commit()
		if got := s.content(testutil.Must(s.Stat(s.held[0]))); string(got) != want {
			t.Error("the unlinked file has changed")
		}
	}
	var names []string
	testutil.Check(t, listing.From(t.Context(), 0, func(e view.Entry) bool {
		names = append(names, e.Name)
		return true
	}))
	if !slices.Equal(names, []string{"a", "b", "d"}) {
		t.Errorf("listed %q", names)
	}
}

func TestReadsWaitForTheUploadedVersion(t *testing.T) {
	s, object, want := startUncached(t)
	s.do(edittest.Op{Kind: edittest.Hold, Path: "b"})
	s.writeFile("x", "new")
	var readers sync.WaitGroup
	object.afterUpload = func() {
		for _, name := range []string{"b", "d/c"} {
			readers.Go(func() {
				if got, err := s.readFile(name); got != want {
					t.Errorf("%s has %d bytes (%v)", name, len(got), err)
				}
			})
			<-object.refused
		}
		readers.Go(func() {
			if entries := s.entries(view.Root); len(entries) != 4 {
				t.Errorf("listed %v", entries)
			}
		})
		<-object.refused
	}
	s.commit()
	readers.Wait()
}

func TestASlowTableHoldsUpOnlyItsOwnCaller(t *testing.T) {
	for name, slow := range map[string]func(*driver) error{
		"lookup": func(s *driver) error { _, err := s.find("b"); return err },
		"create": func(s *driver) error { return s.apply(edittest.Op{Kind: edittest.Create, Path: "new"}) },
		"rename": func(s *driver) error { return s.apply(edittest.Op{Kind: edittest.Rename, Path: "d", Name: "e"}) },
		"commit": func(s *driver) error { _, err := s.Commit(t.Context(), ""); return err },
	} {
		t.Run(name, func(t *testing.T) {
			s, object, _ := startUncached(t)
			s.do(edittest.Op{Kind: edittest.Hold, Path: "a"}, edittest.Op{Kind: edittest.WriteHeld, Data: []byte("x")})
			// Were the tree locked meanwhile, this write would never return.
			writes := 0
			object.beforeGet = func() {
				done := make(chan error)
				go func() { done <- s.WriteAt(s.held[0], []byte("y"), 1) }()
				if err := <-done; err != nil {
					t.Error(err)
				}
				object.mu.Lock()
				defer object.mu.Unlock()
				writes++
				if name == "commit" {
					object.beforeGet = nil // after the switch, the write needs the table too
				}
			}
			testutil.Check(t, slow(s))
			if writes == 0 {
				t.Error("the table was not read")
			}
		})
	}
}

func TestACancelledCommitLosesNothing(t *testing.T) {
	s := start(t, parquets[0].config(t, sourceIn(t.TempDir())))
	s.writeFile("f", "kept")
	ctx, cancel := context.WithCancel(t.Context())
	s.duringWrite = cancel
	if _, err := s.Commit(ctx, ""); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	if !s.commit().Changed {
		t.Error("the edit was no longer waiting")
	}
	s.wantFile("f", "kept")
}
