package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/internal/daemon"
	"github.com/parquetfs/parquetfs/internal/naming"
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
	inside    string // the path in the mount that name leads to, unless that is its top
	source    string
	isWaiting bool // the source's journal has edits
}

// findEdited takes a mount's directory, a path in it, or any name of a table.
func (a *app) findEdited(ctx context.Context, name string) (edited, error) {
	if staging, err := publish.LocateStaging(name, a.Read.CacheDir); err == nil {
		if err := staging.CheckServer(); err != nil {
			return edited{}, err
		}
	}
	switch mounts, inside := a.findMounts(ctx, name); {
	case len(mounts) == 1:
		return edited{name: name, mount: &mounts[0], inside: inside, source: mounts[0].Source}, checkLive(mounts[0])
	case len(mounts) > 1:
		return edited{}, fmt.Errorf("%s is being edited in several mounts; name one of them: %s", store.Display(name), briefDirs(mounts))
	}
	waiting, err := workspace.WaitingUnder(ctx, name, a.Read.CacheDir)
	if err != nil {
		return edited{}, err
	}
	e := edited{name: name, source: name, isWaiting: len(waiting) > 0}
	isOwn := func(source string) bool { return source == workspace.Resolved(name) }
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
	defer sys.BlockSignals()()
	switch {
	case mount.Dead():
		return fmt.Errorf("%s is a dead mount, left by a daemon that crashed; run: parquetfs unmount %s && parquetfs commit %s",
			mount.Dir, naming.ShellWord(mount.Dir), naming.ShellWord(mount.Source))
	case !mount.Writable:
		return fmt.Errorf("%s is mounted read-only, so it has no edits; mount with --rw to make some", mount.Dir)
	}
	return nil
}

// findMounts finds the mounts that name may stand for. If it is a path in one, inside says where.
func (a *app) findMounts(ctx context.Context, name string) (mounts []daemon.Mount, inside string) {
	defer sys.BlockSignals()()
	holder, top, err := daemon.Find(name)
	if top {
		return []daemon.Mount{holder}, ""
	}
	if writers := a.liveWriters(ctx, name, func(source string) bool { return sameSource(name, source) }); len(writers) > 0 {
		return writers, ""
	}
	// A table that is kept in a mount has a journal of its own.
	if err == nil && !isTableFile(name) {
		return []daemon.Mount{holder}, pathInMount(holder, name)
	}
	table, err := publish.LocateStaging(name, a.Read.CacheDir)
	if _, statErr := os.Stat(name); err != nil || statErr != nil && !store.IsRemote(name) {
		return nil, ""
	}
	return a.liveWriters(ctx, name, table.Covers), ""
}

// pathInMount returns where name is in the mount that holds it. A symbolic link
// that is stored in the mount stands for itself.
func pathInMount(mount daemon.Mount, name string) string {
	folder, last := filepath.Split(name)
	inside, isInside := below(mount.Dir, filepath.Join(workspace.Resolved(folder), last))
	if !isInside {
		inside, _ = below(mount.Dir, workspace.Resolved(name))
	}
	return inside
}

// below returns the way from dir to path, and whether that stays in dir.
func below(dir, path string) (string, bool) {
	relative, err := filepath.Rel(dir, path)
	return filepath.ToSlash(relative), err == nil && filepath.IsLocal(relative)
}

// whole is what to type for all of the edits.
func (e edited) whole() string {
	if e.inside != "" {
		return naming.ShellWord(e.mount.Dir)
	}
	return naming.ShellWord(store.Display(e.name))
}

// liveWriters returns this user's writable mounts whose source goes by name, as matches decides.
func (a *app) liveWriters(ctx context.Context, name string, matches func(source string) bool) []daemon.Mount {
	mounts, _ := daemon.Mounts()
	mounts = slices.DeleteFunc(mounts, func(m daemon.Mount) bool {
		return !m.Writable || m.Owner != os.Geteuid() || !matches(m.Source) || m.Dead()
	})
	if !store.IsRemote(name) {
		return mounts
	}
	// A URL has a lock and a journal in each cache directory, so several writers can have one.
	// The mount or the journal in this command's own directory is the one that is meant.
	own := slices.DeleteFunc(slices.Clone(mounts), func(m daemon.Mount) bool {
		dir, isHeld := a.lastMountOf(m.Source)
		return !isHeld || dir != m.Dir
	})
	if len(own) > 0 || a.hasJournal(name) {
		return own
	}
	return slices.DeleteFunc(mounts, func(m daemon.Mount) bool {
		reply, _ := m.Call(ctx, daemon.Request{Action: daemon.Locate}, func(daemon.Progress) {})
		return isOnAnotherServer(m, reply.Place)
	})
}

// isOnAnotherServer reports whether a mount's URL means another table to this command.
func isOnAnotherServer(mount daemon.Mount, place daemon.Place) bool {
	return place.Server != "" && place.Server != store.Server(mount.Source)
}

// lastMountOf returns where a source was last mounted for writing, as far as this
// command's cache directory tells.
func (a *app) lastMountOf(source string) (dir string, isHeld bool) {
	staging, err := publish.LocateStaging(source, a.Read.CacheDir)
	if err != nil {
		return "", false
	}
	return staging.MountedAt()
}

func (a *app) hasJournal(source string) bool {
	staging, err := publish.LocateStaging(source, a.Read.CacheDir)
	if err != nil {
		return false
	}
	hasEdits, _ := staging.HasEdits()
	return hasEdits
}

func sameSource(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return a == b || errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

// call sends a request to a mount's daemon. verb says what for.
func (a *app) call(ctx context.Context, mount daemon.Mount, verb string, request daemon.Request) (daemon.Reply, error) {
	defer sys.BlockSignals()()
	reply, err := mount.Call(ctx, request, a.report)
	if err != nil {
		return reply, fmt.Errorf("cannot %s %s: %w", verb, mount.Dir, err)
	}
	return reply, nil
}

// report shows what a daemon reports while it works.
func (a *app) report(progress daemon.Progress) {
	if a.CommitProgress != nil {
		a.CommitProgress(progress.Bytes)
	}
	for _, message := range progress.Notices {
		a.notice(message)
	}
}

func (a *app) editing() workspace.Options {
	return workspace.Options{Read: a.Read, Write: a.Write, Staging: a.Staging, Reapply: a.Reapply}
}

// describeProblem says what is wrong with a path, and the ways out.
func (e edited) describeProblem(p change.Problem) string {
	return fmt.Sprintf("%s, or run: parquetfs discard %s %s", problemText(p), e.whole(), naming.ShellWord(p.Path))
}

// refused names each problem that kept a commit from storing anything.
func (a *app) refused(e edited, problems []change.Problem) error {
	for _, p := range problems {
		a.notice(e.describeProblem(p))
	}
	rest := "the mount still has its edits"
	if e.mount == nil {
		rest = "the journal still has the edits; to fix them, mount " + naming.ShellWord(store.Display(e.source)) + " with --rw"
	}
	return fmt.Errorf("nothing was committed, because of %s; %s", change.Counts{Problems: len(problems)}, rest)
}
