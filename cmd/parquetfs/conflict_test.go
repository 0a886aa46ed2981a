package main

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/internal/testutil/hubtest"
	"github.com/parquetfs/parquetfs/internal/testutil/s3test"
)

func TestARacingDeltaWriterDoesNotTakeAName(t *testing.T) {
	testutil.NeedFUSE(t)
	for _, isKilled := range []bool{false, true} {
		d := startDeltaInS3(t)
		first, second := d.MountAt("first", "--rw", deltaURL), d.MountAt("second", "--rw", "--cache-dir=other", deltaURL)
		d.Shell("printf ours > first/q.txt; printf fits > first/r.txt; printf theirs > second/q.txt")
		var isHeld atomic.Bool
		d.onWrite.Store(new(func(r *http.Request, _ func()) bool {
			if !strings.HasSuffix(r.URL.Path, ".json") || isHeld.Swap(true) {
				return true
			}
			d.Run("commit", "second")
			if isKilled {
				first.Signal(unix.SIGKILL)
			}
			return !isKilled
		}))
		refused := d.Run("commit", "first")
		second.Unmount()
		if isKilled {
			first.Unmount()
			refused = d.Run("commit", "--reapply", deltaURL)
			first = d.MountAt("first", "--rw", deltaURL)
		}
		fails(t, refused, "q.txt is taken")
		d.Shell("mv first/q.txt first/mine.txt")
		first.Unmount()
		if got := d.Must("cat", deltaURL, "q.txt", "mine.txt", "r.txt").Stdout; got != "theirsoursfits" || d.ourCommits() != 2 {
			t.Errorf("got %q in %d commits", got, d.ourCommits())
		}
	}
}

// checkTwoWritersOfOneName takes a fruit dataset, which it cuts so that the two edit different shards.
func checkTwoWritersOfOneName(t *testing.T, cli *clitest.CLI, source string) {
	cli.MountAt("mnt", "--rw", "--shard-size=1", source)
	cli.Shell("printf last > mnt/data/train/last.png; parquetfs unmount mnt")

	cli.MountAt("ours", "--rw", source)
	cli.MountAt("theirs", "--rw", "--cache-dir=other", source)
	cli.Shell(`mv theirs/data/train/tr0.png theirs/data/train/q.png; parquetfs unmount theirs
		cd ours/data/train; mv last.png q.png; printf fits > ../test/te0.png`)
	fails(t, cli.Run("unmount", "ours"), "data/train/q.png is taken")
	fails(t, cli.Run("commit", "--reapply", "ours"), "data/train/q.png is taken")
	cli.Must("discard", source, "data/train/q.png")
	cli.Must("commit", "--reapply", source)
	if got := cli.Must("cat", source, "data/train/last.png", "data/test/te0.png").Stdout; got != "lastfits" {
		t.Errorf("got %q", got)
	}
	if got := cli.Must("ls", "-R", source).Stdout; strings.Count(got, "/q") != 1 {
		t.Errorf("got %q", got)
	}
	cli.Must("verify", source)
}

func TestTwoWritersOfOneNameOnTheHub(t *testing.T) {
	testutil.NeedFUSE(t)
	_, cli := startFruitHub(t)
	checkTwoWritersOfOneName(t, cli, hubtest.URI)
}

func TestTwoWritersOfOneNameInS3(t *testing.T) {
	testutil.NeedFUSE(t)
	fake, cli := s3test.StartFake(t, nil), clitest.New(t)
	cli.Env = append(cli.Env, s3test.Env(fake.Endpoint)...)
	for name, data := range contentsBelow(t, testutil.Testdata("edits", "fruit")) {
		fake.Put("repo/"+name, []byte(data), nil)
	}
	checkTwoWritersOfOneName(t, cli, prefixURL)
}

func TestEditDoesNotAddANameThatARacingWriterHas(t *testing.T) {
	testutil.NeedFUSE(t)
	d := startDeltaInS3(t)
	theirs := d.MountAt("theirs", "--rw", "--cache-dir=other", deltaURL)
	d.Shell("mkdir new; printf ours > new/q.png; printf theirs > theirs/q.png")
	var isHeld atomic.Bool
	d.onWrite.Store(new(func(r *http.Request, _ func()) bool {
		if strings.HasSuffix(r.URL.Path, ".json") && !isHeld.Swap(true) {
			d.Run("commit", "theirs")
		}
		return true
	}))
	fails(t, d.Run("edit", deltaURL, "--add", "new"), "make the edit again")
	d.onWrite.Store(nil)
	theirs.Unmount()
	if got := d.Must("cat", deltaURL, "q.png").Stdout; got != "theirs" || d.ourCommits() != 1 {
		t.Errorf("got %q in %d commits", got, d.ourCommits())
	}
}
