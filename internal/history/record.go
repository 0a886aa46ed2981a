package history

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/parquetfs/parquetfs/internal/sys"
)

// Commit is a change to files on disk. No folder in its paths is a symbolic link.
type Commit struct {
	Message string
	// Put has, by the path that each new file will have, the path that has its bytes now.
	Put map[string]string
	// Remove has the paths of the files and folders that go, but for what is then put there.
	Remove []string
}

// Record adds a commit to each history that holds any of its files, if there is one, and
// calls apply to put it in place. The version that it replaces is durable by then.
//
// If apply fails, or never returns, whoever opens the history next sees from the table
// which version is the newest. A commit that has begun must be finished before the next.
func Record(ctx context.Context, disk sys.Disk, c Commit, apply func() error) error {
	var writers []*writer
	for _, table := range c.tables() {
		w, err := openWriter(ctx, disk, table)
		if err == nil {
			defer w.close()
			err = w.prepare(ctx, c)
		}
		if err != nil {
			return fmt.Errorf("the version before could not be kept: %w", err)
		}
		writers = append(writers, w)
	}
	if err := apply(); err != nil {
		return err
	}
	for _, w := range writers {
		_ = w.settle(pendingName) // the pending index serves until a later writer does this
	}
	return nil
}

// tables lists those with a history that the commit changes, in the order for locking them.
func (c Commit) tables() []string {
	over := map[string][]string{} // by folder, since many files share one
	tables := map[string]bool{}
	for _, path := range slices.AppendSeq(slices.Clone(c.Remove), maps.Keys(c.Put)) {
		if isHistory(path + folderEnding) {
			tables[path] = true
		}
		dir := filepath.Dir(path)
		if _, known := over[dir]; !known {
			over[dir] = Over(dir)
		}
		for _, table := range over[dir] {
			name, _ := nameIn(table, path)
			if isVersioned(name) || slices.Contains(c.Remove, path) {
				tables[table] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(tables))
}

// within returns the commit in terms of one table's names.
func (c Commit) within(h *History) (put map[string]string, gone map[string]bool) {
	put, gone = map[string]string{}, map[string]bool{}
	for path, draft := range c.Put {
		if name, isInside := nameIn(h.table, path); isInside && isVersioned(name) {
			put[name] = draft
		}
	}
	removed := map[string]bool{}
	for _, path := range c.Remove {
		removed[path] = true
	}
	for _, f := range h.index.Files {
		for path := h.tablePath(f.Name); len(path) >= len(h.table) && !gone[f.Name]; path = filepath.Dir(path) {
			if removed[path] {
				gone[f.Name] = true
			}
		}
	}
	return put, gone
}

// prepare makes the pending index durable, with all that it needs.
func (w *writer) prepare(ctx context.Context, c Commit) error {
	put, gone := c.within(w.History)
	for _, draft := range put {
		w.model, _ = os.Stat(draft)
	}
	s, err := w.compare(ctx, put, gone)
	defer s.close()
	if err != nil {
		return err
	}
	if len(s.back.Files) > 0 {
		err := w.write(keptName(s.back.Number), func(f sys.File) error { return s.keep(ctx, f) })
		if err != nil {
			return err
		}
	}
	w.index = s.index(&version{Time: time.Now().UnixNano(), Message: c.Message})
	return w.save(pendingName)
}

// Start gives a table a history, unless it has one. What it has now becomes version 0.
func Start(ctx context.Context, table string) error {
	table = resolve(table)
	folder := table + folderEnding
	perm := os.FileMode(0o777)
	model, _ := os.Stat(table) // nil if the table is yet to be written
	if model != nil && model.IsDir() {
		perm = model.Mode().Perm() | 0o700
	}
	err := os.Mkdir(folder, perm)
	switch {
	case errors.Is(err, os.ErrExist) && isHistory(folder):
		return nil
	case errors.Is(err, os.ErrExist):
		return fmt.Errorf("%s is in the way of the history, and is not one; move it away", folder)
	case err != nil:
		return err
	}
	w, err := openWriter(ctx, sys.OS{}, table)
	if err != nil {
		return err
	}
	defer w.close()
	if model != nil {
		if err := w.giveToOwner(model); err != nil {
			return err
		}
	}
	if err := w.disk.Sync(filepath.Dir(folder)); err != nil {
		return err
	}
	return w.replaceIndex()
}

// DropBefore removes the versions before one, from the history of a table that no one is changing.
func DropBefore(ctx context.Context, table string, number int64) error {
	w, err := openWriter(ctx, sys.OS{}, resolve(table))
	if err != nil {
		return err
	}
	defer w.close()
	first := slices.IndexFunc(w.index.Versions, func(v version) bool { return v.Number == number })
	if first < 0 {
		return fmt.Errorf("%s has no version %d", w.table, number)
	}
	w.index = &index{Files: w.index.Files, Versions: w.index.Versions[first:]}
	if err := w.replaceIndex(); err != nil {
		return err
	}
	return w.sweep()
}
