package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/view"
)

// DraftPrefix starts the name of a file that is not published yet. Listings skip it.
const DraftPrefix = ".parquetfs-draft-"

// Identity has a fingerprint for each file of a source, by its name in the
// folder, or by "" if the source is one file. A missing source has none.
type Identity map[string]string

// Change leads from one version of a source to the next, whose files are written
// and synced but may not be in place yet. Its JSON is part of the journal's format.
type Change struct {
	Files    []NewFile `json:"files"`
	Obsolete []string  `json:"obsolete,omitempty"`
	// InFolder says that the drafts are in the source's folder, not beside it.
	InFolder bool `json:"in_folder,omitempty"`
}

// NewFile is a finished draft, and its key in an Identity.
type NewFile struct {
	Draft       string `json:"draft"`
	Name        string `json:"name"`
	Fingerprint string `json:"fingerprint"`
}

// Target is where the versions of a source live. It is the only code that
// publishes a file, for a commit and for a job alike.
type Target interface {
	Identify(context.Context) (Identity, error)
	// Distrust makes Identify take any file that has been touched for another.
	// Until then only the bytes count, so a copy of a source is that source.
	Distrust()
	// Sync makes a version durable, whoever wrote it: synced edits are worth
	// nothing without it.
	Sync(Identity) error
	DraftDir(inFolder bool) string
	// Publish puts in place what is left of a change, durably, and can be repeated.
	// It gives ErrConflict unless the source is base, or part of the way from there.
	Publish(ctx context.Context, base Identity, c Change) (Identity, error)

	// model is the file whose mode and owner a new one takes, if any.
	model(name string) os.FileInfo
	// fingerprint tells a finished draft from any other file.
	fingerprint(*os.File) (string, error)
}

// Drafts are the files of a version that is being written.
type Drafts struct {
	disk   sys.Disk
	target Target

	mu     sync.Mutex
	all    []*draft
	change Change
}

type draftFile = sys.File

type draft struct {
	draftFile
	of       *Drafts
	path     string
	finished bool
}

// NewDrafts starts a version of a target.
func NewDrafts(disk sys.Disk, target Target, inFolder bool) *Drafts {
	return &Drafts{disk: disk, target: target, change: Change{InFolder: inFolder}}
}

// Create is a view.Create. The output has a method File, for Object.CopyTo.
func (d *Drafts) Create() (view.Output, error) {
	path := filepath.Join(d.target.DraftDir(d.change.InFolder), DraftPrefix+rand.Text())
	// Only a new source takes its mode from the umask.
	perm := os.FileMode(0o666)
	if d.target.model("") != nil {
		perm = 0o600
	}
	f, err := d.disk.Create(path, perm)
	if err != nil {
		return nil, err
	}
	out := &draft{draftFile: f, of: d, path: path}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.all = append(d.all, out)
	return out, nil
}

func (f *draft) Finish(name string) error {
	d := f.of
	if name != "" && !filepath.IsLocal(name) {
		return fmt.Errorf("%q cannot name a shard", name)
	}
	if model := d.target.model(name); model != nil {
		if err := sys.Imitate(f.File(), model); err != nil {
			return err
		}
	}
	if err := f.Sync(); err != nil {
		return err
	}
	fingerprint, err := d.target.fingerprint(f.File())
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if slices.ContainsFunc(d.change.Files, func(other NewFile) bool { return other.Name == name }) {
		return fmt.Errorf("shard %s: %w", name, fs.ErrExist)
	}
	f.finished, d.change.Files = true, append(d.change.Files, NewFile{filepath.Base(f.path), name, fingerprint})
	return nil
}

// Change lists the finished drafts.
func (d *Drafts) Change() Change { return d.change }

// Close deletes the drafts that were not finished, and the others unless keep.
func (d *Drafts) Close(keep bool) {
	for _, f := range d.all {
		_ = f.Close()
		if !keep || !f.finished {
			_ = d.disk.Remove(f.path)
		}
	}
}
