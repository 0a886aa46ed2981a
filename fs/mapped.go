//go:build unix

package fs

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/parquetfs/parquetfs/internal/view"
)

var errUnflushed = errors.New("changes made through mmap may be missing from the commit")

// flushMappings has the kernel send the pages that programs have changed through
// shared mappings. Another process has to ask: were this one killed while it
// waited for its own answers, it could never exit. That process is sync(1), which
// every system has, while a program that mounts through this package cannot be
// started a second time to do it.
func (w *writable) flushMappings(ctx context.Context) error {
	w.mu.Lock()
	ids := slices.Collect(maps.Keys(w.mappable))
	w.mu.Unlock()
	const perCommand = 100
	for batch := range slices.Chunk(ids, perCommand) {
		if err := w.flush(ctx, batch); err != nil {
			return fmt.Errorf("%w: %w; have the program call msync, or end it, and commit again", errUnflushed, err)
		}
	}
	return nil
}

func (w *writable) flush(ctx context.Context, ids []view.ID) error {
	for paths := w.mappablePaths(ids); len(paths) > 0; {
		// What it prints is dropped: a path may be secret, and a failed write is logged anyway.
		err := exec.CommandContext(ctx, "sync", paths...).Run()
		if err == nil {
			break
		}
		// A file may just have been renamed, removed or closed.
		tried := paths
		paths = w.mappablePaths(ids)
		if slices.Equal(paths, tried) {
			return fmt.Errorf("`sync` failed on the files that are open for writing (%w)", err)
		}
	}
	return nil
}

func (w *writable) mappablePaths(ids []view.ID) (paths []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, id := range ids {
		if path, err := w.edits.Path(id); err == nil && w.mappable[id] > 0 {
			paths = append(paths, filepath.Join(w.dir, path))
		}
	}
	return paths
}
