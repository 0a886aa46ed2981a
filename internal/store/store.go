// Package store opens, lists and puts files, wherever they are kept. A location is a
// path or an http://, https://, s3:// or hf:// URL. Each kind has a Backend in a
// package below this one, which registers itself when it is imported.
//
// An Object is one version of a file: a read gives that version's bytes or an
// error that matches ErrChanged, never a mix. The backends for servers share package
// remote, which fetches and caches their bytes.
//
// A table may come from anyone, so its external references go through a Policy
// before anything is touched. No error holds a token, a password or a URL's query.
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/parquetfs/parquetfs/internal/cache"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/option"
)

var (
	// ErrChanged means that the version that was opened is gone.
	ErrChanged = errors.New("it has changed since it was opened; open or mount it again")
	// ErrIsDir means that a location is a directory or an S3 prefix.
	ErrIsDir = errors.New("it is a directory")
	// ErrConflict means that a conditional write lost to another writer.
	ErrConflict = errors.New("another writer has created, replaced or removed it")
)

// Config tunes a Store. Each zero value is a default.
type Config struct {
	// CacheDir holds remote bytes: parquetfs in the user's cache directory.
	CacheDir string
	// DiskCacheSize bounds those bytes: 1 GiB.
	DiskCacheSize int64
	// Timeout is how long a connection may stay silent: 15 s.
	Timeout time.Duration
	// Backoff is the wait before the first retry, and doubles: 200 ms.
	Backoff time.Duration
	// HTTPClient, unless nil, makes every request.
	HTTPClient *http.Client
	// Notify receives one-line notices, from any goroutine.
	Notify func(message string)
}

// ConfigFor returns the settings that a user's options give.
func ConfigFor(o option.Read) Config {
	return Config{CacheDir: o.CacheDir, DiskCacheSize: o.DiskCacheSize, HTTPClient: o.HTTPClient, Notify: o.Notify}
}

// Info describes an Object.
type Info struct {
	Location string // for messages
	Size     int64
	// ModTime of a remote object differs from version to version, in whole seconds.
	// Where the server's own does not, it is derived from the version.
	ModTime time.Time
	// Version changes whenever the bytes may have, and for a local file also
	// with a rename or chmod. It covers the length. With the absolute location, it can key an index.
	Version string
	ETag    string // as the server sent it, quotes included; "" for a local file
}

// Object is one version of a file. It is safe for concurrent use.
type Object interface {
	io.ReaderAt
	Info() Info
	// WillRead hints that a range is about to be read, so that it can be
	// fetched in one request.
	WillRead(off, n int64)
	// WillReadAmong is WillRead for a range inside a group of ranges that may be
	// wanted later. If it takes a request, the whole group comes with that.
	WillReadAmong(off, n, groupOff, groupN int64)
	// CopyTo writes a range to w. If w has a method File() *os.File that is not
	// nil, the bytes may go straight to that file, at its position.
	CopyTo(w io.Writer, off, n int64) error
	Close() error
}

// Store opens locations, and holds what their objects share. It is safe for
// concurrent use.
type Store struct {
	config Config
	memory *cache.Cache    // nil if there is no budget
	ctx    context.Context // ends with Close
	cancel context.CancelFunc

	backends   sync.Map // of Backend, by scheme
	shared     sync.Map // see Shared
	grants     sync.Map // of *Access, by folder
	references referencePool

	unconditional atomic.Bool
}

// CacheDir returns the directory that the user chose or, for "", the default.
func CacheDir(chosen string) (string, error) {
	if chosen != "" {
		return chosen, nil
	}
	user, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("%w: give %v", err, setting.CacheDir)
	}
	return filepath.Join(user, "parquetfs"), nil
}

// New returns a Store. It touches neither the disk nor the network.
func New(c Config) *Store {
	c.CacheDir, _ = CacheDir(c.CacheDir) // without one, nothing is kept on disk
	c.DiskCacheSize = cmp.Or(c.DiskCacheSize, 1<<30)
	c.Timeout = cmp.Or(c.Timeout, 15*time.Second)
	c.Backoff = cmp.Or(c.Backoff, 200*time.Millisecond)
	if c.Notify == nil {
		c.Notify = func(string) {}
	}
	s := &Store{config: c}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

// Context ends when the store is closed.
func (s *Store) Context() context.Context { return s.ctx }

// Config returns the store's settings, with the defaults filled in.
func (s *Store) Config() Config { return s.config }

// KeepWithin has remote bytes take their memory from a cache. Call it before anything is opened.
func (s *Store) KeepWithin(memory *cache.Cache) { s.memory = memory }

// Memory returns what KeepWithin was given, or nil.
func (s *Store) Memory() *cache.Cache { return s.memory }

// Close ends all requests and releases every descriptor. Objects fail after it.
func (s *Store) Close() error {
	s.cancel()
	var err error
	for _, parts := range []*sync.Map{&s.shared, &s.backends} {
		for _, part := range parts.Range {
			if closer, ok := part.(io.Closer); ok {
				err = errors.Join(err, closer.Close())
			}
		}
	}
	return err
}

// Error is an error that names the location at which it arose.
type Error struct {
	Location string // as Display gives it
	Err      error
}

func (e *Error) Error() string { return e.Location + ": " + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Failure puts a location, fit for messages, before an error.
func Failure(location string, err error) error { return &Error{Display(location), err} }

// Clip shortens a read to the end of an object. The error is what ReadAt
// returns once it has filled the result.
func Clip(p []byte, off int64, info *Info) ([]byte, error) {
	switch {
	case off < 0:
		return nil, fmt.Errorf("%s: read at negative offset %d", info.Location, off)
	case off >= info.Size && len(p) > 0:
		return nil, io.EOF
	case int64(len(p)) > info.Size-off && len(p) > 0:
		return p[:info.Size-off], io.EOF
	}
	return p, nil
}

// CopyBuffered is CopyTo by way of memory.
func CopyBuffered(w io.Writer, o Object, off, n int64) error {
	if err := CheckRange(o.Info(), off, n); err != nil {
		return err
	}
	o.WillRead(off, n)
	buffer := make([]byte, min(n, 1<<20))
	for end := off + n; off < end; off += int64(len(buffer)) {
		buffer = buffer[:min(end-off, int64(len(buffer)))]
		if _, err := o.ReadAt(buffer, off); err != nil {
			return err
		}
		if _, err := w.Write(buffer); err != nil {
			return err
		}
	}
	return nil
}

// CheckRange fails for a range that is not wholly inside an object.
func CheckRange(info Info, off, n int64) error {
	if off < 0 || n < 0 || n > info.Size-off {
		return fmt.Errorf("%s: %d bytes at offset %d lie outside its %d bytes: %w", info.Location, n, off, info.Size, io.ErrUnexpectedEOF)
	}
	return nil
}

// KeepReadable keeps a local object's descriptor until the object is closed, so that it
// stays readable when its file is replaced or removed. It does nothing for a
// remote object.
func KeepReadable(object Object) error {
	if o, ok := object.(interface{ KeepReadable() error }); ok {
		return o.KeepReadable()
	}
	return nil
}
