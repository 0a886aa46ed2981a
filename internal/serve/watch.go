package serve

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/parquetfs/parquetfs/internal/source/catalog"
	"github.com/parquetfs/parquetfs/internal/store"
)

// watch tells whether the files of a source on disk are still those that were opened.
// A new file shows in the time of its folder.
type watch struct {
	stamps  map[string]fs.FileInfo // nil for a file that is missing
	changed bool
	resume  time.Time // of checking
}

// cardName is the file that has the names of classes.
const cardName = "README.md"

func newWatch(sources []string, c *catalog.Catalog, opened time.Time) *watch {
	w := &watch{stamps: map[string]fs.FileInfo{}}
	for _, location := range sources {
		w.add(location)
		w.add(location, cardName)
	}
	for _, lake := range c.Lakes {
		w.add(lake.Location, "_delta_log")
		w.add(lake.Location, "metadata")
	}
	for _, shard := range c.Shards() {
		if store.IsRemote(shard.Location) {
			continue
		}
		w.add(shard.Location)
		for dir := filepath.Dir(shard.Location); isBelowAny(dir, sources) && w.add(dir); dir = filepath.Dir(dir) {
			w.add(dir, cardName)
		}
	}
	for _, info := range w.stamps {
		// Written while the source was being opened, so perhaps too late.
		w.changed = w.changed || info != nil && info.ModTime().After(opened) && info.ModTime().Before(time.Now())
	}
	return w
}

// add reports whether a path is new to the watch.
func (w *watch) add(location string, below ...string) bool {
	name := filepath.Join(location, filepath.Join(below...))
	if _, known := w.stamps[name]; known || store.IsRemote(location) {
		return false
	}
	w.stamps[name], _ = os.Stat(name)
	return true
}

func isBelowAny(name string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool {
		below, err := filepath.Rel(folder, name)
		return err == nil && filepath.IsLocal(below)
	})
}

// hasChanged takes at most a twentieth of the time, however many shards there are.
func (w *watch) hasChanged() bool {
	start := time.Now()
	if w.changed || start.Before(w.resume) {
		return w.changed
	}
	for name, was := range w.stamps {
		now, _ := os.Stat(name)
		w.changed = w.changed || !isSame(was, now)
	}
	w.resume = start.Add(min(20*time.Since(start), time.Second))
	return w.changed
}

func isSame(a, b fs.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}
