package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/parquetfs/parquetfs/internal/history"
	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/store/hub"
)

// Version is one version of any kind of source.
type Version = lake.Version

// Log is the versions of a source. Exactly one of Lake, History and OnHub is set.
type Log struct {
	Lake    *Lake
	History *history.History
	OnHub   bool

	env      *datafile.Env
	location string
}

// OpenLog finds what keeps the versions of a source. env must ask for no snapshot.
func OpenLog(ctx context.Context, env *datafile.Env, location string) (*Log, error) {
	l, err := findTables(env, []string{location})
	switch {
	case len(l.found) > 1:
		return nil, fmt.Errorf("%s has %d tables that keep versions of their own; give the folder of one, such as %s",
			store.Display(location), len(l.found), store.Display(l.found[0].root))
	case len(l.found) == 1 && err == nil:
		if err := l.addLakes(); err != nil {
			return nil, err
		}
		return &Log{Lake: l.Lakes[0], env: env, location: location}, l.Lakes[0].Err
	}
	log, err := openPlainLog(ctx, env, location, err)
	if errors.Is(err, history.ErrNone) {
		err = cmp.Or(l.CheckOneFile(env.Opener), err)
	}
	return log, err
}

// openPlainLog is OpenLog for what is no lake. listErr is the outcome of listing it as it
// is now: a table that is gone may have been there once.
func openPlainLog(ctx context.Context, env *datafile.Env, location string, listErr error) (log *Log, err error) {
	if listErr != nil && !errors.Is(listErr, fs.ErrNotExist) && !errors.Is(listErr, ErrNoTables) {
		return nil, listErr
	}
	log = &Log{env: env, location: location}
	if _, err := store.ParseHub(location); err == nil {
		log.OnHub = true
		return log, nil
	}
	if store.IsRemote(location) {
		err = fmt.Errorf("%s has no versions: only a Delta or Iceberg table, a Hub repository and a table on disk keep any", store.Display(location))
	} else {
		log.History, err = publish.OpenHistory(ctx, env.Store, location)
	}
	if listErr != nil && log.History == nil {
		return nil, listErr
	}
	return log, err
}

// Versions yields the versions, newest first.
func (l *Log) Versions(ctx context.Context) iter.Seq2[Version, error] {
	switch {
	case l.Lake != nil:
		return newestFirst(l.Lake.Versions())
	case l.History != nil:
		var versions []Version
		for _, v := range l.History.Versions() {
			counts := lake.Counts{Bytes: &v.Size, KeptBytes: &v.Kept}
			versions = append(versions, Version{ID: strconv.FormatInt(v.Number, 10), Time: v.Time, Message: v.Message, Counts: counts})
		}
		return newestFirst(versions, nil)
	}
	return func(yield func(Version, error) bool) {
		for commit, err := range hub.Log(ctx, l.env.Store, l.location) {
			message := strings.TrimSpace(commit.Title + "\n\n" + commit.Message)
			if !yield(Version{ID: commit.ID, Time: commit.Date, Message: message}, err) {
				return
			}
		}
	}
}

func newestFirst(versions []Version, err error) iter.Seq2[Version, error] {
	return func(yield func(Version, error) bool) {
		if err != nil {
			yield(Version{}, err)
			return
		}
		for _, v := range slices.Backward(versions) {
			if !yield(v, nil) {
				return
			}
		}
	}
}

// Resolve returns the ID of the version that a date or a time means, and any other text as it is.
func (l *Log) Resolve(ctx context.Context, snapshot string) (string, error) {
	moment, isMoment := parseMoment(snapshot, time.Local)
	if !isMoment {
		return snapshot, nil
	}
	if l.Lake != nil {
		return resolveInLake(l.Lake.Table, snapshot)
	}
	id, err := versionAt(moment, l.Versions(ctx))
	if err != nil {
		return "", store.Failure(l.location, err)
	}
	return id, nil
}

// resolveInLake lets a branch or a tag that is named like a date come before the date.
func resolveInLake(table *lake.Table, snapshot string) (string, error) {
	moment, _ := parseMoment(snapshot, time.Local)
	versions, err := table.Versions()
	if slices.ContainsFunc(versions, func(v Version) bool { return slices.Contains(v.Refs, snapshot) }) {
		return snapshot, nil
	}
	if table.Timeline != nil {
		versions = table.Timeline
	}
	return versionAt(moment, newestFirst(versions, err))
}

// versionAt finds the newest version that is not after a moment.
func versionAt(moment time.Time, newestFirst iter.Seq2[Version, error]) (string, error) {
	const layout = "2006-01-02 15:04:05 -07:00"
	problem := "it has no version from " + moment.Format(layout) + " or before"
	var oldest string
	for v, err := range newestFirst {
		switch {
		case err != nil:
			return "", err
		case v.Time.IsZero():
			return "", fmt.Errorf("version %s has no time, and may be the one at %s; give an id that `parquetfs log` lists", v.ID, moment.Format(layout))
		case !v.Time.After(moment):
			return v.ID, nil
		}
		oldest = ", and its oldest is from " + v.Time.In(moment.Location()).Format(layout)
	}
	return "", errors.New(problem + oldest)
}

// Snapshot returns the version of a local table that an ID, a date or a time means.
func (l *Log) Snapshot(ctx context.Context, snapshot string) (*history.Snapshot, error) {
	id, err := l.Resolve(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	versions := l.History.Versions()
	number, err := strconv.ParseInt(id, 10, 64)
	if err != nil || !slices.ContainsFunc(versions, func(v history.Version) bool { return v.Number == number }) {
		return nil, fmt.Errorf("%s has no version %q; give a number that `parquetfs log` lists, a date such as 2025-12-31, or a time such as 2025-12-31T18:30",
			l.location, snapshot)
	}
	return l.History.Snapshot(number)
}

// showVersion has the store read the version that the options ask for, of a source that is no lake.
func showVersion(env *datafile.Env, sources []string, listErr error) error {
	if len(sources) > 1 {
		return fmt.Errorf("a snapshot is of one source, and there are %d", len(sources))
	}
	ctx := env.Store.Context()
	log, err := openPlainLog(ctx, env, sources[0], listErr)
	if err != nil {
		return err
	}
	if log.OnHub {
		revision, err := log.Resolve(ctx, env.Options.Snapshot)
		if err != nil {
			return err
		}
		return hub.Show(env.Store, sources[0], revision)
	}
	snapshot, err := log.Snapshot(ctx, env.Options.Snapshot)
	if err == nil && !env.Options.Salvage {
		err = snapshot.CheckWhole()
	}
	if err == nil {
		snapshot.Show()
	}
	return err
}
