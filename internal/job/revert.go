package job

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/source/catalog"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/store/hub"
	"github.com/parquetfs/parquetfs/internal/workspace"
)

// Reverted is the outcome of Revert.
type Reverted struct {
	// To is the version that was gone back to, and Made the new one, or "" if no file differed.
	To, Made string
}

// Revert makes a new version with the files of the one that snapshot names, or for "" of
// the one before the last. It refuses a version that is less encrypted than the newest, or
// is under other keys.
func Revert(ctx context.Context, location, snapshot string, j Options) (done Reverted, err error) {
	env, err := datafile.NewEnv(j.Read)
	if err != nil {
		return done, err
	}
	defer func() { err = errors.Join(err, env.Close()) }()
	if err := env.Store.PrepareToWrite(location, j.Write); err != nil {
		return done, err
	}
	log, err := catalog.OpenLog(ctx, env, location)
	if err != nil {
		return done, err
	}
	table := location
	switch {
	case log.History != nil:
		table = log.History.Table()
	case log.Lake != nil && log.Lake.Format != store.Delta:
		return done, fmt.Errorf("%s is an %s table, which parquetfs only reads; roll it back with the engine that writes it",
			store.Display(location), log.Lake.Format)
	case log.Lake != nil:
		table = log.Lake.Location
	}
	lock, err := publish.Hold(ctx, table, j.Read.CacheDir)
	if err != nil {
		return done, err
	}
	defer lock.Release()
	// A commit may have come before the lock.
	log, err = catalog.OpenLog(ctx, env, location)
	if err != nil {
		return done, err
	}
	done.To, err = revertTarget(ctx, log, location, snapshot)
	if err != nil {
		return done, err
	}
	if err := checkProtection(ctx, env, log, location, table, done.To); err != nil {
		return done, err
	}
	message := j.Write.Message
	if message == "" {
		message = "Revert to version " + done.To
	}
	switch {
	case log.History != nil:
		done.Made, err = revertLocal(ctx, env, log, location, done.To, message)
	case log.Lake != nil:
		done.Made, err = revertDelta(ctx, env, table, done.To, message)
	default:
		done.Made, err = revertHub(ctx, env, location, done.To, message)
	}
	return done, err
}

func revertTarget(ctx context.Context, log *catalog.Log, location, snapshot string) (string, error) {
	if snapshot != "" {
		return log.Resolve(ctx, snapshot)
	}
	isNewest := true
	for v, err := range log.Versions(ctx) {
		if err != nil || !isNewest {
			return v.ID, err
		}
		isNewest = false
	}
	return "", fmt.Errorf("%s has no earlier version to go back to", store.Display(location))
}

func revertHub(ctx context.Context, env *datafile.Env, location, id, message string) (made string, err error) {
	p, err := store.ParseHub(location)
	if err != nil {
		return "", err
	}
	if p.Path == "" {
		return hub.Revert(ctx, env.Store, location, id, message)
	}
	// The shards may be in only one of the two versions.
	for _, revision := range []string{p.Revision, id} {
		p.Revision = revision
		isDescribed, err := hasCard(env, p.URI())
		if err != nil {
			return "", err
		}
		if isDescribed {
			return hub.RevertWithCard(ctx, env.Store, location, id, message)
		}
	}
	return hub.Revert(ctx, env.Store, location, id, message)
}

// hasCard reports whether a dataset's card describes any shard at a location.
func hasCard(env *datafile.Env, location string) (bool, error) {
	c, err := catalog.List(env, []string{location})
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, catalog.ErrNoTables) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	for _, d := range c.Directories {
		for _, shard := range d.Shards {
			m, err := shard.Membership()
			if err != nil || m.Dataset != nil {
				return err == nil, err
			}
		}
	}
	return false, nil
}

func revertDelta(ctx context.Context, env *datafile.Env, location, id, message string) (made string, err error) {
	changed, err := catalog.RestoreDelta(ctx, env, location, id, message)
	if err != nil || !changed {
		return "", err
	}
	log, err := catalog.OpenLog(ctx, env, location)
	if err != nil {
		return "", fmt.Errorf("it has been reverted, but cannot be read: %w", err)
	}
	// Another writer may have followed already.
	for v, err := range log.Versions(ctx) {
		if err != nil || v.Message == message {
			return v.ID, err
		}
	}
	return log.Lake.Version, nil
}

func revertLocal(ctx context.Context, env *datafile.Env, log *catalog.Log, location, id, message string) (made string, err error) {
	if err := workspace.CheckReplace(location, env.Options); err != nil {
		return "", err
	}
	old, err := log.Snapshot(ctx, id)
	if err != nil {
		return "", err
	}
	changed, err := publish.Revert(ctx, log.History.Table(), workspace.Resolved(location), old, message)
	if err != nil || !changed {
		return "", err
	}
	versions := log.History.Versions()
	return fmt.Sprint(versions[len(versions)-1].Number + 1), nil
}
