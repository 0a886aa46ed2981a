package publish

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/task"
)

// A folder's commit takes several renames. Before the first, a marker in the folder is
// given the plan, and after the last it is removed. Whoever finds one carries the plan
// out, so the writer and a reader after a crash run the same code:
//
//  1. Each shard that only changes its name is parked under a draft's name.
//  2. The file that says "still parking" is removed. From then on, a draft that is
//     missing has been put in place.
//  3. Each draft takes its name, and obsolete files and empty folders go.
//
// The marker is locked meanwhile, so the others wait. Only the commands of the user who
// owns it act on it.

// localFolder is a folder whose files a plan moves.
type localFolder struct {
	disk sys.Disk
	root string
}

func (f localFolder) path(name string) string { return filepath.Join(f.root, name) }

// mark makes a plan durable. After a failure there is no marker.
func (f localFolder) mark(p plan) (err error) {
	draft := f.path(newDraftName())
	if slices.ContainsFunc(p.Moves, func(m move) bool { return m.From != "" }) {
		p.Parking = newDraftName()
		err = writeSynced(f.disk, f.path(p.Parking), nil)
	}
	if err == nil {
		data, _ := json.Marshal(p) // it has only strings
		err = writeSynced(f.disk, draft, data)
	}
	if err == nil {
		err = f.disk.Sync(f.root)
	}
	if err == nil {
		err = f.disk.Rename(draft, f.path(store.MarkerName), false)
	}
	if err != nil {
		_ = f.disk.Remove(draft)
		if p.Parking != "" {
			_ = f.disk.Remove(f.path(p.Parking))
		}
	}
	return err
}

func writeSynced(disk sys.Disk, path string, data []byte) error {
	file, err := disk.Create(path, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Sync(), file.Close())
}

// finish returns once the folder has no marker, or one whose plan leaves a path alone.
func (f localFolder) finish(ctx context.Context, path string) error {
	for {
		busy, err := f.tryFinish(path)
		if err != nil {
			return &UnfinishedError{f.root, err}
		}
		if !busy {
			return nil
		}
		if err := task.Sleep(ctx, pollInterval); err != nil {
			return err
		}
	}
}

func (f localFolder) tryFinish(path string) (busy bool, err error) {
	at := f.path(store.MarkerName)
	if _, err := os.Lstat(at); err != nil {
		return false, nil // whoever cannot look there cannot read what is there either
	}
	marker, denied := os.OpenFile(at, os.O_RDWR|sys.NoFollow|sys.NoWait, 0)
	if denied != nil {
		marker, err = store.OpenRegular(at)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	defer marker.Close()
	var p plan
	if err := readPlan(marker, &p, &p); err != nil || !p.touches(path) {
		return false, err
	}
	// Otherwise anyone who can write to /tmp could have us remove our files below it.
	if info, err := marker.Stat(); err != nil || !sys.IsOwnedByUser(info) {
		denied = errors.New("another user began it, so only a command of that user finishes it")
	}
	if denied != nil {
		if locked, _ := sys.IsLocked(marker); locked || !isAt(marker, at) {
			return true, nil
		}
		return false, denied
	}
	if taken, err := sys.TryLock(marker); !taken || !isAt(marker, at) {
		return true, err
	}
	// The marker must be durable before anything moves.
	if err := f.disk.Sync(f.root); err != nil {
		return false, err
	}
	if err := f.check(p); err != nil {
		return false, err
	}
	if err := f.carryOut(p); err != nil {
		return false, err
	}
	if err := removeLocked(f.disk, marker, at); err != nil {
		return false, err
	}
	return false, f.disk.Sync(f.root)
}

func (f localFolder) isParking(p plan) bool { return p.Parking != "" && exists(f.path(p.Parking)) }

// check fails unless the folder is on the way from the old version to the new.
func (f localFolder) check(p plan) error {
	parking, next := f.isParking(p), Identity{}
	for _, m := range p.Moves {
		next[m.Name] = m.Fingerprint
		at := m.Name
		if exists(f.path(m.Draft)) {
			at = m.Draft
		} else if parking {
			at = cmp.Or(m.From, m.Draft)
		}
		if found, _ := fingerprintPath(f.path(at)); found != m.Fingerprint {
			return fmt.Errorf("the new %s is missing or has changed; it was in %s", m.Name, f.path(cmp.Or(m.From, m.Draft)))
		}
	}
	for _, name := range p.names() {
		if err := f.checkNoLinkAbove(name); err != nil {
			return err
		}
		found, err := fingerprintPath(f.path(name))
		if !isAbsent(err) && (err != nil || found != p.Old[name] && found != next[name]) {
			return cmp.Or(err, changedSince(f.path(name)))
		}
	}
	return nil
}

func (f localFolder) checkNoLinkAbove(name string) error {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if info, err := os.Lstat(f.path(dir)); err == nil && !info.IsDir() {
			return fmt.Errorf("%s is a file or a symbolic link, where a folder is needed", f.path(dir))
		}
	}
	return nil
}

// carryOut does what is left of a plan, durably.
func (f localFolder) carryOut(p plan) error {
	if f.isParking(p) {
		if err := f.park(p); err != nil {
			return err
		}
	}
	for _, m := range p.Moves {
		if err := f.makeFolders(path.Dir(m.Name)); err != nil {
			return err
		}
	}
	for _, m := range p.Moves {
		if !exists(f.path(m.Draft)) {
			continue
		}
		if err := f.disk.Rename(f.path(m.Draft), f.path(m.Name), true); err != nil {
			return err
		}
	}
	for _, name := range p.Obsolete {
		if err := f.disk.Remove(f.path(name)); err != nil && !isAbsent(err) {
			return err
		}
	}
	if err := f.syncAbove(p.names()); err != nil {
		return err
	}
	return f.removeEmptyAbove(p.names())
}

func (f localFolder) park(p plan) error {
	for _, m := range p.Moves {
		if m.From == "" || exists(f.path(m.Draft)) {
			continue
		}
		if err := f.disk.Rename(f.path(m.From), f.path(m.Draft), true); err != nil {
			return err
		}
	}
	if err := f.syncAbove(p.names()); err != nil {
		return err
	}
	if err := f.disk.Remove(f.path(p.Parking)); err != nil {
		return err
	}
	return f.disk.Sync(f.root)
}

// makeFolders is durable, or a crash could take a draft away with the folder that it went to.
func (f localFolder) makeFolders(dir string) error {
	if dir == "." {
		return nil
	}
	if err := f.makeFolders(path.Dir(dir)); err != nil {
		return err
	}
	if err := f.disk.Mkdir(f.path(dir), 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return f.disk.Sync(f.path(path.Dir(dir)))
}

// foldersAbove lists the root and the folders that hold names, each before its parent.
func foldersAbove(names []string) []string {
	folders := map[string]bool{}
	for _, name := range names {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			folders[dir] = true
		}
	}
	sorted := slices.Sorted(maps.Keys(folders))
	slices.Reverse(sorted)
	return append(sorted, ".")
}

func (f localFolder) syncAbove(names []string) error {
	for _, dir := range foldersAbove(names) {
		if err := f.disk.Sync(f.path(dir)); err != nil && !isAbsent(err) {
			return err
		}
	}
	return nil
}

func (f localFolder) removeEmptyAbove(names []string) error {
	for _, dir := range foldersAbove(names) {
		if entries, err := os.ReadDir(f.path(dir)); dir == "." || err != nil || len(entries) > 0 {
			continue
		}
		if f.disk.Remove(f.path(dir)) != nil {
			continue // it holds no rows, so it may stay
		}
		if err := f.disk.Sync(f.path(path.Dir(dir))); err != nil {
			return err
		}
	}
	return nil
}

// Sweep removes the drafts that a writer left in a folder, unless a commit needs them.
// The caller holds the lock.
func Sweep(disk sys.Disk, dir string) {
	entries, _ := os.ReadDir(dir)
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == store.MarkerName }) {
		return
	}
	for _, e := range entries {
		if isDraftName(e.Name()) {
			_ = disk.Remove(filepath.Join(dir, e.Name()))
		}
	}
}
