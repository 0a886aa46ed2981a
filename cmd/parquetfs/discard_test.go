package main

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/internal/testutil/edittest"
)

// editAtRandom makes edits of which some may fail. Hard links can only be given up all at once.
func editAtRandom(random *rand.Rand, dir *edittest.Dir, count int, mayLink bool) {
	for range count {
		op := edittest.Next(random, testutil.Must(dir.Tree()))
		if op.Kind != edittest.Hold && (mayLink || op.Kind != edittest.Link) {
			_ = dir.Apply(op)
		}
	}
}

func TestDiscardingRandomEditsOfAPackedTable(t *testing.T) {
	t.Parallel()
	for seed := range testutil.Repeats[uint64](4, 60) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			cli, random, isByPath := clitest.New(t), rand.New(rand.NewPCG(seed, 7)), seed%2 == 0
			mount := cli.MountAt("mnt", "--rw", "--commit-after=never", "t.parquet")
			dir := &edittest.Dir{Root: mount.Dir}
			editAtRandom(random, dir, 40, !isByPath)
			cli.Must("commit", "mnt")
			want := testutil.Must(dir.Tree())
			editAtRandom(random, dir, 25, !isByPath)
			if isByPath {
				discardEachName(t, cli, want, testutil.Must(dir.Tree()))
			} else {
				cli.Must("discard", "mnt")
			}
			wantTree := func(when string) {
				got := testutil.Must(dir.Tree())
				if isByPath { // only the top directory's own edits are left
					got["."] = want["."]
				}
				if diff := got.Diff(want); diff != "" {
					t.Fatalf("%s:\n%s", when, diff)
				}
			}
			wantTree("after the discard")
			mount.Signal(syscall.SIGKILL)
			cli.Must("unmount", "mnt")
			mount = cli.MountAt("mnt", "--rw", "t.parquet")
			wantTree("after a crash")
			mount.Unmount()
			cli.MountAt("mnt", "t.parquet")
			wantTree("after a commit")
		})
	}
}

// discardEachName names each top entry of some trees, until none has an edit.
func discardEachName(t *testing.T, cli *clitest.CLI, trees ...edittest.Tree) {
	names := map[string]bool{}
	for _, tree := range trees {
		for name := range tree {
			names[name] = name != "." && !strings.Contains(name, "/")
		}
	}
	maps.DeleteFunc(names, func(_ string, isTop bool) bool { return !isTop })
	var entangled []string
	for range 3 {
		entangled = nil
		for _, name := range slices.Sorted(maps.Keys(names)) {
			r := cli.Run("discard", "mnt", name)
			if r.Status != 0 {
				t.Log(r.Stderr)
			}
			if strings.Contains(r.Stderr, "; name that too") || strings.Contains(r.Stderr, "name the folder") {
				entangled = append(entangled, name)
			}
		}
	}
	// Edits that need each other go only together, as those messages advise.
	if entangled != nil {
		cli.Must(append([]string{"discard", "mnt"}, entangled...)...)
	}
}

func TestDiscardingAPathInAMountKeepsTheOtherEdits(t *testing.T) {
	t.Parallel()
	cli := packNote(t)
	cli.MountAt("mnt", "--rw", "--commit-after=never", "t.parquet")
	cli.Shell("echo keep > mnt/keep; ln -s mnt/docs shortcut")
	for _, script := range []string{
		"echo x > mnt/docs/x; parquetfs discard mnt/docs",
		"echo x > mnt/docs/x; parquetfs discard mnt/docs/",
		"echo x > mnt/docs/x; parquetfs discard mnt/docs/x",
		"echo x > mnt/docs/x; parquetfs discard shortcut",
		"echo x > mnt/docs/x; cd mnt/docs; parquetfs discard .",
		"ln -s keep mnt/link; parquetfs discard mnt/link",
	} {
		cli.Shell(script)
		if got, want := cli.Must("status", "mnt/keep").Stdout, "added    keep\n1 added\n"; got != want {
			t.Errorf("after %s:\n%s", script, got)
		}
	}
}

func TestNamingOneShardDoesNotDiscardTheEditsOfItsDataset(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t)
	testutil.Check(t, os.CopyFS(cli.Path("fruit"), os.DirFS(testutil.Testdata("edits", "fruit"))))
	mount := cli.MountAt("mnt", "--rw", "fruit")
	cli.Shell("rm mnt/data/train/tr0.png; sync mnt/data/train")
	refuses := func() {
		fails(t, cli.Run("discard", "fruit/data/test-00000-of-00001.parquet"), "run: parquetfs discard "+cli.Path("fruit"))
		contains(t, cli.Must("status", "fruit").Stdout, "1 removed")
	}
	refuses()
	mount.Signal(syscall.SIGKILL)
	mount.Unmount()
	refuses()
	cli.Must("discard", cli.Path("fruit"))
	contains(t, cli.Must("status", "fruit").Stdout, "nothing to commit")
}
