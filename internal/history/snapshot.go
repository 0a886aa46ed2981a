package history

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/store"
)

// Snapshot is the files of one version.
type Snapshot struct {
	history *History
	number  int64
	recipes map[string]*recipe
	open    opener

	mu   sync.Mutex
	kept map[*version]*checkedFile // which the store closes
}

// Snapshot works out where the bytes of a version lie, and reads none of them.
func (h *History) Snapshot(number int64) (*Snapshot, error) {
	versions := h.index.Versions
	first := slices.IndexFunc(versions, func(v version) bool { return v.Number == number })
	if first < 0 {
		return nil, fmt.Errorf("%s has no version %d", h.table, number)
	}
	back, err := composeAll(versions[first:])
	if err != nil {
		return nil, h.damaged(indexName, err)
	}
	for i := range h.index.Files {
		f := &h.index.Files[i]
		if _, differs := back[f.Name]; !differs {
			back[f.Name] = &recipe{f, []span{{end: f.Size, from: &origin{isFile: true, name: f.Name}}}}
		}
	}
	maps.DeleteFunc(back, func(_ string, r *recipe) bool { return r == nil })
	disk, err := h.store.Backend(h.table)
	if err != nil {
		return nil, err
	}
	open := func(path string) (store.Object, error) { return disk.Open(path, nil) }
	return &Snapshot{history: h, number: number, recipes: back, open: open, kept: map[*version]*checkedFile{}}, nil
}

// CheckWhole fails if some of the version's bytes were lost before they could be kept.
func (s *Snapshot) CheckWhole() error {
	if delta(s.recipes).hasLosses() {
		return s.history.lost(s.number)
	}
	return nil
}

func (d delta) hasLosses() bool {
	for _, r := range d {
		if r != nil && slices.ContainsFunc(r.spans, func(s span) bool { return s.from.isLost() }) {
			return true
		}
	}
	return false
}

func (h *History) lost(number int64) error {
	if err := h.CheckPresent(); err != nil {
		return corrupt.Errorf("version %d needs bytes of the table: %w", number, err)
	}
	return corrupt.Errorf("version %d of %s needs bytes that were lost when another program replaced, removed or damaged the table; "+
		"%v saves what is left of it", number, h.table, setting.Salvage.In("extract"))
}

// Names lists the version's files, in order. A table that is one file has the name "".
func (s *Snapshot) Names() []string { return slices.Sorted(maps.Keys(s.recipes)) }

// IsCurrent reports whether the table has one of the version's files just as it was.
func (s *Snapshot) IsCurrent(name string) bool {
	now, then := s.history.index.file(name), s.recipes[name]
	return now != nil && then != nil && string(now.Digest) == string(then.Digest)
}

// Open opens one of the version's files. It stays readable when the table is replaced.
func (s *Snapshot) Open(name string) (store.Object, error) {
	return s.openAs(name, s.history.tablePath(name))
}

func (s *Snapshot) openAs(name, location string) (store.Object, error) {
	r := s.recipes[name]
	o := &object{snapshot: s, recipe: r, files: map[string]*checkedFile{}}
	o.info = store.Info{Location: location, Size: r.Size, ModTime: time.Unix(0, r.ModTime), Version: fmt.Sprintf("%x-%x", r.Digest, r.ModTime)}
	for _, span := range r.spans {
		if !span.from.isFile || o.files[span.from.name] != nil {
			continue
		}
		checked, err := s.history.openFile(s.open, s.history.index.file(span.from.name))
		if err != nil {
			return nil, errors.Join(err, o.Close())
		}
		o.files[span.from.name] = checked
	}
	return o, nil
}

// keptOf opens a version's kept bytes when they are first needed, since one read needs few of a thousand.
func (s *Snapshot) keptOf(v *version) (*checkedFile, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if checked := s.kept[v]; checked != nil {
		return checked, nil
	}
	checked, err := s.history.openKept(s.open, v)
	if err == nil {
		s.kept[v] = checked
	}
	return checked, err
}

// object is a file of a Snapshot.
type object struct {
	snapshot *Snapshot
	recipe   *recipe
	info     store.Info
	files    map[string]*checkedFile // of the table
}

func (o *object) Info() store.Info               { return o.info }
func (o *object) WillRead(_, _ int64)            {}
func (o *object) WillReadAmong(_, _, _, _ int64) {}

func (o *object) CopyTo(w io.Writer, off, n int64) error { return store.CopyBuffered(w, o, off, n) }

func (o *object) ReadAt(p []byte, off int64) (n int, err error) {
	p, atEnd := store.Clip(p, off, &o.info)
	for spans := o.recipe.from(off); n < len(p); spans = spans[1:] {
		s, at := spans[0], off+int64(n)
		part := p[n:][:min(int64(len(p)-n), s.end-at)]
		if err := o.read(s.from, part, s.offset+at-s.start); err != nil {
			return n, err
		}
		n += len(part)
	}
	return n, atEnd
}

func (o *object) read(from *origin, p []byte, off int64) (err error) {
	checked := o.files[from.name]
	switch {
	case from.isLost():
		return o.snapshot.history.lost(o.snapshot.number)
	case from.content != nil:
		copy(p, from.content[off:])
		return nil
	case from.kept != nil:
		checked, err = o.snapshot.keptOf(from.kept)
		if err != nil {
			return err
		}
	}
	_, err = checked.ReadAt(p, off)
	return err
}

func (o *object) Close() (err error) {
	for _, checked := range o.files {
		err = errors.Join(err, checked.Close())
	}
	return err
}
