package fs

import (
	"cmp"
	"errors"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/parquetfs/parquetfs/internal/overlay"
	"github.com/parquetfs/parquetfs/internal/source"
)

const (
	defaultCommitAfter = 30 * time.Second
	// longestRetry bounds the growing pause after a timed commit fails.
	longestRetry = time.Hour
)

// committer is a writable mount together with its source, and decides when the
// one becomes the other.
type committer struct {
	*writable
	source *source.Writable
	after  time.Duration
	dir    string
	closed chan struct{}
}

func (c *committer) Encrypted() bool { return c.source.Secret() != nil }

func (c *committer) mounted(device, dir string) error {
	c.dir = dir
	if after := cmp.Or(c.after, defaultCommitAfter); after > 0 {
		go c.commitWhenIdle(after)
	}
	return c.edits.Mounted(device, dir)
}

func (c *committer) commitWhenIdle(after time.Duration) {
	for pause, retry := after, after; ; {
		select {
		case <-c.closed:
			return
		case <-time.After(pause):
		}
		pause = after
		last, waiting := c.edits.Uncommitted()
		if idle := time.Since(last); waiting && idle < after {
			pause = after - idle
		} else if waiting {
			if _, err := c.logged(c.edits.Commit()); err == nil {
				retry = after
			} else {
				retry = min(2*retry, max(after, longestRetry))
				pause = retry
			}
		}
	}
}

func (c *committer) commit() (Committed, error) {
	c.flushMappings()
	return c.logged(c.edits.Commit())
}

// flushMappings has the kernel send the pages that programs have changed through
// shared mappings. Another process has to ask: were this one killed while it
// waited for its own answers, it could never exit.
func (c *committer) flushMappings() {
	c.mu.Lock()
	ids := slices.Collect(maps.Keys(c.mappable))
	c.mu.Unlock()
	var paths []string
	for _, id := range ids {
		if path, err := c.edits.Path(id); err == nil {
			paths = append(paths, filepath.Join(c.dir, path))
		}
	}
	const perCommand = 100
	for batch := range slices.Chunk(paths, perCommand) {
		// It fails for a file that has just been renamed or closed.
		if err := exec.Command("sync", batch...).Run(); errors.Is(err, exec.ErrNotFound) {
			c.report("flushing mapped files", err)
		}
	}
}

func (c *committer) close() error {
	close(c.closed)
	_, err := c.logged(c.edits.Close())
	c.mu.Lock()
	handles := slices.Collect(maps.Keys(c.listings))
	c.mu.Unlock()
	for _, handle := range handles {
		c.swapListing(handle, nil)
	}
	return errors.Join(err, c.source.Close())
}

func (c *committer) logged(result overlay.Result, err error) (Committed, error) {
	if err != nil {
		c.log.Error("commit failed", "error", err)
	} else if result.Changed {
		c.log.Info("committed", "compressed", result.Compressed, "copied", result.Copied)
	}
	return Committed(result), err
}
