package publish

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/store"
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
	lock     *Lock  // nil while it replaces nothing
	path     string // of a local output, with no link in it
	scratch  string // the hidden folder that a local folder's shards fill
	// scratchLock tells other jobs that scratch is in use. It may be nil.
	scratchLock *os.File
	base        Identity    // of a remote output
	first       view.Output // of one file, made at the start, which shows that it can be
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

// HowToWriteAFolder is the advice for an output of one file that names a folder.
func HowToWriteAFolder() string {
	return fmt.Sprintf("pass %v to write a dataset there, or %v to write a packed tree", setting.Format.To("hub"), setting.ShardSize)
}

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
	// A bare path is a draft's, which means nothing to the user. A wrapped one has its explanation.
	if bare, isBare := err.(*fs.PathError); isBare { //nolint:errorlint // see above
		err = bare.Err
	}
	return store.Failure(d.location, err)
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
		_ = d.scratchLock.Close()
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
