package catalog

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/source/catalog/delta"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/store"
)

// DeltaLog is the folder of a Delta table's log. As a source, it names that table whatever
// else is beside it. In a publish.Identity it stands for the schema, and in a
// publish.Change it names the draft that has a transaction's actions.
const DeltaLog = "_delta_log"

// deltaCommitter keeps its drafts aside, on disk too, so that a table's folder never has a
// part of a file.
type deltaCommitter struct {
	publish.Remote
	env *datafile.Env
	// isOnDisk says that the table has folders, which must be made and synced.
	isOnDisk bool
}

// NewDeltaCommitter returns the committer for the Delta table in a folder.
func NewDeltaCommitter(env *datafile.Env, c publish.Config) publish.Committer {
	return newDeltaCommitter(env, c)
}

func newDeltaCommitter(env *datafile.Env, c publish.Config) deltaCommitter {
	return deltaCommitter{publish.Remote{Config: c}, env, !store.IsRemote(c.Location)}
}

func (c deltaCommitter) folder() lakeFolder {
	return newLakeFolder(&lister{Catalog: Empty(), env: c.env}, c.Location, nil)
}

func (c deltaCommitter) Identify(context.Context) (publish.Identity, error) {
	folder := c.folder()
	snapshot, err := delta.Read(folder, "")
	if err != nil {
		return nil, fmt.Errorf("the Delta table %s: %w", store.Display(c.Location), err)
	}
	id := publish.Identity{DeltaLog: snapshot.Fingerprint}
	for _, file := range snapshot.Files {
		id[folder.nameOf(file)] = file.Fingerprint
	}
	return id, nil
}

// IsAppendable says that other writers may add files at any time.
func (deltaCommitter) IsAppendable() {}

func (c deltaCommitter) CheckWritable(ctx context.Context, _ publish.Identity) error {
	backend, err := c.Store.Backend(c.Location)
	if err != nil {
		return err
	}
	log := store.Join(c.Location, DeltaLog)
	if bucket, isBucket := backend.(store.Bucket); isBucket {
		return bucket.CheckWritable(ctx, store.Join(log, "_parquetfs"), false)
	}
	if !c.isOnDisk {
		return store.Failure(c.Location, errors.New("a Delta table can be changed only on disk or in S3"))
	}
	for _, dir := range []string{c.Location, log} {
		probe, err := os.CreateTemp(dir, publish.DraftPrefix)
		if err != nil {
			return fmt.Errorf("cannot write in %s: %w", dir, store.WithoutPath(err))
		}
		if err := errors.Join(probe.Close(), os.Remove(probe.Name())); err != nil {
			return err
		}
	}
	return nil
}

// Publish goes by the version that the actions name, and not by base: a commit of
// another writer's conflicts only if it touches the same files.
func (c deltaCommitter) Publish(ctx context.Context, _ publish.Identity, change publish.Change) (publish.Identity, error) {
	at := slices.IndexFunc(change.Files, func(f publish.NewFile) bool { return f.Name == DeltaLog })
	if at < 0 { // the edits came to nothing
		return c.Identify(ctx)
	}
	draft, size, err := c.OpenDraft(change.Files[at])
	if err != nil {
		return nil, err
	}
	defer draft.Close()
	actions, err := io.ReadAll(io.NewSectionReader(draft, 0, size))
	if err != nil {
		return nil, err
	}
	w := deltaWriter{c, ctx, change.Files[at].Draft, slices.Delete(slices.Clone(change.Files), at, at+1), change}
	wasSent := c.WasSent(w.id)
	err = delta.Commit(c.folder(), w, actions, change.Message)
	if wasSent && errors.Is(err, delta.ErrLogExpired) {
		return nil, c.InDoubt()
	}
	if err != nil {
		return nil, err
	}
	// An earlier attempt may have put the commit there, and died before it was durable.
	if err := c.Sync(nil); err != nil {
		return nil, err
	}
	return c.Identify(ctx)
}

func (c deltaCommitter) Sync(publish.Identity) error { return c.syncFolder(DeltaLog) }

func (c deltaCommitter) syncFolder(dir string) error {
	if !c.isOnDisk {
		return nil
	}
	return c.Disk.Sync(filepath.Join(c.Location, dir))
}

// deltaWriter is a delta.Writer.
type deltaWriter struct {
	deltaCommitter
	ctx    context.Context
	id     string // of the change
	drafts []publish.NewFile
	change publish.Change
}

func (w deltaWriter) CheckRows() error {
	if w.change.Guard == nil {
		return nil
	}
	theirs, err := w.Identify(w.ctx)
	if err != nil {
		return err
	}
	return w.change.Guard(theirs, "")
}

func (w deltaWriter) PutData() error {
	for _, f := range w.drafts {
		if err := cmp.Or(w.ctx.Err(), w.putDraft(f)); err != nil {
			return err
		}
	}
	return nil
}

// putDraft leaves a file that is there. Its name is random, so an earlier attempt put it.
func (w deltaWriter) putDraft(f publish.NewFile) error {
	location := store.Join(w.Location, f.Name)
	draft, size, err := w.OpenDraft(f)
	if err != nil {
		return err
	}
	defer draft.Close()
	if err := w.makeFolder(path.Dir(f.Name)); err != nil {
		return err
	}
	_, err = w.Store.Put(w.ctx, location, store.Upload{Body: draft, Size: size, Tag: f.Draft})
	if !errors.Is(err, store.ErrConflict) {
		return err
	}
	// S3 also gives a conflict while an upload that was given up is still under way.
	object, err := w.Store.Open(location)
	if err != nil {
		return err
	}
	return errors.Join(w.syncFolder(path.Dir(f.Name)), object.Close())
}

func (w deltaWriter) makeFolder(dir string) error {
	if dir == "." || !w.isOnDisk {
		return nil
	}
	if err := w.makeFolder(path.Dir(dir)); err != nil {
		return err
	}
	if err := w.Disk.Mkdir(filepath.Join(w.Location, dir), 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return w.syncFolder(path.Dir(dir))
}

func (w deltaWriter) PutLog(name string, text []byte) error {
	if err := w.ctx.Err(); err != nil {
		return err
	}
	if err := w.NoteSent(w.id); err != nil {
		return err
	}
	_, err := w.Store.Put(w.ctx, store.Join(w.Location, name), store.Upload{Body: bytes.NewReader(text), Size: int64(len(text))})
	return err
}

// RestoreDelta gives the Delta table in a folder a new version, with the files of an older
// one. It reports false, and commits nothing, if the newest has just those.
func RestoreDelta(ctx context.Context, env *datafile.Env, location, version, message string) (isChanged bool, err error) {
	c := newDeltaCommitter(env, publish.Config{Store: env.Store, Location: location, Output: true})
	actions, err := c.restoring(version)
	if err == nil && actions != nil {
		err = delta.Commit(c.folder(), deltaWriter{deltaCommitter: c, ctx: ctx}, actions, message)
	}
	if err != nil {
		return false, fmt.Errorf("the Delta table %s: %w", store.Display(location), err)
	}
	return actions != nil, nil
}

func (c deltaCommitter) restoring(version string) (actions []byte, _ error) {
	folder := c.folder()
	if err := folder.checkOnlyDelta(); err != nil {
		return nil, err
	}
	newest, err := delta.Read(folder, "")
	if err != nil {
		return nil, err
	}
	old, err := delta.Read(folder, version)
	if err != nil {
		return nil, err
	}
	t, err := newest.Begin()
	if err != nil {
		return nil, err
	}
	if err := t.Restore(old); err != nil {
		return nil, err
	}
	return t.Actions()
}
