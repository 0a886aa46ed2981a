package fs_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/internal/testutil/s3test"
)

func TestEveryWayOutCommits(t *testing.T) {
	for name, leave := range map[string]func(*clitest.CLI, *clitest.Mount){
		"unmount": func(_ *clitest.CLI, m *clitest.Mount) { m.Unmount() },
		"SIGINT":  func(_ *clitest.CLI, m *clitest.Mount) { m.Signal(unix.SIGINT) },
		"SIGTERM": func(_ *clitest.CLI, m *clitest.Mount) { m.Signal(unix.SIGTERM) },
		// This returns while the daemon still commits, and cat has to wait.
		"umount": func(cli *clitest.CLI, _ *clitest.Mount) { cli.Shell("umount mnt || fusermount3 -u mnt") },
	} {
		t.Run(name, func(t *testing.T) {
			cli, m := mountNew(t)
			want := noise(1, 8<<20)
			put(t, m.Path("f"), want)
			leave(cli, m)
			wantStored(t, cli, "f", want, "t.parquet")
			wantNoStaging(t, cli.Dir)
		})
	}
}

func TestBusyMountStaysUntilASignal(t *testing.T) {
	cli, m := mountNew(t)
	f, err := os.Create(m.Path("f"))
	testutil.Check(t, err)
	defer f.Close()
	wantFailure(t, cli.Run("unmount", m.Dir), "busy")
	_, err = f.WriteString("late")
	testutil.Check(t, err)
	m.Signal(unix.SIGTERM)
	wantStored(t, cli, "f", []byte("late"), "t.parquet")
}

func TestCommitAfter(t *testing.T) {
	cli, m := mountNew(t, "--commit-after", "50ms")
	put(t, m.Path("f"), []byte("idle"))
	for deadline := time.Now().Add(time.Minute); cli.Run("cat", "t.parquet", "f").Stdout != "idle"; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("nothing was committed")
		}
	}
}

// fill writes files of 128 KiB into a mount, and one small one among them. It
// commits now and then, to keep the journal short.
func fill(t *testing.T, cli *clitest.CLI, m *clitest.Mount, size int) (small string) {
	const each = 128 << 10
	pool := noise(1, 64<<20)
	for i := range size / each {
		put(t, m.Path(fmt.Sprintf("%06d", i)), pool[i*7919%(len(pool)-each):][:each])
		if i%8192 == 8191 {
			commit(t, cli, m)
		}
	}
	small = fmt.Sprintf("%06d.txt", size/each/2)
	put(t, m.Path(small), []byte("before"))
	commit(t, cli, m)
	return small
}

func TestSmallChangeRecompressesLittle(t *testing.T) {
	reading, encrypting := keyFlags(t)
	size := 32 << 20
	if testutil.IsLong() {
		size = 1 << 30
	}
	for name, flags := range map[string][]string{"plain": nil, "self-references": {"--self-ref-threshold", "64K"}, "encrypted": encrypting} {
		t.Run(name, func(t *testing.T) {
			cli, m := mountNew(t, flags...)
			small := fill(t, cli, m, size)
			put(t, m.Path(small), []byte("and after"))
			compressed, copied := commit(t, cli, m)
			if compressed >= 4<<20 || copied < size/2 {
				t.Errorf("compressed %d bytes and copied %d", compressed, copied)
			}
			t.Logf("of %d bytes, compressed %d and copied %d", size, compressed, copied)
			wantStored(t, cli, small, []byte("and after"), append(reading, "t.parquet")...)
		})
	}
}

func TestSmallChangeRewritesFewShards(t *testing.T) {
	size, shardSize := 32<<20, "2M"
	if testutil.IsLong() {
		size, shardSize = 4<<30, "256M"
	}
	cli, m := mountNew(t, "--shard-size", shardSize)
	small := fill(t, cli, m, size)
	shards := func() map[uint64]bool {
		names, _ := filepath.Glob(cli.Path("t.parquet", "*"))
		inodes := map[uint64]bool{}
		for _, name := range names {
			var st unix.Stat_t
			testutil.Check(t, unix.Stat(name, &st))
			inodes[st.Ino] = true
		}
		return inodes
	}
	before, rewritten := shards(), 0
	put(t, m.Path(small), []byte("and after"))
	m.Unmount()
	for inode := range shards() {
		if !before[inode] {
			rewritten++
		}
	}
	if len(before) < 8 || rewritten == 0 || rewritten > 2 {
		t.Errorf("rewrote %d of %d shards", rewritten, len(before))
	}
	t.Logf("rewrote %d of %d shards", rewritten, len(before))
	wantStored(t, cli, small, []byte("and after"), "t.parquet")
	cli.Must("verify", "t.parquet")
}

func TestTwoWritersToOneObject(t *testing.T) {
	testutil.NeedFUSE(t)
	server := s3test.Start(t)
	t.Parallel()
	object := "s3://" + s3test.Bucket + "/t.parquet"
	// Each has a cache directory of its own, as on two machines.
	var clis [2]*clitest.CLI
	var mounts [2]*clitest.Mount
	for i := range clis {
		clis[i] = clitest.New(t)
		clis[i].Env = append(clis[i].Env, s3test.Env(server.Endpoint)...)
		mounts[i] = clis[i].Mount("--rw", object)
		put(t, mounts[i].Path(fmt.Sprint(i)), noise(byte(i), 100_000))
	}
	wantFailure(t, clis[0].Run("mount", "--rw", object, "again"), "already mounted")

	var results [2]chan clitest.Result
	for i, cli := range clis {
		results[i] = make(chan clitest.Result, 1)
		go func() { results[i] <- cli.Run("unmount", mounts[i].Dir) }()
	}
	winner, loser := 0, 1
	outcomes := [2]clitest.Result{<-results[0], <-results[1]}
	if outcomes[winner].Status != 0 {
		winner, loser = loser, winner
	}
	if outcomes[winner].Status != 0 {
		t.Fatalf("neither won: %+v", outcomes)
	}
	wantFailure(t, outcomes[loser], "someone else", "reapply")
	cli := clis[loser]
	if listed := strings.Fields(cli.Must("ls", object).Stdout); len(listed) != 1 || listed[0] != fmt.Sprint(winner) {
		t.Errorf("the object holds %q, want the winner's file", listed)
	}

	mounts[loser].Signal(unix.SIGTERM)
	wantFailure(t, cli.Run("commit", object), "someone else")
	cli.Must("commit", "--reapply", object)
	for i := range clis {
		wantStored(t, cli, fmt.Sprint(i), noise(byte(i), 100_000), object)
	}
}

func TestAFailedFlushOfMappedPagesIsReported(t *testing.T) {
	tools := t.TempDir()
	testutil.Check(t, os.WriteFile(tools+"/sync", []byte("#!/bin/sh\nexit 1\n"), 0o755))
	t.Setenv("PATH", tools+":"+os.Getenv("PATH"))
	cli, m := mountNew(t)
	f := testutil.Must(os.Create(m.Dir + "/f"))
	defer f.Close()
	testutil.Must(f.WriteString("written"))
	wantFailure(t, cli.Run("commit", m.Dir), "mmap may be missing", "`sync` failed", "msync")
	wantStored(t, cli, "f", []byte("written"), "t.parquet")
}
