package publish

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/parquetfs/parquetfs/internal/sys"
)

// jobDisk keeps a draft nameless for as long as it can, since nothing would clean
// up after a job that was killed.
type jobDisk struct {
	sys.OS
	private bool // the drafts are only uploaded
}

type unnamedFile struct {
	draftFile
	path string
}

func (d jobDisk) Create(path string, perm os.FileMode) (sys.File, error) {
	if d.private {
		perm = 0o600
	}
	if f := sys.CreateUnnamed(filepath.Dir(path), perm); f != nil {
		return unnamedFile{f, path}, nil
	}
	return d.OS.Create(path, perm)
}

func (f unnamedFile) Sync() error {
	if err := f.draftFile.Sync(); err != nil {
		return err
	}
	return sys.GiveName(f.File(), f.path)
}

// Sync passes over a folder that may be written but not read.
func (d jobDisk) Sync(path string) error {
	if err := d.OS.Sync(path); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}
