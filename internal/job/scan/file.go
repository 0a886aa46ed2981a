package scan

import (
	"io"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/source/packed"
	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/view"
)

// found is an entry, or the reason that there is none.
type found struct {
	entry packed.Entry
	stat  sys.Stat
	err   error
	fatal bool
}

func (f *found) isSmallFile() bool {
	return f.err == nil && f.stat.Mode&syscall.S_IFMT == syscall.S_IFREG && f.stat.Size <= packed.MaxLoaded
}

// examine gets all of an entry but a file's content and xattrs.
func (t *Tree) examine(it item) (f found) {
	var err error
	f.stat, err = t.root.Lstat(it.Path)
	kind := f.stat.Mode & syscall.S_IFMT
	f.entry = packed.Entry{Path: it.Path, Attr: view.Attr{Mode: f.stat.Mode, UID: f.stat.UID, GID: f.stat.GID, Size: f.stat.Size, Mtime: f.stat.Mtime}}
	if err == nil && it.IsDir != (kind == syscall.S_IFDIR) {
		err = sys.ErrChanged
	}
	if err == nil {
		f.entry.Attr.Link, err = t.linkOf(it.Path, &f.stat)
	}
	if err == nil && kind == syscall.S_IFLNK {
		f.entry.Target, err = t.root.Readlink(it.Path)
	}
	if err == nil && (kind == syscall.S_IFLNK || kind == syscall.S_IFDIR) {
		f.entry.Xattrs, err = t.root.Xattrs(it.Path)
	}
	if err != nil {
		f.err = t.withPath(it.Path, err)
	}
	return f
}

// load reads a batch's small files into its buffer.
func (t *Tree) load(b *batch) {
	if int64(cap(b.buffer)) < b.size {
		// Room for the next batches too. What is never touched costs nothing.
		b.buffer = make([]byte, b.size+b.size/2)
	}
	room := b.buffer[:b.size]
	for i := range b.found {
		f := &b.found[i]
		if !f.isSmallFile() {
			continue
		}
		own := room[:0:f.stat.Size]
		room = room[f.stat.Size:]
		if file, err := t.open(f, &own); err != nil {
			f.err = t.withPath(f.entry.Path, err)
		} else {
			_ = file.Close()
		}
	}
}

// open completes a file's entry. A large file is read through the result later.
func (t *Tree) open(f *found, buffer *[]byte) (*stableFile, error) {
	input, err := t.root.Open(f.entry.Path)
	if err != nil {
		return nil, err
	}
	file := &stableFile{input, &f.stat}
	f.entry.Xattrs, err = file.Xattrs()
	if err == nil && f.stat.Size == 0 {
		err = file.unchanged()
	}
	if err == nil {
		f.entry.Payload, err = packed.Load(f.entry.Path, file, f.stat.Size, buffer)
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// stableFile withholds a file's last bytes if it is no longer as it was found,
// so that what is stored is always one version of it.
type stableFile struct {
	sys.Handle
	before *sys.Stat
}

func (s *stableFile) unchanged() error {
	now, err := s.Stat()
	if was := s.before; err == nil && (now.Inode != was.Inode || now.Size != was.Size || !now.Mtime.Equal(was.Mtime) || !now.Ctime.Equal(was.Ctime)) {
		return sys.ErrChanged
	}
	return err
}

func (s *stableFile) ReadAt(p []byte, offset int64) (n int, err error) {
	wanted := int(max(0, min(int64(len(p)), s.before.Size-offset)))
	for n < wanted {
		got, err := s.ReadSome(p[n:wanted], offset+int64(n))
		switch {
		case err != nil:
			return 0, err
		case got == 0:
			return 0, sys.ErrChanged
		}
		n += got
	}
	if n > 0 && offset+int64(n) == s.before.Size {
		if err := s.unchanged(); err != nil {
			return 0, err
		}
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// Data implements view.Sparse. A hole at the end is withheld like the last bytes.
func (s *stableFile) Data(off int64) (start, end int64, err error) {
	start, end = s.Handle.Data(off, s.before.Size)
	if start == end {
		err = s.unchanged()
	}
	return start, end, err
}
