package history

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/task"
)

// writer is a History that holds its lock. The table's own lock would not do, since a
// folder's history also follows the writers of each table in it.
type writer struct {
	*History
	disk sys.Disk
	lock *os.File
	// model is a file of the table, whose mode and owner keep the past as private as the present.
	model fs.FileInfo
	// syncing syncs files side by side, so that a commit waits for the disk only once.
	syncing task.Group
}

// openWriter waits for any other writer.
func openWriter(ctx context.Context, disk sys.Disk, table string) (*writer, error) {
	w := &writer{History: &History{table: table, unsaved: map[string]pieces{}}, disk: disk}
	w.syncing.SetLimit(16)
	lock, err := os.OpenFile(w.path(lockName), os.O_RDWR|os.O_CREATE|sys.NoFollow, 0o666)
	if err != nil {
		return nil, err
	}
	for {
		isLocked, err := sys.TryLock(lock)
		if isLocked {
			break
		}
		if err := errors.Join(err, ctx.Err()); err != nil {
			return nil, errors.Join(err, lock.Close())
		}
		time.Sleep(10 * time.Millisecond)
	}
	w.lock, w.store = lock, store.New(store.Config{})
	if err := w.open(ctx); err != nil {
		w.close()
		return nil, err
	}
	return w, nil
}

func (w *writer) close() {
	_ = w.syncing.Wait()
	_ = w.store.Close()
	_ = w.lock.Close()
}

// open loads the index, clears up after a writer that did not finish, and catches up.
func (w *writer) open(ctx context.Context) error {
	files := w.readIndexes()
	tookPending, err := w.load(ctx, files)
	if err != nil {
		return err
	}
	if tookPending {
		err = w.disk.Rename(w.path(pendingName), w.path(indexName), true)
	}
	if err == nil {
		// The last rename must not be undone once there is a new pending index.
		err = w.disk.Sync(w.path(""))
	}
	if err == nil && files.pending != nil {
		err = w.sweep()
	}
	if err == nil {
		err = w.catchUp(ctx)
	}
	return err
}

// write writes a file, which is durable once save has returned.
func (w *writer) write(name string, fill func(sys.File) error) error {
	if err := w.disk.Remove(w.path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	f, err := w.disk.Create(w.path(name), 0o600)
	if err != nil {
		return err
	}
	err = w.copyTablePermissions(f)
	if err == nil {
		err = fill(f)
	}
	if err != nil {
		_ = f.Close()
		_ = w.disk.Remove(w.path(name))
		return err
	}
	w.syncing.Go(func() error { return errors.Join(f.Sync(), f.Close()) })
	return nil
}

// giveToOwner keeps a table writable by its owner after root has started its history.
func (w *writer) giveToOwner(table fs.FileInfo) error {
	folder, err := os.OpenFile(w.path(""), os.O_RDONLY|sys.NoFollow, 0)
	if err != nil {
		return err
	}
	sys.CopyOwner(w.lock, table)
	sys.CopyOwner(folder, table)
	return folder.Close()
}

func (w *writer) copyTablePermissions(f sys.File) error {
	if files := w.index.Files; w.model == nil && len(files) > 0 {
		w.model, _ = os.Stat(w.tablePath(files[len(files)-1].Name))
	}
	if w.model == nil {
		return nil
	}
	return sys.CopyPermissions(f.File(), w.model)
}

func (w *writer) writeAll(name string, data []byte) error {
	return w.write(name, func(f sys.File) error {
		_, err := f.Write(data)
		return err
	})
}

// save writes the index under a name, after the lists of pieces that are new in it.
func (w *writer) save(name string) error {
	written := w.saved.sumsNames()
	for _, f := range w.index.Files {
		if sums := sumsName(f.Digest); !written[sums] {
			written[sums] = true
			if err := w.writeAll(sums, w.unsaved[string(f.Digest)].encode()); err != nil {
				return err
			}
		}
	}
	if err := w.writeAll(name, w.index.encode()); err != nil {
		return err
	}
	if err := w.syncing.Wait(); err != nil {
		return err
	}
	return w.disk.Sync(w.path(""))
}

func (x *index) sumsNames() map[string]bool {
	names := map[string]bool{}
	for _, f := range x.Files {
		names[sumsName(f.Digest)] = true
	}
	return names
}

// settle makes the index that was saved under a name the one that counts.
func (w *writer) settle(name string) error {
	if err := w.disk.Rename(w.path(name), w.path(indexName), true); err != nil {
		return err
	}
	if name != pendingName { // which would count all the same
		if err := w.disk.Sync(w.path("")); err != nil {
			return err
		}
	}
	needed := w.index.sumsNames()
	for sums := range w.saved.sumsNames() {
		if !needed[sums] {
			_ = w.disk.Remove(w.path(sums)) // or else a sweep will
		}
	}
	w.saved = w.index
	return nil
}

// replaceIndex saves an index for the table as it is.
func (w *writer) replaceIndex() error {
	if err := w.save(draftName); err != nil {
		return err
	}
	return w.settle(draftName)
}

// sweep removes the files that the saved index has no use for.
func (w *writer) sweep() error {
	needed := w.saved.sumsNames()
	needed[indexName], needed[lockName] = true, true
	for _, v := range w.saved.Versions {
		needed[keptName(v.Number)] = v.KeptSize > 0
	}
	entries, err := os.ReadDir(w.path(""))
	for _, entry := range entries {
		if name := entry.Name(); isOwnName(name) && !needed[name] {
			err = errors.Join(err, w.disk.Remove(w.path(name)))
		}
	}
	return err
}
