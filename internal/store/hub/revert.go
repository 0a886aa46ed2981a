package hub

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/store"
)

// Revert makes one commit that gives a location the files that it had in an older one. No
// large file is uploaded. It returns the new commit, or "" if nothing differs, and fails
// with store.ErrConflict if another writer changes a file there meanwhile.
func Revert(ctx context.Context, s *store.Store, location, commit, message string) (string, error) {
	return revert(ctx, s, location, commit, message, false)
}

// RevertWithCard is Revert for shards that the repository's card describes, so that goes
// back with them. It fails if a shard elsewhere differs too: neither card would fit them all.
func RevertWithCard(ctx context.Context, s *store.Store, location, commit, message string) (string, error) {
	return revert(ctx, s, location, commit, message, true)
}

func revert(ctx context.Context, s *store.Store, location, commit, message string, withCard bool) (string, error) {
	c, err := newCommitter(publish.Config{Store: s, Location: location})
	if err != nil {
		return "", err
	}
	part := ""
	if withCard {
		part, c.path = c.path, ""
	}
	landed, err := c.revert(ctx, part, commit, orDefault(message, "Revert to "+commit))
	if err != nil {
		return "", store.Failure(location, err)
	}
	return landed.commit, nil
}

// revert goes back in part of the committer's path, or for "" in all of it.
func (c *committer) revert(ctx context.Context, part, commit, message string) (landing, error) {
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
	if err != nil {
		return landing{}, err
	}
	old, err = now.withPartOf(old, part)
	if err != nil || maps.EqualFunc(now, old, sameContent) {
		return landing{}, err
	}
	if err := checkKeyMaterial(now, old); err != nil {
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

// checkKeyMaterial refuses to undo the rotation of a master key, which changes no shard.
func checkKeyMaterial(now, old version) error {
	for _, name := range slices.Sorted(maps.Keys(now)) {
		if then, existed := old[name]; existed && strings.HasPrefix(path.Base(name), "_KEY_MATERIAL_FOR_") && !sameContent(then, now[name]) {
			return fmt.Errorf("%s has changed, and going back could put its shard under an old master key; revert each shard by its own URL", name)
		}
	}
	return nil
}

func sameContent(a, b hubFile) bool { return a.version() == b.version() }

// withPartOf returns the version that has another's files at or below part, and its cards.
func (v version) withPartOf(old version, part string) (version, error) {
	isInside := func(name string) bool { return name == part || strings.HasPrefix(name, asPrefix(part)) }
	names := slices.AppendSeq(slices.Collect(maps.Keys(v)), maps.Keys(old))
	names = slices.DeleteFunc(names, func(name string) bool { return sameContent(v[name], old[name]) })
	if !slices.ContainsFunc(names, isInside) {
		return v, nil
	}
	slices.Sort(names)
	mixed := maps.Clone(v)
	for _, name := range names {
		file, existed := old[name]
		switch isTaken := isInside(name) || publish.IsCard(name); {
		case isTaken && existed:
			mixed[name] = file
		case isTaken:
			delete(mixed, name)
		case strings.HasSuffix(name, ".parquet"):
			return nil, fmt.Errorf("%s has changed too, and one card describes all the shards; revert the whole repository", name)
		}
	}
	return mixed, nil
}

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
