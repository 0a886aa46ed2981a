package publish

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/view"
)

// Output is a job's output while it is being written: one file, a folder of shards,
// or one S3 object. Nothing shows at its location until Publish.
type Output struct {
	*Drafts
	location string
	force    bool
	path     string      // of a local output, with no link in it
	scratch  string      // the hidden folder that a folder's shards fill
	base     Identity    // of a remote output
	first    view.Output // of one file, made at the start, which shows that it can be
}

// NewOutput starts an output. Without force, the error for a location that is taken
// matches fs.ErrExist, here and again in Publish.
func NewOutput(s *store.Store, location string, folder, force bool) (d *Output, err error) {
	d = &Output{location: location, force: force}
	if store.IsRemote(location) {
		err = d.startRemote(s, folder)
	} else {
		err = d.startLocal(folder)
	}
	if err == nil && !folder {
		d.first, err = d.Drafts.Create()
	}
	if err != nil {
		return nil, d.failure(err)
	}
	return d, nil
}

func (d *Output) failure(err error) error {
	if err == nil || strings.HasPrefix(err.Error(), store.Display(d.location)) {
		return err
	}
	return store.Failure(d.location, store.WithoutPath(err))
}

func (d *Output) startRemote(s *store.Store, folder bool) error {
	// The cache is on disk, where the temporary directory is often memory.
	dir := s.Config().CacheDir
	if os.MkdirAll(dir, 0o700) != nil {
		dir = os.TempDir()
	}
	disk := jobDisk{private: true}
	committer, err := NewCommitter(Config{Store: s, Location: d.location, Dir: dir, Disk: disk, Output: true})
	if err != nil {
		return err
	}
	if folder {
		return errors.New("shards cannot be written to S3; write them to a local folder and copy that, or leave out --shard-size")
	}
	d.base, err = committer.Identify(s.Context())
	if err != nil {
		return err
	}
	if len(d.base) > 0 && !d.force {
		return errTaken
	}
	d.Drafts = NewDrafts(disk, committer, false)
	return committer.CheckWritable(s.Context(), d.base)
}

func (d *Output) startLocal(folder bool) error {
	path, existing, err := outputPath(d.location)
	if err != nil {
		return err
	}
	d.path = path
	target := newLocalCommitter(jobDisk{}, path, filepath.Dir(path))
	target.Distrust()
	d.Drafts = NewDrafts(jobDisk{}, target, folder)
	switch {
	case folder:
		if err := d.checkFolder(); err != nil {
			return err
		}
		d.scratch = filepath.Join(target.beside, DraftPrefix+rand.Text())
		target.source = d.scratch
		return os.Mkdir(d.scratch, 0o777)
	case strings.HasSuffix(d.location, "/"), existing != nil && existing.IsDir():
		return fmt.Errorf("%w; name a file, or pass --shard-size to write a folder", store.ErrIsDir)
	case existing != nil && !existing.Mode().IsRegular():
		return store.CheckRegular(existing)
	case existing != nil && !d.force:
		return errTaken
	}
	return nil
}

// Scratch is the path of the hidden folder or file that holds the draft. A walk
// over the output's own folder must skip it.
func (d *Output) Scratch() string {
	if d.scratch == "" {
		return d.all[0].path
	}
	return d.scratch
}

// Create is a view.Create.
func (d *Output) Create() (view.Output, error) {
	if out := d.first; out != nil {
		d.first = nil
		return out, nil
	}
	out, err := d.Drafts.Create()
	return out, d.failure(err)
}

// Publish makes the output durable and puts it in place.
func (d *Output) Publish(ctx context.Context) (err error) {
	defer d.Abort()
	if len(d.all) == 0 || len(d.all) != len(d.change.Files) {
		return d.failure(errors.New("a file of the output is not finished"))
	}
	if err = ctx.Err(); err == nil && d.path != "" && d.force {
		d.base, err = d.committer.Identify(ctx)
	}
	if err == nil {
		_, err = d.committer.Publish(ctx, d.base, d.change)
	}
	if err == nil && d.scratch != "" {
		err = d.swapFolder()
	}
	if d.path != "" && !d.force && (errors.Is(err, store.ErrConflict) || errors.Is(err, syscall.ENOTEMPTY)) {
		err = errTaken
	}
	return d.failure(err)
}

// swapFolder replaces all the shards at once, since a job has no journal with
// which to finish.
func (d *Output) swapFolder() error {
	if err := d.checkFolder(); err != nil {
		return err
	}
	return publishFolder(d.scratch, d.path)
}

// publishFolder puts scratch at path. A folder that was there gives it its mode, and
// is left at scratch for Abort to remove.
func publishFolder(scratch, path string) error {
	move := sys.RenameNoReplace
	if old, err := os.Stat(path); err == nil {
		folder, err := os.Open(scratch)
		if err != nil {
			return err
		}
		if err := errors.Join(sys.Imitate(folder, old), folder.Close()); err != nil {
			return err
		}
		move = sys.Exchange
	}
	if err := move(scratch, path); err != nil {
		return err
	}
	return jobDisk{}.Sync(filepath.Dir(path))
}

// checkFolder fails for a folder that may not be replaced.
func (d *Output) checkFolder() error {
	entries, err := os.ReadDir(d.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case errors.Is(err, syscall.ENOTDIR):
		return fmt.Errorf("%w, and shards need a folder; remove it or choose another name", fs.ErrExist)
	case err != nil:
		return err
	}
	for _, entry := range entries {
		if entry.Name() == store.ExternalOfShards && entry.IsDir() && holdsOnlyExternal(filepath.Join(d.path, entry.Name())) {
			continue
		}
		if name := entry.Name(); !entry.Type().IsRegular() || !strings.HasPrefix(name, "part-") || !isParquet(name) {
			return fmt.Errorf("%w and holds %q, which is not a shard, so even --force does not replace it; choose another folder", fs.ErrExist, name)
		}
	}
	if len(entries) > 0 && !d.force {
		return errTaken
	}
	return nil
}

// Abort removes the draft. After Publish it does nothing.
func (d *Output) Abort() {
	d.Close(false)
	if d.scratch != "" {
		_ = os.RemoveAll(d.scratch)
	}
}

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

func (d jobDisk) Open(path string) (sys.File, error) {
	defer os.Remove(path)
	return d.OS.Open(path)
}

// Sync passes over a folder that may be written but not read.
func (d jobDisk) Sync(path string) error {
	if err := d.OS.Sync(path); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}

var errTaken = fmt.Errorf("%w; pass --force to replace it", fs.ErrExist)

// outputPath resolves links, so that a link to the output stays one, and says
// what is there now, if anything.
func outputPath(location string) (path string, existing fs.FileInfo, err error) {
	if path, err = store.Absolute(strings.TrimRight(location, "/")); err != nil {
		return "", nil, err
	}
	if existing, err = os.Stat(path); err == nil {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			path = resolved
		}
		return path, existing, nil
	}
	if !errors.Is(err, fs.ErrNotExist) || path == "" {
		return "", nil, store.WithoutPath(err)
	}
	if _, err := os.Lstat(path); err == nil {
		return "", nil, errors.New("it is a symbolic link to nothing; remove it first")
	}
	dir, name := filepath.Split(path)
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return "", nil, fmt.Errorf("create its folder first: %w", store.WithoutPath(err))
	}
	return filepath.Join(dir, name), nil, nil
}

// TempDirFor keeps a spool on the output's own disk, since /tmp may be memory.
func TempDirFor(out string) string {
	if store.IsRemote(out) {
		return ""
	}
	return filepath.Dir(filepath.Clean(out))
}
