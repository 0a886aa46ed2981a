package publish

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/view"
)

// DraftPrefix starts the name of a file that is not published yet. Listings skip it.
const DraftPrefix = ".parquetfs-draft-"

func newDraftName() string { return DraftPrefix + rand.Text() }

func isDraftName(name string) bool {
	return strings.HasPrefix(name, DraftPrefix) && !strings.ContainsAny(name, `/\`)
}

// Drafts are the files of a version that is being written.
type Drafts struct {
	disk      sys.Disk
	committer Committer
	local     *localCommitter // nil for a remote source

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

// NewDrafts starts a version of a source.
func NewDrafts(disk sys.Disk, c Committer, inFolder bool) *Drafts {
	local, _ := c.(*localCommitter)
	return &Drafts{disk: disk, committer: c, local: local, change: Change{InFolder: inFolder}}
}

// Create is a view.Create. The output has a method File, for Object.CopyTo.
func (d *Drafts) Create() (view.Output, error) {
	path := filepath.Join(d.committer.DraftDir(d.change.InFolder), newDraftName())
	// Only a new source takes its mode from the umask.
	perm := os.FileMode(0o666)
	if d.local != nil && d.local.model("") != nil {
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
	var fingerprint string
	var err error
	if d.local != nil {
		fingerprint, err = d.local.adopt(f.File(), name)
	}
	if err != nil {
		return err
	}
	if err := errors.Join(f.Sync(), f.Close()); err != nil {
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
		if f.draftFile != nil {
			_ = f.Close()
		}
		if !keep || !f.finished {
			_ = d.disk.Remove(f.path)
		}
	}
}
