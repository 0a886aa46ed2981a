package main

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/parquetfs/parquetfs/fs"
	"github.com/parquetfs/parquetfs/internal/daemon"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/workspace"
)

func (a *app) commitCommand() *cobra.Command {
	return withFlags(&cobra.Command{
		Use: "commit DIR|SOURCE", SuggestFor: []string{"sync", "save", "flush", "recover"},
		Short: "commit a live mount, or a journal left by a crash",
		Long: `Writes the edits so far as a new version of the source, and prints how many bytes were
			compressed and how many were copied as stored.` + "\n\n" +
			`A live mount may be named by its DIR or its SOURCE, and uses the flags that it was mounted
			with. Any other SOURCE has its journal replayed, which needs no FUSE.`,
		Example: `parquetfs commit mnt
			parquetfs commit --keys keys.txt papers.parquet`,
		RunE: func(_ *cobra.Command, operands []string) error {
			done, err := a.commit(operands[0])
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

func (a *app) commit(target string) (fs.Committed, error) {
	mount, top, err := daemon.Find(target)
	info, statErr := os.Stat(target)
	if top || err == nil && statErr == nil && info.IsDir() {
		return commitMount(mount)
	}
	if mount, ok := writerOf(target); ok {
		return commitMount(mount)
	}
	// A crash before the first commit leaves a journal without a source.
	if waiting, err := workspace.Await(target, a.Read.CacheDir); err == nil && !waiting && !store.IsRemote(target) {
		switch {
		case statErr != nil:
			return fs.Committed{}, notMounted(target, errors.Unwrap(statErr))
		case !holdsTables(target):
			return fs.Committed{}, notMounted(target, errors.New("neither a parquetfs mount nor a folder of shards"))
		}
	}
	return fs.Recover(target, a.Options)
}

func commitMount(mount daemon.Mount) (fs.Committed, error) {
	switch {
	case mount.Dead():
		return fs.Committed{}, fmt.Errorf("%s is a dead mount, left by a daemon that crashed; run: parquetfs unmount %s && parquetfs commit %s",
			mount.Dir, quoted(mount.Dir), quoted(mount.Source))
	case !mount.Writable:
		return fs.Committed{}, fmt.Errorf("%s is mounted read-only, so it has no edits; mount with --rw to make some", mount.Dir)
	}
	reply, err := mount.Call(daemon.Commit)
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
