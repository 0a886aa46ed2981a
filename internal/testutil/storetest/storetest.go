// Package storetest has what the tests of the store, its backends and publish share.
package storetest

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/store"
	_ "github.com/parquetfs/parquetfs/internal/store/local" // paths
	_ "github.com/parquetfs/parquetfs/internal/store/web"   // http://
	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

func WantIs(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got error %v, want %v", err, want)
	}
}

// WantError also checks that the error holds nothing that a test called secret.
func WantError(t testing.TB, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "secret") || errors.Is(err, io.EOF) {
		t.Errorf("got error %v, want one with %q", err, part)
	}
}

func RandomBytes(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func NewStore(t testing.TB, c store.Config) *store.Store {
	if c.CacheDir == "" {
		c.CacheDir = filepath.Join(t.TempDir(), "cache")
	}
	c.Backoff = time.Millisecond
	s := store.New(c)
	t.Cleanup(func() { testutil.Check(t, s.Close()) })
	return s
}

func WriteFile(t testing.TB, path string, data []byte) string {
	t.Helper()
	testutil.Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	testutil.Check(t, os.WriteFile(path, data, 0o644))
	return path
}

func WantRange(t testing.TB, o store.Object, data []byte, off, n int) {
	t.Helper()
	got := make([]byte, n)
	if count, err := o.ReadAt(got, int64(off)); count != n || err != nil || !bytes.Equal(got, data[off:off+n]) {
		t.Errorf("%d bytes at %d: got %d, equal %t, error %v", n, off, count, bytes.Equal(got, data[off:off+n]), err)
	}
}

func ReadError(o store.Object, off int64) error {
	_, err := o.ReadAt(make([]byte, 100), off)
	return err
}

func PathsOf(listed []store.Listed) (paths []string) {
	for _, entry := range listed {
		paths = append(paths, entry.Path)
	}
	return paths
}

func Fill(t testing.TB, d *publish.Output, name string, data []byte) *publish.Output {
	t.Helper()
	output, err := d.Create()
	testutil.Check(t, err)
	testutil.Must(output.Write(data))
	testutil.Check(t, output.Finish(name))
	return d
}

func Open(t testing.TB, location string) store.Object {
	t.Helper()
	o, err := NewStore(t, store.Config{}).Open(location)
	testutil.Check(t, err)
	return o
}

// Unsynced is a disk for tests that lose processes but never the machine, and so need not wait for it.
type Unsynced struct{ sys.OS }

func (Unsynced) Sync(string) error { return nil }

func (d Unsynced) Create(path string, perm os.FileMode) (sys.File, error) {
	f, err := d.OS.Create(path, perm)
	if err != nil {
		return nil, err
	}
	return unsyncedFile{f}, nil
}

type diskFile = sys.File

type unsyncedFile struct{ diskFile }

func (unsyncedFile) Sync() error { return nil }
