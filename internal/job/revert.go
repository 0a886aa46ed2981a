package job

import (
	"context"
	"errors"
	"fmt"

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
// the one before the last.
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
		done.Made, err = hub.Revert(ctx, env.Store, location, done.To, message)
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
