package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/parquetfs/parquetfs/internal/view"
)

// Draft is an output that is being written: one file, a folder of shards, or
// one S3 object. Nothing shows at its location until Publish.
type Draft struct {
	location string
	scratch  string

	mu                sync.Mutex
	destination       destination
	created, finished int
	over              bool
}

// destination is one kind of Draft. Draft serialises the calls.
type destination interface {
	create() (*os.File, error)
	finish(file *os.File, name string) error
	publish(ctx context.Context) error
	// discard removes what is left over, whether or not publish has run.
	discard()
}

// Draft starts an output. Without force, the error for a location that is taken
// matches fs.ErrExist, here and again in Publish.
func (s *Store) Draft(location string, folder, force bool) (*Draft, error) {
	d := &Draft{location: location}
	var err error
	switch scheme := schemeOf(location); {
	case scheme == "" && folder:
		d.destination, d.scratch, err = newFolderDraft(location, force)
	case scheme == "":
		d.destination, d.scratch, err = newFileDraft(location, force)
	case scheme != "s3":
		err = errors.New("only a path or an s3:// URL can be written")
	case folder:
		err = errors.New("shards cannot be written to S3; write them to a local folder and copy that, or leave out --shard-size")
	default:
		d.destination, err = s.newS3Draft(location, force)
	}
	if err != nil {
		return nil, failure(location, err)
	}
	return d, nil
}

// Scratch is the path of the hidden file or folder that holds the draft, or "".
// A walk over the output's own folder must skip it.
func (d *Draft) Scratch() string { return d.scratch }

// Create makes the draft's file, or its next shard. The output has a method
// File, for Object.CopyTo.
func (d *Draft) Create() (view.Output, error) {
	var file *os.File
	err := d.step(func() (err error) {
		if file, err = d.destination.create(); err == nil {
			d.created++
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return &output{NewFileWriter(file), d}, nil
}

// Publish makes the output durable and puts it in place.
func (d *Draft) Publish(ctx context.Context) error {
	defer d.Abort()
	return d.step(func() error {
		if d.finished == 0 || d.finished != d.created {
			return errors.New("a file of the output is not finished")
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		return d.destination.publish(ctx)
	})
}

// Abort removes the draft. After Publish it does nothing.
func (d *Draft) Abort() {
	_ = d.step(func() error {
		d.over = true
		d.destination.discard()
		return nil
	})
}

func (d *Draft) step(do func() error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	err := fs.ErrClosed
	if !d.over {
		err = do()
	}
	if err != nil {
		return failure(d.location, withoutPath(err))
	}
	return nil
}

type output struct {
	*FileWriter
	draft *Draft
}

func (o *output) Write(p []byte) (int, error) {
	n, err := o.FileWriter.Write(p)
	if err != nil {
		err = failure(o.draft.location, withoutPath(err))
	}
	return n, err
}

func (o *output) Finish(name string) error {
	return o.draft.step(func() error {
		err := o.draft.destination.finish(o.file, name)
		if err == nil {
			o.draft.finished++
		}
		return err
	})
}

var errTaken = fmt.Errorf("%w; pass --force to replace it", fs.ErrExist)

// outputPath resolves links, so that a link to the output stays one, and says
// what is there now, if anything.
func outputPath(location string) (path string, existing fs.FileInfo, err error) {
	if path, err = absolutePath(strings.TrimRight(location, "/")); err != nil {
		return "", nil, err
	}
	if existing, err = os.Stat(path); err == nil {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			path = resolved
		}
		return path, existing, nil
	}
	if !errors.Is(err, fs.ErrNotExist) || path == "" {
		return "", nil, withoutPath(err)
	}
	if _, err := os.Lstat(path); err == nil {
		return "", nil, errors.New("it is a symbolic link to nothing; remove it first")
	}
	dir, name := filepath.Split(path)
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return "", nil, fmt.Errorf("create its folder first: %w", withoutPath(err))
	}
	return filepath.Join(dir, name), nil, nil
}

// scratchPath is a fresh name beside path that listings skip.
func scratchPath(path string) string {
	return filepath.Join(filepath.Dir(path), ".parquetfs-draft-"+rand.Text()[:12])
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if errors.Is(err, fs.ErrPermission) {
		return nil // a folder that may be written but not read cannot be synced
	}
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := dir.Sync(); !IsUnsupported(err) {
		return err
	}
	return nil
}

// TempDirFor keeps a spool on the output's own disk, since /tmp may be memory.
func TempDirFor(out string) string {
	if IsRemote(out) {
		return ""
	}
	return filepath.Dir(filepath.Clean(out))
}
