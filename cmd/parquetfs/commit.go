package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/parquetfs/parquetfs/fs"
	"github.com/parquetfs/parquetfs/internal/daemon"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/workspace"
)

func (a *app) commitCommand() *cobra.Command {
	return withFlags(&cobra.Command{
		Use: "commit DIR|SOURCE", SuggestFor: []string{"sync", "save", "flush", "recover"},
		Short: "commit a live mount, or a journal left by a crash",
		Long: `Writes the edits so far as a new version of the source, and prints how many bytes were
			compressed and how many were copied as stored.` + "\n\n" +
			`A live mount may be named by its DIR or its SOURCE, and uses the flags that it was mounted
			with. Any other SOURCE has its journal replayed, which needs no FUSE. Ctrl-C abandons the
			commit, and loses nothing.`,
		Example: `parquetfs commit mnt
			parquetfs commit --keys keys.txt papers.parquet`,
		RunE: func(cmd *cobra.Command, operands []string) error {
			var done fs.Committed
			err := a.committing(cmd.Context(), func(ctx context.Context) (err error) {
				done, err = a.commit(ctx, operands[0])
				return err
			})
			switch {
			case err != nil:
				return err
			case !done.Changed:
				return a.printf("nothing to commit\n")
			}
			return a.printf("committed: %d bytes compressed, %d bytes copied\n", done.Compressed, done.Copied)
		},
	}, []flag{a.stagingFlag()}, slices.Concat(a.readGroups(), a.writeGroups())...)
}

// committing runs work that waits for a commit, and shows its progress.
func (a *app) committing(ctx context.Context, work func(context.Context) error) error {
	advance, stop := a.progress(ctx, "committing", func(context.Context) int64 { return 0 })
	defer stop()
	a.CommitProgress = advance
	return abandonably(ctx, "no edit is lost, and running the command again finishes the work", work)
}

// tell shows what a daemon reports while it commits.
func (a *app) tell(news daemon.News) {
	a.CommitProgress(news.Bytes)
	for _, message := range news.Notices {
		a.notice(message)
	}
}

// mountOf finds the mount that target names, by its directory or by its source.
func mountOf(target string) (daemon.Mount, bool) {
	defer sys.DeflectSignals()()
	mount, top, err := daemon.Find(target)
	if info, statErr := os.Stat(target); top || err == nil && statErr == nil && info.IsDir() {
		return mount, true
	}
	return writerOf(target)
}

func (a *app) commit(ctx context.Context, target string) (fs.Committed, error) {
	if mount, ok := mountOf(target); ok {
		return a.commitMount(ctx, mount)
	}
	_, statErr := os.Stat(target)
	// A crash before the first commit leaves a journal without a source.
	if waiting, err := workspace.Await(target, a.Read.CacheDir); err == nil && !waiting && !store.IsRemote(target) {
		switch {
		case statErr != nil:
			return fs.Committed{}, notMounted(target, errors.Unwrap(statErr))
		case !holdsTables(target):
			return fs.Committed{}, notMounted(target, errors.New("neither a parquetfs mount nor a folder of shards"))
		}
	}
	return fs.RecoverContext(ctx, target, a.Options)
}

func (a *app) commitMount(ctx context.Context, mount daemon.Mount) (fs.Committed, error) {
	defer sys.DeflectSignals()()
	switch {
	case mount.Dead():
		return fs.Committed{}, fmt.Errorf("%s is a dead mount, left by a daemon that crashed; run: parquetfs unmount %s && parquetfs commit %s",
			mount.Dir, quoted(mount.Dir), quoted(mount.Source))
	case !mount.Writable:
		return fs.Committed{}, fmt.Errorf("%s is mounted read-only, so it has no edits; mount with --rw to make some", mount.Dir)
	}
	reply, err := mount.Call(ctx, daemon.Commit, a.tell)
	switch {
	case err != nil:
		err = fmt.Errorf("cannot commit %s: %w", mount.Dir, err)
	case reply.Error != "":
		err = fmt.Errorf("commit FAILED: %s\n%s still has its edits; put that right, then commit again", reply.Error, mount.Dir)
	}
	return fs.Committed{Changed: reply.Changed, Compressed: reply.Compressed, Copied: reply.Copied}, err
}

// writerOf finds a live mount of this user's that is editing source.
func writerOf(source string) (daemon.Mount, bool) {
	mounts, _ := daemon.Mounts()
	for _, mount := range mounts {
		if mount.Writable && mount.Owner == os.Geteuid() && sameSource(source, mount.Source) && !mount.Dead() {
			return mount, true
		}
	}
	return daemon.Mount{}, false
}

func sameSource(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return a == b || errFirst == nil && errSecond == nil && os.SameFile(first, second)
}
