package overlay

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/parquetfs/parquetfs/internal/view"
)

// fakeTable is a Table stored as JSON, with a shard for each first byte of a
// path if it is a folder. It is strict about the Edits that it is given, and
// about use after Close.
type fakeTable struct {
	rows    []fakeRow // by ID, less one
	files   map[string][]byte
	sharded bool
	closed  atomic.Bool
}

type fakeRow struct {
	Path, Data []byte
	Attr       view.Attr
	Xattrs     []view.Xattr
}

func fakeOpener(source string, sharded bool) view.Opener {
	return func([]byte) (view.Table, error) {
		t := &fakeTable{sharded: sharded, files: map[string][]byte{}}
		pattern := source
		if sharded {
			pattern = filepath.Join(source, "part-*")
		}
		names, _ := filepath.Glob(pattern)
		for _, name := range names {
			var rows []fakeRow
			data, err := os.ReadFile(name)
			if errors.Is(err, os.ErrNotExist) {
				continue
			}
			if err := errors.Join(err, json.Unmarshal(data, &rows)); err != nil {
				return nil, err
			}
			t.files[strings.Trim(name[len(source):], "/")], t.rows = data, append(t.rows, rows...)
		}
		if len(t.rows) == 0 {
			t.rows = []fakeRow{{Path: []byte("."), Attr: view.Attr{Mode: syscall.S_IFDIR | 0o755, Mtime: time.Now()}}}
		}
		slices.SortFunc(t.rows, func(a, b fakeRow) int { return bytes.Compare(a.Path, b.Path) })
		return t, nil
	}
}

func (t *fakeTable) Close() error                               { t.closed.Store(true); return nil }
func (t *fakeTable) Exists() bool                               { return len(t.files) > 0 }
func (t *fakeTable) Sharded() bool                              { return t.sharded }
func (t *fakeTable) State() []byte                              { return []byte("state") }
func (t *fakeTable) MaxFileSize() int64                         { return 1 << 40 }
func (t *fakeTable) Allow(context.Context, view.Proposal) error { return nil }

func (t *fakeTable) IsForeign() bool    { return false }
func (t *fakeTable) Unstored() []string { return nil }

func (t *fakeTable) Preview(context.Context, view.Edits) (*view.Preview, error) {
	return new(view.Preview), nil
}

func (t *fakeTable) LargestShard() (size int64) {
	for _, data := range t.files {
		size = max(size, int64(len(data)))
	}
	return size
}

// CanMove leaves a folder to be asked about each entry.
func (t *fakeTable) CanMove(_ context.Context, dir view.ID, room int) bool {
	return !t.sharded && !slices.ContainsFunc(t.rows, func(r fakeRow) bool {
		below, ok := strings.CutPrefix(string(r.Path), string(t.row(dir).Path)+"/")
		return ok && strings.Count(below, "/") >= room
	})
}

func (t *fakeTable) row(id view.ID) fakeRow {
	if t.closed.Load() {
		panic("a closed table was read")
	}
	return t.rows[id-1]
}

func (t *fakeTable) Lookup(ctx context.Context, dir view.ID, name string) (view.ID, error) {
	want := path.Join(string(t.row(dir).Path), name)
	if i := slices.IndexFunc(t.rows, func(r fakeRow) bool { return string(r.Path) == want }); i >= 0 {
		return view.ID(i + 1), nil
	}
	return 0, syscall.ENOENT
}

func (t *fakeTable) Stat(ctx context.Context, id view.ID) (view.Attr, error) {
	r := t.row(id)
	if names, _ := t.Names(ctx, id); len(names) > 1 {
		r.Attr.Ino, r.Attr.Links, r.Attr.Holes = r.Attr.Link, uint32(len(names)), 0
	} else {
		r.Attr.Ino, r.Attr.Links, r.Attr.Holes, r.Attr.Link = xxhash.Sum64(slices.Concat(r.Path, r.Data))>>1, 1, 0, 0
	}
	return r.Attr, nil
}

func (t *fakeTable) Path(_ context.Context, id view.ID) (string, error) {
	return string(t.row(id).Path), nil
}

func (t *fakeTable) Names(_ context.Context, id view.ID) (names []view.ID, _ error) {
	for i, r := range t.rows {
		if r.Attr.Link != 0 && r.Attr.Link == t.row(id).Attr.Link {
			names = append(names, view.ID(i+1))
		}
	}
	return names, nil
}

func (t *fakeTable) List(ctx context.Context, dir view.ID, from uint64, yield func(view.Entry) bool) error {
	if t.row(dir).Attr.Mode&syscall.S_IFMT != syscall.S_IFDIR {
		return syscall.ENOTDIR
	}
	for id := view.ID(max(from, 1) + 1); int(id) <= len(t.rows); id++ {
		if p := string(t.row(id).Path); path.Dir(p) == string(t.row(dir).Path) {
			a, _ := t.Stat(ctx, id)
			if !yield(view.Entry{Name: path.Base(p), ID: id, Type: a.Mode & syscall.S_IFMT, Ino: a.Ino, Link: a.Link, Next: uint64(id)}) {
				break
			}
		}
	}
	return nil
}

func (t *fakeTable) ReadAt(ctx context.Context, id view.ID, p []byte, off int64) (int, error) {
	data := t.row(id).Data
	return copy(p, data[min(off, int64(len(data))):]), nil
}

func (t *fakeTable) Data(ctx context.Context, id view.ID, off int64) (view.Range, error) {
	return view.Rest(ctx, t, id, off)
}

func (t *fakeTable) Readlink(ctx context.Context, id view.ID) (string, error) {
	return string(t.row(id).Data), nil
}
func (t *fakeTable) Xattrs(ctx context.Context, id view.ID) ([]view.Xattr, error) {
	return t.row(id).Xattrs, nil
}

func (t *fakeTable) Xattr(ctx context.Context, id view.ID, name string) ([]byte, error) {
	if i := indexOf(t.row(id).Xattrs, name); i >= 0 {
		return t.row(id).Xattrs[i].Value, nil
	}
	return nil, syscall.ENODATA
}

func (t *fakeTable) merge(edits view.Edits) (map[string]fakeRow, error) {
	rows := map[string]fakeRow{}
	for _, r := range t.rows {
		rows[string(r.Path)] = r
	}
	leaving := slices.Clone(edits.Removed)
	linked := map[view.ID]bool{}
	for _, put := range edits.Put {
		if put.From != 0 && !linked[put.From] {
			leaving, linked[put.From] = append(leaving, put.From), put.Attr.Link != 0
		}
	}
	for _, id := range leaving {
		if _, ok := rows[string(t.row(id).Path)]; !ok {
			return nil, fmt.Errorf("row %d is edited twice", id)
		}
		delete(rows, string(t.row(id).Path))
	}
	for _, put := range edits.Put {
		r := fakeRow{[]byte(put.Path), []byte(put.Target), put.Attr, put.Xattrs}
		if put.Content != nil {
			var err error
			r.Data, err = io.ReadAll(io.NewSectionReader(put.Content, 0, put.Attr.Size))
			if err != nil {
				return nil, err
			}
		} else if put.Attr.Mode&syscall.S_IFMT == syscall.S_IFREG {
			r.Data = t.row(put.From).Data
		}
		end := int64(-1)
		for _, same := range put.Unchanged {
			if same.Off <= end || same.Size <= 0 {
				return nil, fmt.Errorf("%q has the unchanged ranges %v", put.Path, put.Unchanged)
			}
			end = same.Off + same.Size
			if !bytes.Equal(r.Data[same.Off:end], t.row(put.From).Data[same.Off:end]) {
				return nil, fmt.Errorf("%q has changed in %v", put.Path, same)
			}
		}
		if _, taken := rows[put.Path]; taken || put.Attr.Size != int64(len(r.Data)) {
			return nil, fmt.Errorf("%q is put twice, or with a wrong size", put.Path)
		}
		rows[put.Path] = r
	}
	alike := map[uint64]string{}
	for p, r := range rows {
		stored := fmt.Sprint(string(r.Data), r.Xattrs, r.Attr.Mode, r.Attr.UID, r.Attr.GID, r.Attr.Mtime.UnixNano())
		if other, seen := alike[r.Attr.Link]; seen && r.Attr.Link != 0 && other != stored {
			return nil, fmt.Errorf("%q differs from its other hard links", p)
		}
		alike[r.Attr.Link] = stored
		if rows[path.Dir(p)].Attr.Mode&syscall.S_IFMT != syscall.S_IFDIR {
			return nil, fmt.Errorf("%q is left without a directory", p)
		}
	}
	return rows, nil
}

func (t *fakeTable) Write(_ context.Context, edits view.Edits, create view.Create) (view.Written, error) {
	written := view.Written{State: t.State()}
	rows, err := t.merge(edits)
	if err != nil {
		return written, err
	}
	shards := map[string][]fakeRow{}
	for _, p := range slices.Sorted(maps.Keys(rows)) {
		name := ""
		if t.sharded {
			name = fmt.Sprintf("part-%x.parquet", p[0])
		}
		shards[name] = append(shards[name], rows[p])
	}
	for _, name := range slices.Sorted(maps.Keys(shards)) {
		data, _ := json.Marshal(shards[name])
		if t.sharded && bytes.Equal(data, t.files[name]) {
			continue
		}
		out, err := create()
		if err == nil {
			_, err = out.Write(data)
		}
		if err == nil {
			err = out.Finish(name)
		}
		if err != nil {
			return written, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.files)) {
		if shards[name] == nil {
			written.Obsolete = append(written.Obsolete, name)
		}
	}
	return written, nil
}
