package publish

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/view"
)

// Output is what a job is writing: one file, a folder of shards, or a dataset with its
// card, on disk or on a server. Nothing shows at its location until Publish.
type Output struct {
	*Drafts
	// Message describes the output, for a place that keeps a history.
	Message string
	// StartsHistory gives a local output a history, if it has none.
	StartsHistory bool

	store    *store.Store
	location string
	shape    shape
	force    bool
	lock     *Lock       // nil while it replaces nothing
	path     string      // of a local output, with no link in it
	scratch  string      // the hidden folder that a local folder's shards fill
	base     Identity    // of a remote output
	first    view.Output // of one file, made at the start, which shows that it can be
}

type shape int

const (
	oneFile shape = iota
	packedShards
	dataset
)

var (
	errTaken       = setting.Errorf("%w; pass %v to replace it", fs.ErrExist, setting.Force)
	errNeedsFolder = fmt.Errorf("%w, and shards need a folder; remove it or choose another name", fs.ErrExist)
)

// NewOutput starts one file, or a folder of a packed tree's shards. Without force, the
// error for a location that is taken matches fs.ErrExist, here and again in Publish.
func NewOutput(s *store.Store, location string, folder, force bool) (*Output, error) {
	if folder {
		return newOutput(s, location, packedShards, force)
	}
	return newOutput(s, location, oneFile, force)
}

func newOutput(s *store.Store, location string, shape shape, force bool) (*Output, error) {
	d := &Output{store: s, location: location, shape: shape, force: force}
	start := d.startLocal
	if store.IsRemote(location) {
		start = d.startRemote
	}
	err := start()
	if err == nil && shape == oneFile {
		d.first, err = d.Drafts.Create()
	}
	if err != nil {
		d.Abort()
		return nil, d.failure(err)
	}
	return d, nil
}

// failure names the output in an error, unless that names it already.
func (d *Output) failure(err error) error {
	if _, named := errors.AsType[*store.Error](err); named || err == nil || errors.Is(err, ErrLocked) {
		return err
	}
	return store.Failure(d.location, store.WithoutPath(err))
}

// hold keeps other writers away until Abort.
func (d *Output) hold() (err error) {
	if d.lock == nil {
		d.lock, err = Hold(d.store.Context(), d.location, d.store.Config().CacheDir)
	}
	return err
}

// excludeWriters takes the lock only to replace, since a job that is killed leaves it behind.
func (d *Output) excludeWriters() error {
	if d.force {
		return d.hold()
	}
	s, err := LocateStaging(d.location, d.store.Config().CacheDir)
	if err != nil {
		return err
	}
	return s.checkIdle(d.store.Context())
}

func (d *Output) startRemote() error {
	// The cache is on disk, where the temporary directory is often memory.
	dir := d.store.Config().CacheDir
	if os.MkdirAll(dir, 0o700) != nil {
		dir = os.TempDir()
	}
	disk, ctx := jobDisk{private: true}, d.store.Context()
	committer, err := NewCommitter(Config{Store: d.store, Location: d.location, Dir: dir, Disk: disk, Output: true, Folder: d.shape != oneFile})
	if err != nil {
		return err
	}
	d.Drafts = NewDrafts(disk, committer, false)
	if err := d.excludeWriters(); err != nil {
		return err
	}
	d.base, err = committer.Identify(ctx)
	if err != nil {
		return err
	}
	if err := d.checkRemote(); err != nil {
		return err
	}
	return committer.CheckWritable(ctx, d.base)
}

// replaced lists the files of a remote output that a new one takes the place of.
func (d *Output) replaced() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(d.base)), func(name string) bool {
		return name != "" && !isTracked(name) || isCard(name) && d.shape != dataset
	})
}

// checkRemote fails for a location that may not be replaced.
func (d *Output) checkRemote() error {
	if _, isFile := d.base[""]; isFile && d.shape != oneFile {
		return errNeedsFolder
	}
	bucket, inBucket := d.committer.(*bucketCommitter)
	if inBucket && (d.shape != oneFile || len(d.base) == 0) {
		if err := bucket.checkNameIsFree(); err != nil {
			return err
		}
	}
	replaced := d.replaced()
	for _, name := range replaced {
		if d.shape == packedShards && !isPart(name) {
			return holdsOther(name)
		}
	}
	// The Hub keeps every version, and a bucket may not.
	if inBucket && d.shape == dataset && len(replaced) > 0 && !bucket.isSealed() {
		return errNotSealed
	}
	if len(replaced) > 0 && !d.force {
		return errTaken
	}
	return nil
}

func (d *Output) startLocal() error {
	path, existing, err := outputPath(d.location)
	if err != nil {
		return err
	}
	d.path = path
	switch {
	case d.shape != oneFile:
		err = d.checkFolder()
	case strings.HasSuffix(d.location, "/"), existing != nil && existing.IsDir():
		err = fmt.Errorf("%w; name a file, or pass %v to write a folder", store.ErrIsDir, setting.ShardSize)
	case existing != nil && !existing.Mode().IsRegular():
		err = store.CheckRegular(existing)
	case existing != nil && !d.force:
		err = errTaken
	}
	if err == nil {
		err = d.excludeWriters()
	}
	if err != nil {
		return err
	}
	committer := newLocalCommitter(jobDisk{}, path, filepath.Dir(path))
	committer.Distrust()
	d.Drafts = NewDrafts(jobDisk{}, committer, d.shape != oneFile)
	if d.shape == oneFile {
		return nil
	}
	d.scratch = filepath.Join(filepath.Dir(path), newDraftName())
	committer.source = d.scratch
	return os.Mkdir(d.scratch, 0o777)
}

// Scratch lists the hidden files and folders that the output takes up while it is being
// written. A walk over the output's own folder must skip them.
func (d *Output) Scratch() (paths []string) {
	if d.lock != nil {
		paths = append(paths, d.lock.Home)
	}
	if d.scratch != "" {
		return append(paths, d.scratch)
	}
	for _, f := range d.all {
		paths = append(paths, f.path)
	}
	return paths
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
func (d *Output) Publish(ctx context.Context) error {
	defer d.Abort()
	if len(d.all) == 0 || len(d.all) != len(d.change.Files) {
		return d.failure(errors.New("a file of the output is not finished"))
	}
	if err := ctx.Err(); err != nil {
		return d.failure(err)
	}
	d.change.Message = d.Message
	if d.local == nil {
		return d.failure(d.publishRemote(ctx))
	}
	err := d.publishLocal(ctx)
	if !d.force && (errors.Is(err, store.ErrConflict) || errors.Is(err, syscall.ENOTEMPTY)) {
		err = errTaken
	}
	return d.failure(err)
}

func (d *Output) publishRemote(ctx context.Context) error {
	for _, name := range d.replaced() {
		if !slices.ContainsFunc(d.change.Files, func(f NewFile) bool { return f.Name == name }) {
			d.change.Obsolete = append(d.change.Obsolete, name)
		}
	}
	_, err := d.committer.Publish(ctx, d.base, d.change)
	return err
}

func (d *Output) publishLocal(ctx context.Context) error {
	if d.StartsHistory {
		if err := StartHistory(ctx, d.store, d.path); err != nil {
			return err
		}
	}
	if d.shape != oneFile {
		return d.swapFolder(ctx)
	}
	var base Identity
	var err error
	if d.force {
		base, err = d.committer.Identify(ctx)
	}
	if err == nil {
		_, err = d.committer.Publish(ctx, base, d.change)
	}
	return err
}

// swapFolder replaces all the shards at once, so it needs no marker.
func (d *Output) swapFolder(ctx context.Context) error {
	if err := d.local.folder().carryOut(newPlan(nil, d.change)); err != nil {
		return err
	}
	if err := d.checkFolder(); err != nil {
		return err
	}
	return d.publishFolderWithHistory(ctx)
}

// checkFolder fails for a local folder that may not be replaced.
func (d *Output) checkFolder() error {
	entries, err := os.ReadDir(d.path)
	switch {
	case errors.Is(err, syscall.ENOTDIR):
		return errNeedsFolder
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil, len(entries) == 0:
		return err
	case d.shape == dataset && !isSealed(d.path):
		return errNotSealed
	}
	for _, entry := range entries {
		name := entry.Name()
		isExternal := name == store.ExternalOfShards && entry.IsDir() && holdsOnlyExternal(filepath.Join(d.path, name))
		if d.shape == packedShards && !isExternal && (!entry.Type().IsRegular() || !isPart(name)) {
			return holdsOther(name)
		}
	}
	if !d.force {
		return errTaken
	}
	return nil
}

func isPart(name string) bool {
	return strings.HasPrefix(name, "part-") && isParquet(name) && !strings.Contains(name, "/")
}

func holdsOther(name string) error {
	return fmt.Errorf("%w and holds %q, which is not a shard, so even %v does not replace it; choose another folder", fs.ErrExist, name, setting.Force)
}

// Abort removes the drafts and gives up the lock. After Publish it does nothing.
func (d *Output) Abort() {
	if d.Drafts != nil {
		d.Close(false)
	}
	if d.scratch != "" {
		_ = os.RemoveAll(d.scratch)
	}
	if d.lock != nil {
		d.lock.Release()
	}
}

// TempDirFor keeps a spool on the output's own disk, since /tmp may be memory.
func TempDirFor(out string) string {
	if store.IsRemote(out) {
		return ""
	}
	return filepath.Dir(filepath.Clean(out))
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

// outputPath resolves links, so that a link to the output stays one, and says
// what is there now, if anything.
func outputPath(location string) (path string, existing fs.FileInfo, err error) {
	path, err = store.Resolve(location)
	if err != nil {
		return "", nil, err
	}
	existing, err = os.Stat(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return path, existing, err
	}
	if exists(strings.TrimRight(location, "/")) {
		return "", nil, errors.New("it is a symbolic link to nothing; remove it first")
	}
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return "", nil, fmt.Errorf("create its folder first: %w", store.WithoutPath(err))
	}
	return path, nil, nil
}
