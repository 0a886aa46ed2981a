package hub

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"

	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/store"
)

// Revert makes one commit that gives a location the files that it had in an older one. No
// large file is uploaded. It returns the new commit, or "" if nothing differs, and fails
// with store.ErrConflict if another writer changes a file there meanwhile.
func Revert(ctx context.Context, s *store.Store, location, commit, message string) (string, error) {
	c, err := newCommitter(publish.Config{Store: s, Location: location})
	if err != nil {
		return "", err
	}
	landed, err := c.revert(ctx, commit, orDefault(message, "Revert to "+commit))
	if err != nil {
		return "", store.Failure(location, err)
	}
	return landed.commit, nil
}

func (c *committer) revert(ctx context.Context, commit, message string) (landing, error) {
	if err := c.pin(); err != nil {
		return landing{}, err
	}
	if err := c.checkMayCommit(ctx, c.destination()); err != nil {
		return landing{}, err
	}
	now, err := c.filesIn(ctx, c.current())
	if err != nil {
		return landing{}, err
	}
	old, err := c.filesIn(ctx, view{Commit: commit})
	if err != nil || maps.EqualFunc(now, old, sameContent) {
		return landing{}, err
	}
	t := &transaction{uploader: c.newUploader(c.destination()), id: rand.Text(), message: message, since: c.pinned()}
	t.plan = func(ctx context.Context, parent string) (operations, error) {
		theirs, err := c.filesIn(ctx, view{Commit: parent})
		if err != nil {
			return operations{}, err
		}
		if !maps.EqualFunc(now, theirs, sameContent) {
			return operations{}, store.ErrConflict
		}
		return c.leadingTo(ctx, old, now)
	}
	return t.run(ctx)
}

func sameContent(a, b hubFile) bool { return a.version() == b.version() }

// leadingTo returns the operations that turn the version now into an older one.
func (c *client) leadingTo(ctx context.Context, old, now version) (ops operations, err error) {
	for _, name := range slices.Sorted(maps.Keys(old)) {
		if sameContent(old[name], now[name]) {
			continue
		}
		if err := c.addCopy(ctx, &ops, old[name], old[name].Path); err != nil {
			return ops, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(now)) {
		if _, existed := old[name]; !existed {
			ops.deletes = append(ops.deletes, now[name].Path)
		}
	}
	return ops, nil
}
