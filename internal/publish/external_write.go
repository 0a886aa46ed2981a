package publish

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/view"
)

// Externals writes the external files of a local table's next version. They wait as
// drafts until Publish, which must come before the table's own. The caller holds the
// table's lock. It is not safe for concurrent use.
type Externals struct {
	store   *store.Store
	disk    sys.Disk
	table   *localCommitter
	sharded bool

	ctx     context.Context
	folders map[string]*externalDraft
	written int64
	err     error
}

// externalDraft is what a version adds to one folder.
type externalDraft struct {
	path   string
	drafts string      // a hidden folder in it
	model  fs.FileInfo // whose mode and owner the files take; nil for a new table
	// isNew has every file that the version has added, and is false for one that was
	// there already.
	isNew map[[sha256.Size]byte]bool
}

// ErrRemoteExternals is the refusal to write external files anywhere but on disk.
var ErrRemoteExternals = errors.New("external files are written only beside a table on disk")

// NewExternals is for a commit to a source. Nothing is touched yet.
func NewExternals(s *store.Store, path string, sharded bool) *Externals {
	if resolved, err := store.Resolve(path); err == nil {
		path = resolved
	}
	return &Externals{store: s, disk: sys.OS{}, table: &localCommitter{source: path, like: path}, sharded: sharded}
}

// Externals starts the external files of a job's output, and creates their folder.
// The caller closes them once the output is in place.
func (d *Output) Externals(ctx context.Context, s *store.Store) (e *Externals, folder string, err error) {
	if d.local == nil {
		return nil, "", d.failure(ErrRemoteExternals)
	}
	if err := d.hold(); err != nil {
		return nil, "", err
	}
	e = &Externals{store: s, disk: sys.OS{}, table: d.local, sharded: d.scratch != ""}
	folder = store.ExternalFolder(d.path, false)
	if e.sharded {
		folder = filepath.Join(d.path, store.ExternalOfShards)
	}
	e.Begin(ctx)
	_, err = e.folderFor("")
	if err != nil {
		e.Close()
	}
	return e, folder, err
}

// Begin starts a version, whose work stops when ctx ends.
func (e *Externals) Begin(ctx context.Context) {
	e.ctx, e.folders, e.written, e.err = ctx, map[string]*externalDraft{}, 0, nil
}

func (e *Externals) folderFor(shard string) (*externalDraft, error) {
	path := store.ExternalFolder(e.table.source, false)
	if e.sharded {
		path = store.ExternalFolder(filepath.Join(e.table.source, cmp.Or(shard, "shard")), true)
	}
	if e.folders[path] != nil {
		return e.folders[path], nil
	}
	d := &externalDraft{path: path, drafts: filepath.Join(path, newDraftName()), model: e.table.model(shard), isNew: map[[sha256.Size]byte]bool{}}
	if err := e.makeFolder(path, d.model); err != nil {
		return nil, store.Failure(path, store.WithoutPath(err))
	}
	e.folders[path] = d
	return d, e.disk.Mkdir(d.drafts, 0o700)
}

// folderLike is a folder that whoever can read a file may enter.
type folderLike struct {
	fs.FileInfo
	inherited fs.FileMode
}

func (f folderLike) Mode() fs.FileMode {
	perm := f.FileInfo.Mode().Perm() & 0o666
	return fs.ModeDir | f.inherited | 0o700 | perm | perm&0o444>>2
}

func (e *Externals) makeFolder(path string, model fs.FileInfo) error {
	err := e.disk.Mkdir(path, 0o777)
	if errors.Is(err, fs.ErrExist) {
		info, err := os.Stat(path)
		if _, gone := os.Lstat(path); gone == nil && (err != nil || !info.IsDir()) {
			return errors.New("the table's external files belong in a folder of this name; move it away")
		}
		return nil
	}
	if errors.Is(err, syscall.ENAMETOOLONG) {
		return fmt.Errorf("%w; give the table a shorter name", syscall.ENAMETOOLONG)
	}
	if err != nil || model == nil {
		return err
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	defer folder.Close()
	made, err := folder.Stat()
	if err != nil {
		return err
	}
	return sys.CopyPermissions(folder, folderLike{model, made.Mode() & fs.ModeSetgid})
}

// Add stores a file for a shard, whose name in the source may be "" if it is at the
// top. If it fails while Err is nil, content was unreadable and nothing was added.
func (e *Externals) Add(shard string, content io.ReaderAt, size int64) (uri string, sum [sha256.Size]byte, err error) {
	var unreadable error
	d, err := e.folderFor(shard)
	if err == nil {
		sum, unreadable, err = e.draft(d, content, size)
	}
	e.err = cmp.Or(e.err, err)
	if err != nil || unreadable != nil {
		return "", sum, cmp.Or(err, unreadable)
	}
	return store.ExternalURI(d.path, sum), sum, nil
}

// Err returns the failure that has made the version useless, if there was one.
func (e *Externals) Err() error { return e.err }

// Written is the length of all the distinct files that were added.
func (e *Externals) Written() int64 { return e.written }

func (e *Externals) draft(d *externalDraft, content io.ReaderAt, size int64) (sum [sha256.Size]byte, unreadable, err error) {
	unnamed := filepath.Join(d.drafts, "unnamed")
	f, err := e.disk.Create(unnamed, 0o666)
	if err != nil {
		return sum, nil, err
	}
	defer func() { _, _ = f.Close(), e.disk.Remove(unnamed) }()
	sum, unreadable, err = e.hash(content, size, func(part []byte) error { return appendSparsely(f, part) })
	if _, known := d.isNew[sum]; known || err != nil || unreadable != nil {
		return sum, unreadable, err
	}
	name := hex.EncodeToString(sum[:])
	e.written += size
	d.isNew[sum] = !e.isIntact(filepath.Join(d.path, name), size, sum)
	if !d.isNew[sum] {
		return sum, nil, nil
	}
	err = f.File().Truncate(size)
	if err == nil && d.model != nil {
		err = sys.CopyPermissions(f.File(), d.model)
	}
	if err == nil {
		err = errors.Join(f.Sync(), f.Close())
	}
	if err == nil {
		err = e.disk.Rename(unnamed, filepath.Join(d.drafts, name), true)
	}
	return sum, nil, err
}

// hash passes each part of content on, and reads no holes.
func (e *Externals) hash(content io.ReaderAt, size int64, use func([]byte) error) (sum [sha256.Size]byte, unreadable, err error) {
	digest, buffer := sha256.New(), make([]byte, min(size, int64(len(zeros))))
	var start, end int64 // of the next data
	for at := int64(0); at < size; at += int64(len(buffer)) {
		if at >= end {
			start, end, unreadable = view.Stretch(content, size, at)
			if unreadable != nil {
				return sum, unreadable, nil
			}
		}
		part := buffer[:min(size-at, int64(len(buffer)))]
		if at+int64(len(part)) <= start {
			part = zeros[:len(part)]
		} else if n, err := content.ReadAt(part, at); n < len(part) {
			return sum, cmp.Or(err, io.ErrUnexpectedEOF), nil
		}
		digest.Write(part)
		if err := cmp.Or(e.ctx.Err(), use(part)); err != nil {
			return sum, nil, err
		}
	}
	return [sha256.Size]byte(digest.Sum(nil)), nil, nil
}

var zeros [256 << 10]byte

// appendSparsely leaves a hole for a part that is all zeros.
func appendSparsely(f sys.File, part []byte) (err error) {
	if bytes.Equal(part, zeros[:len(part)]) {
		_, err = f.File().Seek(int64(len(part)), io.SeekCurrent)
	} else {
		_, err = f.Write(part)
	}
	return err
}

// isIntact reports whether a file has the bytes that its name says. To trust the name
// would lose a good copy that is written to mend a damaged one.
func (e *Externals) isIntact(path string, size int64, sum [sha256.Size]byte) bool {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || info.Size() != size {
		return false
	}
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	found, unreadable, err := e.hash(f, size, func([]byte) error { return nil })
	// Whoever put it there may not have synced it.
	return found == sum && unreadable == nil && err == nil && e.disk.Sync(path) == nil
}

// Publish puts the files in place, durably.
func (e *Externals) Publish() error {
	for _, d := range e.folders {
		for sum, isNew := range d.isNew {
			if name := hex.EncodeToString(sum[:]); isNew && e.err == nil {
				e.err = e.disk.Rename(filepath.Join(d.drafts, name), filepath.Join(d.path, name), true)
			}
		}
		for _, folder := range []string{d.path, filepath.Dir(d.path)} {
			if err := e.disk.Sync(folder); !errors.Is(err, fs.ErrPermission) { // as for the table itself
				e.err = cmp.Or(e.err, err)
			}
		}
		e.store.ForgetReferences(func(reference string) bool {
			_, sum, ok := store.ParseExternal(reference)
			return ok && d.isNew[sum]
		})
	}
	if e.table.source != e.table.like { // a job's own folder, which is about to be moved
		e.Close()
	}
	return e.err
}

// Close removes the drafts. It can be repeated.
func (e *Externals) Close() {
	for _, d := range e.folders {
		tidyExternal(d.path)
	}
	e.folders = nil
}

// holdsOnlyExternal reports whether a folder has nothing that parquetfs did not put there.
func holdsOnlyExternal(folder string) bool {
	entries, err := os.ReadDir(folder)
	return err == nil && !slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
		_, isSum := store.ParseSum(e.Name())
		return (!isSum || !e.Type().IsRegular()) && !strings.HasPrefix(e.Name(), DraftPrefix)
	})
}
