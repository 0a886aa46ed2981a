package source_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/parquetfs/parquetfs/internal/job"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/option"
)

// stallingServer serves a table of 600 empty files, a link and a large file, whose
// bytes keep the other columns out of the request for the footer.
type stallingServer struct {
	url   string
	big   []byte
	stuck chan struct{} // hears of each request that waits
	hold  atomic.Pointer[chan struct{}]
}

func newStallingServer(t *testing.T) *stallingServer {
	s := &stallingServer{big: make([]byte, 4<<20), stuck: make(chan struct{}, 1000)}
	testutil.Must(rand.NewChaCha8([32]byte{}).Read(s.big))
	dir, served := t.TempDir(), t.TempDir()
	for i := range 600 {
		testutil.Check(t, os.WriteFile(filepath.Join(dir, fmt.Sprint("a", i)), nil, 0o644))
	}
	testutil.Check(t, errors.Join(os.WriteFile(filepath.Join(dir, "big"), s.big, 0o644), os.Symlink("big", filepath.Join(dir, "alias"))))
	testutil.Must(job.Pack(t.Context(), dir, filepath.Join(served, "t.parquet"), job.Options{Write: option.Write{RowGroupSize: 1 << 20}}))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if hold := s.hold.Load(); hold != nil {
			s.stuck <- struct{}{}
			<-*hold
		}
		http.FileServer(http.Dir(served)).ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	s.url = server.URL + "/t.parquet"
	return s
}

// interrupt ends a call's context once the server has left it waiting, and lets
// the server go on only when the call has returned.
func (s *stallingServer) interrupt(t *testing.T, call func(context.Context) error) {
	t.Helper()
	hold := make(chan struct{})
	for len(s.stuck) > 0 {
		<-s.stuck
	}
	s.hold.Store(&hold)
	defer close(hold)
	defer s.hold.Store(nil)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- call(ctx) }()
	select {
	case <-s.stuck:
	case err := <-done:
		t.Fatalf("the call needed no server, and gave %v", err)
	}
	cancel()
	select {
	case err := <-done:
		if !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v", err)
		}
	case <-time.After(10 * time.Second):
		t.Fatal("the call is still stuck")
	}
}

func second[T any](_ T, err error) error { return err }

func TestACallThatIsStuckOnAServerCanBeInterrupted(t *testing.T) {
	server := newStallingServer(t)
	open := func(t *testing.T) *source.Source {
		s := testutil.Must(source.Open([]string{server.url}, option.Read{CacheDir: t.TempDir()}))
		t.Cleanup(func() { _ = s.Close() })
		return s
	}
	first := open(t)
	big, alias := testutil.Must(first.Resolve(t.Context(), "big")), testutil.Must(first.Resolve(t.Context(), "alias"))
	entries := testutil.Must(view.Entries(context.Background(), first, view.Root))
	var touched atomic.Bool
	buffer := make([]byte, 1000)
	for name, call := range map[string]func(context.Context, *source.Source) error{
		"Lookup":   func(ctx context.Context, s *source.Source) error { return second(s.Lookup(ctx, view.Root, "big")) },
		"Resolve":  func(ctx context.Context, s *source.Source) error { return second(s.Resolve(ctx, "big")) },
		"Stat":     func(ctx context.Context, s *source.Source) error { return second(s.Stat(ctx, big)) },
		"ReadAt":   func(ctx context.Context, s *source.Source) error { return second(s.ReadAt(ctx, big, buffer, 0)) },
		"Readlink": func(ctx context.Context, s *source.Source) error { return second(s.Readlink(ctx, alias)) },
		"Xattrs":   func(ctx context.Context, s *source.Source) error { return second(s.Xattrs(ctx, view.Root)) },
		"Xattr":    func(ctx context.Context, s *source.Source) error { return second(s.Xattr(ctx, big, "user.mime_type")) },
		"Checksum": func(ctx context.Context, s *source.Source) error { return second(s.Checksum(ctx, big)) },
		"Verify":   func(ctx context.Context, s *source.Source) error { return s.Verify(ctx, big) },
		"List": func(ctx context.Context, s *source.Source) error {
			return s.List(ctx, view.Root, 0, func(view.Entry) bool { return touched.Swap(true) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := open(t)
			server.interrupt(t, func(ctx context.Context) error { return call(ctx, s) })
			if got, err := io.ReadAll(view.Content(t.Context(), s, big, 1<<20)); err != nil || !bytes.Equal(got, server.big[:1<<20]) {
				t.Errorf("afterwards, a read gives wrong bytes, or %v", err)
			}
			if got, err := view.Entries(t.Context(), s, view.Root); err != nil || len(got) != 602 || !slices.Equal(got, entries) {
				t.Errorf("afterwards, a listing gives %d entries and %v", len(got), err)
			}
		})
	}
	if touched.Load() || !bytes.Equal(buffer, make([]byte, 1000)) {
		t.Error("a call that was given up on still yielded, or filled its caller's buffer")
	}
}

type discard struct{ io.Writer }

func (discard) Finish(string) error { return nil }

func createNothing() (view.Output, error) { return discard{io.Discard}, nil }

func TestAWriteThatIsStuckOnAServerCanBeInterrupted(t *testing.T) {
	server := newStallingServer(t)
	writable := testutil.Must(source.OpenWritable(server.url, option.Read{CacheDir: t.TempDir()}, option.Write{}))
	defer writable.Close()
	version := testutil.Must(writable.Open(nil))
	edits := view.Edits{Removed: []view.ID{testutil.Must(version.Lookup(t.Context(), view.Root, "a0"))}}
	server.interrupt(t, func(ctx context.Context) error { return second(version.Write(ctx, edits, createNothing)) })
	testutil.Must(version.Write(t.Context(), edits, createNothing))
}

func TestALocalTableWithRemoteReferencesCanBeInterrupted(t *testing.T) {
	server := newStallingServer(t)
	image := &parquet.Node{Name: "image", Children: []*parquet.Node{
		{Name: "bytes", Type: parquet.ByteArray, Repetition: parquet.Optional},
		{Name: "path", Type: parquet.ByteArray, Repetition: parquet.Optional, Annotation: parquet.AsString},
	}}
	var out bytes.Buffer
	w := testutil.Must(parquet.NewWriter(&out, testutil.Must(parquet.NewSchema(image)), parquet.WriterOptions{}))
	for i := range 8 { // opening tries the first few
		testutil.Check(t, w.Column(w.Schema().Find("image.bytes")).Append(parquet.Entry{}))
		testutil.Check(t, w.Column(w.Schema().Find("image.path")).Append(parquet.Entry{Def: 1, Value: fmt.Appendf(nil, "%s?%d", server.url, i)}))
	}
	location := filepath.Join(t.TempDir(), "t.parquet")
	testutil.Check(t, errors.Join(w.Close(), os.WriteFile(location, out.Bytes(), 0o644)))
	read := option.Read{CacheDir: t.TempDir(), AllowExternal: []string{strings.TrimSuffix(server.url, "t.parquet")}}
	writable := testutil.Must(source.OpenWritable(location, read, option.Write{}))
	defer writable.Close()
	version := testutil.Must(writable.Open(nil))
	var entries []view.Entry
	testutil.Check(t, view.Walk(t.Context(), version, view.Root, ".", func(_ string, e view.Entry) error {
		if e.Type == syscall.S_IFREG {
			entries = append(entries, e)
		}
		return nil
	}))

	rename := view.Proposal{Action: view.Move, Path: "renamed", From: entries[7].ID, Type: syscall.S_IFREG}
	server.interrupt(t, func(ctx context.Context) error { return version.Allow(ctx, rename) })
	testutil.Check(t, version.Allow(t.Context(), rename))
	server.interrupt(t, func(ctx context.Context) error { return second(version.Stat(ctx, entries[6].ID)) })
}

// cancelling is endless zeros. Its second read ends a context.
type cancelling struct {
	cancel func()
	reads  atomic.Int64
}

func (c *cancelling) ReadAt(p []byte, _ int64) (int, error) {
	if c.reads.Add(1) == 2 {
		c.cancel()
	}
	clear(p)
	return len(p), nil
}

func TestAWriteStopsInTheMiddleOfALargeFile(t *testing.T) {
	writable := testutil.Must(source.OpenWritable(testutil.Testdata("format1", "file.parquet"), option.Read{CacheDir: t.TempDir()}, option.Write{}))
	defer writable.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	content := &cancelling{cancel: cancel}
	put := view.Put{Path: "large", Attr: view.Attr{Mode: syscall.S_IFREG, Size: 256 << 20}, Content: content}
	_, err := testutil.Must(writable.Open(nil)).Write(ctx, view.Edits{Put: []view.Put{put}}, createNothing)
	if !errors.Is(err, context.Canceled) || content.reads.Load() > 20 {
		t.Errorf("got %v after %d reads", err, content.reads.Load())
	}
}

func TestALocalSourceAllocatesNothingToBeInterruptible(t *testing.T) {
	s := testutil.Must(source.Open([]string{testutil.Testdata("tables", "hf_image_named.parquet")}, option.Read{CacheDir: t.TempDir()}))
	defer s.Close()
	ctx := t.Context()
	name := testutil.Must(view.Entries(ctx, s, view.Root))[0].Name
	if count := testing.AllocsPerRun(100, func() {
		testutil.Must(s.Stat(ctx, testutil.Must(s.Lookup(ctx, view.Root, name))))
		testutil.Must(s.Xattrs(ctx, view.Root))
		_, _ = s.ReadAt(ctx, view.Root, nil, 0)
		_, _ = s.Readlink(ctx, view.Root)
	}); count > 0 {
		t.Errorf("%v allocations", count)
	}
}
