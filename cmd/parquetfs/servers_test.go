package main

import (
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/internal/testutil/hubtest"
	"github.com/parquetfs/parquetfs/internal/testutil/s3test"
)

// withEnv returns a CLI with the same folders, and more settings.
func withEnv(cli *clitest.CLI, settings ...string) *clitest.CLI {
	other := *cli
	other.Env = append(cli.Env[:len(cli.Env):len(cli.Env)], settings...)
	return &other
}

// The copy on the second server has the same ETag, so only the endpoint tells the two apart.
func TestAURLOnAnotherServerIsAnotherTable(t *testing.T) {
	const table = "s3://tables/twice.parquet"
	first, second := s3test.StartFake(t, nil), s3test.StartFake(t, nil)
	cli := packNote(t)
	data := testutil.Must(os.ReadFile(cli.Path("t.parquet")))
	first.Put("twice.parquet", data, nil)
	second.Put("twice.parquet", data, nil)
	here, there := withEnv(cli, s3test.Env(first.Endpoint)...), withEnv(cli, s3test.Env(second.Endpoint)...)
	mount := here.Mount("--rw", table)
	testutil.Check(t, os.WriteFile(mount.Path("new"), []byte("x"), 0o600))

	elsewhere := "--cache-dir=" + t.TempDir()
	contains(t, here.Must("status", elsewhere, table).Stdout, "1 added")
	contains(t, there.Must("commit", elsewhere, table).Stdout, "nothing to commit")
	contains(t, there.Must("discard", elsewhere, table).Stdout, "nothing to discard")
	wantRefusals := func() {
		t.Helper()
		for _, args := range [][]string{{"status", table}, {"commit", table}, {"discard", table}, {"mount", "--rw", table, "other"}} {
			fails(t, there.Run(args...), "being edited on "+first.Endpoint, "lead to "+second.Endpoint)
		}
	}
	wantRefusals()
	mount.Signal(unix.SIGKILL)
	mount.Unmount()
	wantRefusals()
	contains(t, withEnv(cli, s3test.Env(first.Endpoint+"/")...).Must("commit", table).Stdout, "1 added")
	if objects, _, _ := second.State(); string(objects["twice.parquet"].Data) != string(data) {
		t.Error("the table on the other server has changed")
	}
}

func TestReapplyTakesTheMountsOwnJournalAndServer(t *testing.T) {
	_, cli := startFruitHub(t)
	mount := cli.Mount("--rw", byClass, "--cache-dir="+t.TempDir(), hubtest.URI)
	removeDurably(t, mount, "apple/tr0.png")
	theirs := cli.Mount("--rw", byClass, hubtest.URI)
	testutil.Check(t, os.Rename(theirs.Path("data/train/pear/tr1.png"), theirs.Path("data/train/pear/tr9.png")))
	theirs.Unmount()
	fails(t, withEnv(cli, "HF_ENDPOINT=http://127.0.0.1:9").Run("commit", "--reapply", mount.Dir), "set the endpoint back")
	contains(t, cli.Must("commit", "--reapply", mount.Dir).Stdout, "1 removed")
}

func TestADeadMountDoesNotStandForTheJournalInAnotherCache(t *testing.T) {
	_, cli := startFruitHub(t)
	elsewhere := "--cache-dir=" + t.TempDir()
	ours, other := cli.Mount("--rw", byClass, hubtest.URI), cli.Mount("--rw", byClass, elsewhere, hubtest.URI)
	removeDurably(t, ours, "apple/tr0.png")
	removeDurably(t, other, "pear/tr1.png")
	ours.Signal(unix.SIGKILL)
	other.Signal(unix.SIGKILL)
	fails(t, cli.Run("unmount", "--discard", other.Dir), "did not find its edits", "--cache-dir")
	contains(t, cli.Must("status", elsewhere, hubtest.URI).Stdout, "tr1.png")
	cli.Must("unmount", "--discard", ours.Dir)
	contains(t, cli.Must("status", hubtest.URI).Stdout, "nothing to commit")
}

func TestAnUndecidedLakeNamesEachChoiceOnce(t *testing.T) {
	t.Parallel()
	said := clitest.New(t).Run("ls", testutil.Testdata("lake", "made", "iceberg-history")).Stderr
	if strings.Count(said, "iceberg://") != 1 || strings.Count(said, ".metadata.json") != 1 {
		t.Errorf("it says %s", said)
	}
}

func TestS3CopiesWhatACommitLeavesAsItIs(t *testing.T) {
	const table, size = "s3://tables/large.parquet", 26 << 20
	fake, cli := s3test.StartFake(t, nil), clitest.New(t)
	cli.Env = append(cli.Env, s3test.Env(fake.Endpoint)...)
	large := make([]byte, size)
	testutil.Must(rand.NewChaCha8([32]byte{}).Read(large))
	write(t, cli.Path("src/large"), string(large))
	cli.Must("pack", "src", table)
	_, _, before := fake.State()
	mount := cli.Mount("--rw", table)
	write(t, mount.Path("note"), "new")
	mount.Unmount()
	// Of four parts, the first and the last have changed.
	if _, _, after := fake.State(); after-before > size/2 {
		t.Errorf("the commit sent %d bytes", after-before)
	}
	if cli.Must("cat", table, "large").Stdout != string(large) {
		t.Error("the large file has changed")
	}
}
