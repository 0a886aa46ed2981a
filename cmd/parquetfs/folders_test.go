package main

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

func troubledFolder(name string) string { return testutil.Testdata("troubles", name) }

func TestFoldersShowEveryShard(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t)
	for name, want := range map[string]int{"other-endings": 6, "underscore-partition": 2} {
		if got := contentsBelow(t, cli.Mount(troubledFolder(name)).Dir); len(got) != want {
			t.Errorf("%s: got %q, want %d files", name, got, want)
		}
	}
	mount := cli.Mount(troubledFolder("hive-column"), "--name", "{label}/{row}", "--metadata")
	testutil.Must(os.Stat(mount.Path("label=cat", "cat")))
	contains(t, string(read(t, mount.Path("label=cat", "metadata.jsonl"))), `"label":"cat"`)

	for i := range 100 {
		write(t, cli.Path("many", fmt.Sprint("note", i)), "PARENTS are not Parquet")
	}
	write(t, cli.Path("many", "000000_0"), read(t, troubledFolder("other-endings/000000_0")))
	contains(t, cli.Must("verify", "many").Stderr, "84 files without an ending")
}

func TestASetOfShardsThatIsNotWholeIsReported(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t)
	for name, want := range map[string]string{
		"missing-shard": "shard 00001 of 00003 is missing", "two-generations": "-of-00001 and -of-00002 are mixed",
	} {
		contains(t, cli.Mount(troubledFolder(name)).Notices, want)
		contains(t, cli.Must("inspect", troubledFolder(name)).Stderr, want)
		fails(t, cli.Run("verify", troubledFolder(name)), want)
	}
	shards := testutil.Must(filepath.Glob(troubledFolder("missing-shard/*")))
	cli.Must("verify", shards[0])
	for _, args := range [][]string{{"extract", shards[0], shards[1], "out"}, {"verify", shards[0], shards[1]}, {"ls", shards[0], shards[1]}} {
		contains(t, cli.Run(args...).Stderr, "one SOURCE is expected", troubledFolder("missing-shard"))
	}
}

func TestMountChecksAFolderBeforeItReturns(t *testing.T) {
	t.Parallel()
	cli := withMadeLakes(t)
	write(t, cli.Path("some", "a.parquet"), read(t, troubledFolder("lfs-pointers/train-00000-of-00001.parquet")))
	write(t, cli.Path("some", "b.parquet"), read(t, troubledFolder("other-endings/000000_0")))
	contains(t, cli.Mount("some").Notices, "a.parquet", "git lfs pull")
	if t.Failed() {
		return // the rest would leave mounts behind
	}
	fails(t, cli.Run("mount", troubledFolder("lfs-pointers"), "mnt"), "git lfs pull")
	for _, folder := range []string{"some", "lakes/delta-history"} {
		fails(t, cli.Run("mount", folder, "mnt", "--column", "nothing"), "nothing")
		fails(t, cli.Run("mount", folder, "mnt", "--name", "{nothing}"), "nothing")
	}
}

func TestBackupsOfALakeReadOnlyWhatWasAppended(t *testing.T) {
	eachRecipe(t, withMadeLakes, func(t *testing.T, r recipe) {
		r.backUpMount("lakes/delta-history")
		appended := troubledFolder("other-endings/000000_0")
		write(t, r.Path("lakes/delta-history/a-first.parquet"), read(t, appended))
		commits := testutil.Must(filepath.Glob(r.Path("lakes/delta-history/_delta_log/0*.json")))
		write(t, r.Path(fmt.Sprintf("lakes/delta-history/_delta_log/%020d.json", len(commits))), `{"add":{"path":"a-first.parquet"}}`)
		var added []string
		for name := range contentsBelow(t, r.Mount("lakes/delta-history").Dir) {
			if newestInLake[name] == "" {
				added = append(added, name)
			}
		}
		if len(added) != 1 {
			t.Fatalf("the append added %q", added)
		}
		r.expectReads(r.backUpMount("lakes/delta-history"), added...)
	})
}
