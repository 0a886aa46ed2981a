package publish

import (
	"context"
	"maps"
	"os"
	"slices"
)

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
		return name != "" && !isTracked(name) || IsCard(name) && d.shape != dataset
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

func (d *Output) publishRemote(ctx context.Context) error {
	for _, name := range d.replaced() {
		if !slices.ContainsFunc(d.change.Files, func(f NewFile) bool { return f.Name == name }) {
			d.change.Obsolete = append(d.change.Obsolete, name)
		}
	}
	_, err := d.committer.Publish(ctx, d.base, d.change)
	return err
}
