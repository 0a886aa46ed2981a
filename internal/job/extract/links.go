package extract

import (
	"context"
	"strconv"
	"sync"

	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/view"
)

// links keeps a name for each file that has hard links still to come, in a hidden folder
// of the target. Its first real name would not do: by then that directory may be closed,
// or forbid entering.
type links struct {
	top    *directory
	name   string
	mu     sync.Mutex
	folder *sys.Dir // nil until it is needed
	files  map[uint64]*linkedFile
}

type linkedFile struct {
	sync.Mutex
	isKept bool
	left   uint32 // names that have yet to be written
}

func (l *links) file(attr view.Attr) (*linkedFile, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.folder == nil {
		if err := l.top.Mkdir(l.name, 0o700); err != nil {
			return nil, err
		}
		folder, err := l.top.Enter(l.name)
		if err != nil {
			_ = l.top.Rmdir(l.name)
			return nil, err
		}
		l.folder, l.files = &folder, map[uint64]*linkedFile{}
	}
	f := l.files[attr.Link]
	if f == nil {
		f = &linkedFile{left: attr.Links}
		l.files[attr.Link] = f
	}
	return f, nil
}

func keptName(link uint64) string { return strconv.FormatUint(link, 16) }

// drop takes a file that is locked.
func (l *links) drop(link uint64, f *linkedFile) {
	if f.isKept {
		_ = l.folder.Unlink(keptName(link))
	}
	f.isKept = false
}

// close removes the folder.
func (l *links) close() error {
	if l.folder == nil {
		return nil
	}
	for link, f := range l.files {
		l.drop(link, f)
	}
	_ = l.folder.Close()
	return l.top.Rmdir(l.name)
}

// writeLinked is writeTemp for a file with several names. It makes a copy where the target
// refuses a link.
func (w worker) writeLinked(ctx context.Context, j job, attr view.Attr) error {
	const copied = "some hard links were written as copies, since the target did not take them"
	f, err := w.links.file(attr)
	if err != nil {
		w.notifyOnce(copied)
		return w.writeTemp(ctx, j, attr)
	}
	f.Lock()
	defer f.Unlock()
	isFirst := f.left == attr.Links
	f.left--
	if !f.isKept || w.links.folder.Link(keptName(attr.Link), j.dir.Dir, w.temp) != nil {
		w.links.drop(attr.Link, f)
		if err := w.writeTemp(ctx, j, attr); err != nil {
			if isFirst {
				f.left = attr.Links
			}
			return err
		}
		if !isFirst {
			w.notifyOnce(copied)
		}
		f.isKept = j.dir.Link(w.temp, *w.links.folder, keptName(attr.Link)) == nil
	}
	if f.left == 0 {
		w.links.drop(attr.Link, f)
	}
	return nil
}
