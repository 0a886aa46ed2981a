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
	"github.com/parquetfs/parquetfs/internal/sys"
)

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
	err = d.makeScratch()
	committer.source = d.scratch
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

// publishFolder puts scratch at path. A folder that was there gives it its mode, and
// is left at scratch for Abort to remove.
func publishFolder(scratch, path string) error {
	move := sys.RenameNoReplace
	if old, err := os.Stat(path); err == nil {
		folder, err := os.Open(scratch)
		if err != nil {
			return err
		}
		if err := errors.Join(sys.CopyPermissions(folder, old), folder.Close()); err != nil {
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
	if !exists(filepath.Dir(path)) {
		return "", nil, missingFolder(filepath.Dir(filepath.Clean(location)))
	}
	return path, nil, nil
}

type missingFolder string

func (f missingFolder) Error() string {
	return "the folder " + string(f) + " does not exist; create it first"
}
func (missingFolder) Unwrap() error { return fs.ErrNotExist }
