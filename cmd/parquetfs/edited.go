package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/internal/daemon"
	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/workspace"
)

// edited is what status, commit and discard work on: a live mount, or else a source,
// whose journal may have edits.
type edited struct {
	name      string // as the user gave it
	mount     *daemon.Mount
	source    string
	isWaiting bool // the source's journal has edits
}

// findEdited takes a mount's directory, or any name of a table.
func (a *app) findEdited(ctx context.Context, name string) (edited, error) {
	if mount, isMounted := a.mountOf(name); isMounted {
		return edited{name: name, mount: &mount}, checkLive(mount)
	}
	waiting, err := workspace.WaitingUnder(ctx, name, a.Read.CacheDir)
	if err != nil {
		return edited{}, err
	}
	e := edited{name: name, source: name, isWaiting: len(waiting) > 0}
	isOwn := func(source string) bool { return source == name || source == workspace.Resolved(name) }
	if e.isWaiting && !slices.ContainsFunc(waiting, isOwn) {
		e.source = waiting[0]
		a.noticef("the edits were made to %s, and their paths start there", store.Display(e.source))
	}
	// A crash before the first commit leaves a journal without a source.
	if e.isWaiting || store.IsRemote(name) {
		return e, nil
	}
	if _, err := os.Stat(name); err != nil {
		return e, notMounted(name, errors.Unwrap(err))
	}
	if !holdsTables(name) {
		return e, notMounted(name, errors.New("neither a parquetfs mount nor a folder of shards"))
	}
	return e, nil
}

func checkLive(mount daemon.Mount) error {
	defer sys.DeflectSignals()()
	switch {
	case mount.Dead():
		return fmt.Errorf("%s is a dead mount, left by a daemon that crashed; run: parquetfs unmount %s && parquetfs commit %s",
			mount.Dir, quoted(mount.Dir), quoted(mount.Source))
	case !mount.Writable:
		return fmt.Errorf("%s is mounted read-only, so it has no edits; mount with --rw to make some", mount.Dir)
	}
	return nil
}

// mountOf finds the mount that target names, by its directory or by its table.
func (a *app) mountOf(target string) (daemon.Mount, bool) {
	defer sys.DeflectSignals()()
	mount, top, err := daemon.Find(target)
	if info, statErr := os.Stat(target); top || err == nil && statErr == nil && info.IsDir() {
		return mount, true
	}
	if mount, found := writerOf(target); found {
		return mount, true
	}
	table, err := publish.LocateStaging(target, a.Read.CacheDir)
	if _, statErr := os.Stat(target); err != nil || statErr != nil && !store.IsRemote(target) {
		return daemon.Mount{}, false
	}
	// A folder may hold several tables that are being edited.
	writers := liveWriters(table.Covers)
	if len(writers) != 1 {
		return daemon.Mount{}, false
	}
	return writers[0], true
}

// writerOf finds a live mount of this user's that is editing source.
func writerOf(source string) (daemon.Mount, bool) {
	writers := liveWriters(func(other string) bool { return sameSource(source, other) })
	if len(writers) == 0 {
		return daemon.Mount{}, false
	}
	return writers[0], true
}

func liveWriters(edits func(source string) bool) []daemon.Mount {
	mounts, _ := daemon.Mounts()
	return slices.DeleteFunc(mounts, func(m daemon.Mount) bool {
		return !m.Writable || m.Owner != os.Geteuid() || !edits(m.Source) || m.Dead()
	})
}

func sameSource(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return a == b || errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

// call sends a request to a mount's daemon. verb says what for.
func (a *app) call(ctx context.Context, mount daemon.Mount, verb string, request daemon.Request) (daemon.Reply, error) {
	defer sys.DeflectSignals()()
	reply, err := mount.Call(ctx, request, a.tell)
	if err != nil {
		return reply, fmt.Errorf("cannot %s %s: %w", verb, mount.Dir, err)
	}
	return reply, nil
}

// tell shows what a daemon reports while it works.
func (a *app) tell(news daemon.News) {
	if a.CommitProgress != nil {
		a.CommitProgress(news.Bytes)
	}
	for _, message := range news.Notices {
		a.notice(message)
	}
}

func (a *app) editing() workspace.Options {
	return workspace.Options{Read: a.Read, Write: a.Write, Staging: a.Staging, Reapply: a.Reapply}
}

// describeProblem says what is wrong with a path, and the ways out.
func (e edited) describeProblem(p change.Problem) string {
	return fmt.Sprintf("%s, or run: parquetfs discard %s %s", problemText(p), quoted(store.Display(e.name)), quoted(p.Path))
}

// refused names each problem that kept a commit from storing anything.
func (a *app) refused(e edited, problems []change.Problem) error {
	for _, p := range problems {
		a.notice(e.describeProblem(p))
	}
	rest := "the mount still has its edits"
	if e.mount == nil {
		rest = "the journal still has the edits; to mend them, mount " + quoted(store.Display(e.source)) + " with --rw"
	}
	return fmt.Errorf("nothing was committed, because of %s; %s", change.Counts{Problems: len(problems)}, rest)
}
