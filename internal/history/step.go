package history

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
)

const maxCardCopy = 4 << 20

// errHalfDone keeps a mix of two versions from passing for the work of another program.
var errHalfDone = errors.New("a commit to it is half in place; run `parquetfs log` on it, which finishes that, and try again")

// step is the way from the newest version to the next.
type step struct {
	history *History
	// files are those of the next version.
	files map[string]file
	// back is the newest version, with what leads back to it.
	back    version
	sources []store.Object // by back.Sources
}

// compare reads the files that are to change. put has the path of the new bytes for each
// name, and gone the names to take away. The old files' extents are left with gaps.
func (h *History) compare(ctx context.Context, put map[string]string, gone map[string]bool) (*step, error) {
	s := &step{history: h, files: map[string]file{}}
	if len(h.index.Versions) > 0 {
		s.back = h.index.Versions[len(h.index.Versions)-1]
	}
	m := newMatcher()
	old := map[string]pieces{}
	for _, f := range h.index.Files {
		if put[f.Name] == "" && !gone[f.Name] {
			s.files[f.Name] = f
			continue
		}
		ps, err := h.piecesOf(&f)
		if err != nil {
			return s, err
		}
		old[f.Name] = ps
		m.addOld(f.Name, ps)
	}
	for _, name := range slices.Sorted(maps.Keys(put)) {
		if err := s.add(ctx, m, name, put[name]); err != nil {
			return s, err
		}
	}
	for _, f := range h.index.Files {
		ps, isReplaced := old[f.Name]
		if isReplaced && !bytes.Equal(f.Digest, s.files[f.Name].Digest) {
			s.back.Files = append(s.back.Files, oldFile{File: f, Extents: m.extentsOf(f.Name, ps)})
		}
	}
	return s, nil
}

func (s *step) add(ctx context.Context, m *matcher, name, path string) error {
	h := s.history
	object, err := h.store.Open(path)
	if err != nil {
		return err
	}
	source := int32(len(s.sources))
	s.sources = append(s.sources, object)
	s.back.Sources = append(s.back.Sources, name)
	if h.index.file(name) == nil {
		s.back.Absent = append(s.back.Absent, name)
	}
	// A shard that is only renamed need not be read.
	if oldName, isInside := nameIn(h.table, path); isInside && oldName != name && h.index.file(oldName) != nil && m.moveWhole(oldName, source) {
		f := *h.index.file(oldName)
		f.Name = name
		s.files[name] = f
		return nil
	}
	ps, err := m.scan(ctx, name, source, object)
	if err != nil {
		return err
	}
	f := file{Name: name, Size: ps.size(), ModTime: object.Info().ModTime.UnixNano(), Digest: digestOf(ps.encode())}
	if slices.Contains(cardNames, name) && f.Size <= maxCardCopy {
		f.Content, err = io.ReadAll(io.NewSectionReader(object, 0, f.Size))
	}
	s.files[name] = f
	h.unsaved[string(f.Digest)] = ps
	return err
}

func (s *step) close() {
	for _, object := range s.sources {
		_ = object.Close() // it was only read
	}
}

// keep writes the bytes that the next version lacks, which the table must still have.
func (s *step) keep(ctx context.Context, to io.Writer) (err error) {
	k := newOldBytesWriter(to, s.sources)
	for i := range s.back.Files {
		old := &s.back.Files[i]
		checked, err := s.history.openFile(s.history.store.Open, &old.File)
		if err != nil {
			return err
		}
		old.File.Content = nil
		old.Extents, err = k.fill(ctx, checked, old.Extents, int32(slices.Index(s.back.Sources, old.File.Name)))
		if err := errors.Join(err, checked.Close()); err != nil {
			return err
		}
	}
	s.back.KeptSize = k.size
	s.back.KeptDigest, err = k.finish()
	return err
}

// index returns the index in which the next version is the newest. With a nil next, the
// step must have changed no bytes.
func (s *step) index(next *version) *index {
	x := &index{Versions: slices.Clone(s.history.index.Versions)}
	x.Files = slices.SortedFunc(maps.Values(s.files), func(a, b file) int { return strings.Compare(a.Name, b.Name) })
	if next == nil {
		return x
	}
	for _, f := range x.Files {
		next.Size += f.Size
	}
	if len(x.Versions) > 0 {
		x.Versions[len(x.Versions)-1] = s.back
		next.Number = s.back.Number + 1
	}
	x.Versions = append(x.Versions, *next)
	return x
}

// catchUp makes a version of whatever the table has that the index lacks: all of it in a
// new history, and otherwise the work of another program. A file whose length and time
// are as noted is not read.
func (h *History) catchUp(ctx context.Context) error {
	present, err := h.listTable()
	if err != nil {
		return err
	}
	put := map[string]string{}
	var modified int64
	for name, listed := range present {
		if f := h.index.file(name); f == nil || f.Size != listed.Size || f.ModTime != listed.ModTime.UnixNano() {
			put[name] = h.tablePath(name)
			modified = max(modified, listed.ModTime.UnixNano())
		}
	}
	gone := map[string]bool{}
	for _, f := range h.index.Files {
		if _, exists := present[f.Name]; !exists {
			gone[f.Name] = true
		}
	}
	if len(put)+len(gone) == 0 {
		return nil
	}
	s, err := h.compare(ctx, put, gone)
	defer s.close()
	if err != nil {
		return err
	}
	if len(s.back.Files)+len(s.back.Absent) == 0 { // it has only been copied or touched
		h.index = s.index(nil)
		return nil
	}
	for i := range s.back.Files {
		if old := &s.back.Files[i]; len(old.File.Content) > 0 {
			old.Extents = nil
		}
	}
	next := &version{Time: min(modified, time.Now().UnixNano())}
	if len(h.index.Versions) > 0 {
		next.Message = "Changed by another program"
		next.Time = max(s.noticedAt(), s.back.Time+1)
	}
	h.index = s.index(next)
	return nil
}

// noticedAt tells when another program last changed the table. A file's own time would not
// do, since a copy may have kept that of its original.
func (s *step) noticedAt() (latest int64) {
	names := slices.Clone(s.back.Absent)
	for _, old := range s.back.Files {
		names = append(names, old.File.Name)
	}
	for _, name := range names {
		path := s.history.tablePath(name)
		info, err := os.Stat(path)
		if err != nil {
			info, err = os.Stat(filepath.Dir(path))
		}
		if err != nil {
			return time.Now().UnixNano()
		}
		latest = max(latest, sys.StatOf(info).Ctime.UnixNano())
	}
	return latest
}

// listTable finds the table's files, by name.
func (h *History) listTable() (map[string]store.Listed, error) {
	present := map[string]store.Listed{}
	add := func(name string) {
		if info, err := os.Stat(h.tablePath(name)); err == nil && info.Mode().IsRegular() {
			present[name] = store.Listed{Size: info.Size(), ModTime: info.ModTime()}
		}
	}
	switch info, err := os.Stat(h.table); {
	case errors.Is(err, fs.ErrNotExist):
		return present, nil
	case err != nil:
		return nil, err
	case !info.IsDir():
		add("")
		return present, nil
	}
	contents, err := h.store.Survey(h.table)
	if len(contents.Marked) > 0 {
		return nil, store.Failure(h.table, errHalfDone)
	}
	for _, listed := range contents.Files {
		if isDeadLink := listed.ModTime.IsZero(); !isDeadLink && isVersioned(listed.Path) {
			present[listed.Path] = listed
		}
	}
	for _, name := range cardNames {
		add(name)
	}
	return present, err
}
