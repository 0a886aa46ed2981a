package overlay

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/view"
)

// drafts are the files of a version that is being written.
type drafts struct {
	disk   disk
	target target
	dir    string

	mu       sync.Mutex
	all      []*draft
	finished []newFile
}

type draft struct {
	file
	of   *drafts
	path string
}

func (d *drafts) create() (view.Output, error) {
	path := filepath.Join(d.dir, draftPrefix+rand.Text())
	// Only a new source takes its mode from the umask.
	perm := os.FileMode(0o666)
	if d.target.model("") != nil {
		perm = 0o600
	}
	f, err := d.disk.Create(path, perm)
	if err != nil {
		return nil, err
	}
	out := &draft{file: f, of: d, path: path}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.all = append(d.all, out)
	return out, nil
}

func (f *draft) Finish(name string) error {
	if model := f.of.target.model(name); model != nil {
		if err := imitate(f.File(), model); err != nil {
			return err
		}
	}
	if err := f.Sync(); err != nil {
		return err
	}
	if err := f.Close(); err != nil {
		return err
	}
	fingerprint, err := f.of.target.adopt(f.path)
	if err != nil {
		return err
	}
	f.of.mu.Lock()
	defer f.of.mu.Unlock()
	f.of.finished = append(f.of.finished, newFile{filepath.Base(f.path), name, fingerprint})
	return nil
}

// imitate gives f the mode of model and, as far as this user may, its owner.
func imitate(f *os.File, model os.FileInfo) error {
	owner := model.Sys().(*syscall.Stat_t)
	if f.Chown(int(owner.Uid), int(owner.Gid)) != nil {
		_ = f.Chown(-1, int(owner.Gid))
	}
	err := f.Chmod(model.Mode())
	if info, statErr := f.Stat(); statErr == nil && info.Mode() == model.Mode() {
		// A filesystem without modes refuses to set even the one it shows.
		return nil
	}
	return err
}

// close deletes the drafts that were not finished, and the others unless keep.
func (d *drafts) close(keep bool) {
	kept := map[string]bool{}
	for _, f := range d.finished {
		kept[f.Draft] = keep
	}
	for _, f := range d.all {
		_ = f.Close()
		if !kept[filepath.Base(f.path)] {
			_ = d.disk.Remove(f.path)
		}
	}
}
