package main

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/internal/testutil/s3test"
)

const prefixURL = "s3://tables/repo"

// startPrefix runs a stand-in S3 that has a dataset at prefixURL.
func startPrefix(t *testing.T, quirk s3test.Quirk) (*clitest.CLI, *s3test.Fake) {
	fake, cli := s3test.StartFake(t, quirk), clitest.New(t)
	cli.Env = append(cli.Env, s3test.Env(fake.Endpoint)...)
	cli.Must("convert", "--format", "hub", testutil.Testdata("troubles", "hub-repo"), prefixURL)
	return cli, fake
}

func wantNothingHidden(t *testing.T, fake *s3test.Fake) {
	t.Helper()
	objects, uploads, _ := fake.State()
	for key := range objects {
		if strings.Contains(key, "/.") || uploads > 0 {
			t.Errorf("%s and %d uploads are left", key, uploads)
		}
	}
}

func TestEditingADatasetInS3(t *testing.T) {
	testutil.NeedFUSE(t)
	cli, fake := startPrefix(t, nil)
	const byLabel = "--name={label}/{name}"
	// As if on two machines, which share no lock.
	train := cli.MountAt("train", "--rw", byLabel, prefixURL+"/")
	fails(t, cli.Run("mount", "--rw", prefixURL+"/data", "other"), "already mounted")
	test := cli.MountAt("test", "--rw", byLabel, "--cache-dir=other-cache", prefixURL+"/data/test-00000-of-00001.parquet")
	cli.Shell("mv train/data/train/cat/train_00003.jpg train/data/train/dog/; rm train/data/train/cat/train_00006.jpg test/cat/test_00003.jpg")
	contains(t, cli.Must("status", "train").Stdout, "label: cat -> dog")
	cli.Shell(`parquetfs commit test; parquetfs commit train
		mkdir -p train/data/extra/cat; mv train/data/train/cat/train_00009.jpg train/data/extra/cat/`)
	train.Unmount()
	test.Unmount()
	cli.Must("verify", prefixURL)
	listed := cli.Must("ls", "-R", byLabel, prefixURL).Stdout
	contains(t, listed, "data/train/dog/train_00003.jpg", "data/extra/cat/train_00009.jpg")
	if strings.Contains(listed, "train_00006") || strings.Contains(listed, "test_00003") {
		t.Errorf("a removed row is in %s", listed)
	}
	wantNothingHidden(t, fake)
}

func TestEditWithoutAMountInS3(t *testing.T) {
	cli, fake := startPrefix(t, nil)
	cli.Must("edit", prefixURL, "--rename-class", "label:cat=lion")
	cli.Must("edit", prefixURL+"/data", "--where", "label = 'dog'", "--move-to", "dogs")
	cli.Must("verify", prefixURL)
	contains(t, cli.Must("ls", "-R", "--name={label}/{name}", prefixURL).Stdout, "data/train/lion/train_00003.jpg", "data/dogs/dog/train_00001.jpg")
	wantNothingHidden(t, fake)
}

func TestAMountThatIsKilledHalfWayThroughACommitToS3(t *testing.T) {
	testutil.NeedFUSE(t)
	var kill atomic.Pointer[func()]
	cli, fake := startPrefix(t, func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodPut || !strings.HasSuffix(r.URL.Path, "/README.md") {
			return false
		}
		if f := kill.Swap(nil); f != nil {
			(*f)()
			return s3test.Refuse(w, http.StatusServiceUnavailable, "SlowDown")
		}
		return false
	})
	m := cli.MountAt("mnt", "--rw", prefixURL)
	kill.Store(new(func() { m.Signal(unix.SIGKILL) }))
	cli.Shell("cp mnt/data/test/test_00003.jpg mnt/data/train/copy.jpg")
	fails(t, cli.Run("commit", "mnt"))
	m.Unmount()
	cli.Must("verify", "--cache-dir=other-cache", prefixURL)
	cli.Must("commit", prefixURL)
	if listed := cli.Must("ls", "-R", prefixURL).Stdout; strings.Count(listed, "copy") != 1 {
		t.Errorf("the new row is not there once: %s", listed)
	}
	wantNothingHidden(t, fake)
}

func TestEditingAPackedTreeInS3(t *testing.T) {
	testutil.NeedFUSE(t)
	cli, fake := packSample(t), s3test.StartFake(t, nil)
	cli.Env = append(cli.Env, s3test.Env(fake.Endpoint)...)
	cli.Must("pack", "--shard-size=1K", "src", prefixURL)
	for _, location := range []string{prefixURL, "s3://tables/new"} {
		m := cli.MountAt("mnt", "--rw", "--shard-size=1K", location)
		cli.Shell("echo one > mnt/zz; parquetfs commit mnt; echo two > mnt/aa; rm -rf mnt/bin; mv mnt/zz mnt/mm")
		want := describe(t, m.Dir)
		m.Unmount()
		cli.Must("verify", location)
		m = cli.MountAt("mnt", location)
		expectSame(t, describe(t, m.Dir), want)
		m.Unmount()
	}
	wantNothingHidden(t, fake)
}
