package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/internal/testutil/s3test"
)

const deltaURL = "s3://tables/delta"

// deltaInS3 is a stand-in S3 with a Delta table, behind a proxy.
type deltaInS3 struct {
	*clitest.CLI
	fake *s3test.Fake
	// onWrite, unless nil, gets each request that changes something, and reports whether it is answered.
	onWrite atomic.Pointer[func(r *http.Request, pass func()) bool]
}

func startDeltaInS3(t *testing.T) *deltaInS3 {
	d := &deltaInS3{CLI: clitest.New(t), fake: s3test.StartFake(t, nil)}
	forward := httputil.NewSingleHostReverseProxy(testutil.Must(url.Parse(d.fake.Endpoint)))
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		hook := d.onWrite.Load()
		if hook != nil && r.Method != http.MethodGet && r.Method != http.MethodHead &&
			!(*hook)(r, func() { forward.ServeHTTP(httptest.NewRecorder(), r) }) {
			panic(http.ErrAbortHandler)
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	d.Env = append(d.Env, s3test.Env(proxy.URL)...)
	d.reset(t)
	return d
}

func (d *deltaInS3) reset(t *testing.T) {
	d.fake.Clear()
	for name, data := range contentsBelow(t, testutil.Testdata("lake", "made", "delta-history")) {
		d.fake.Put("delta/"+name, []byte(data), nil)
	}
}

func (d *deltaInS3) ourCommits() (count int) {
	objects, _, _ := d.fake.State()
	for key, object := range objects {
		if strings.HasSuffix(key, ".json") && strings.Contains(string(object.Data), `"engineInfo":"parquetfs"`) {
			count++
		}
	}
	return count
}

func TestADeltaCommitInS3LandsOnceAfterEachLostAnswerOrKill(t *testing.T) {
	testutil.NeedFUSE(t)
	d := startDeltaInS3(t)
	for _, fault := range []string{"lost answer", "kill before", "kill after"} {
		for step := int32(1); ; step++ {
			d.reset(t)
			mount := d.MountAt("mnt", "--rw", deltaURL)
			d.Shell("printf one > mnt/new.txt; printf two > mnt/a.txt")
			var writes atomic.Int32
			d.onWrite.Store(new(func(_ *http.Request, pass func()) bool {
				if writes.Add(1) != step {
					return true
				}
				if fault != "kill before" {
					pass()
				}
				if fault != "lost answer" {
					mount.Signal(unix.SIGKILL)
				}
				return false
			}))
			r := d.Run("commit", "mnt")
			d.onWrite.Store(nil)
			mount.Unmount()
			if r.Status != 0 {
				d.Must("commit", deltaURL)
			}
			if got := d.Must("cat", deltaURL, "new.txt", "a.txt").Stdout; got != "onetwo" || d.ourCommits() != 1 {
				t.Fatalf("%s at step %d: got %q in %d commits", fault, step, got, d.ourCommits())
			}
			if writes.Load() < step {
				break
			}
		}
	}
}

func TestTwoWritersRaceForADeltaVersion(t *testing.T) {
	testutil.NeedFUSE(t)
	d := startDeltaInS3(t)
	// As if on two machines, which share no lock.
	first, second := d.MountAt("first", "--rw", deltaURL), d.MountAt("second", "--rw", "--cache-dir=other", deltaURL)
	d.Shell("printf 1 > first/one.txt; printf 2 > second/two.txt; rm second/a.txt")
	var isHeld atomic.Bool
	d.onWrite.Store(new(func(r *http.Request, _ func()) bool {
		if strings.HasSuffix(r.URL.Path, ".json") && !isHeld.Swap(true) {
			d.Run("commit", "second")
		}
		return true
	}))
	d.Must("commit", "first")
	if got := d.Must("ls", deltaURL).Stdout; got != "d.txt\ne.txt\none.txt\ntwo.txt\n" || d.ourCommits() != 2 {
		t.Errorf("got %q in %d commits", got, d.ourCommits())
	}
	// The first mount still shows the file that the second has removed.
	d.Shell("printf again > first/a.txt")
	fails(t, d.Run("commit", "first"), "commit --reapply")
	d.Must("discard", "first")
	first.Unmount()
	second.Unmount()
}

func TestADeltaTableOnDiskKeepsAKilledMountsEditsOverAnAppend(t *testing.T) {
	t.Parallel()
	keepsEditsOverAnAppend(t, "parquetfs discard $TABLE a.txt; parquetfs commit $TABLE")
	keepsEditsOverAnAppend(t, "parquetfs commit --reapply $TABLE; test $(parquetfs cat $TABLE a.txt) = two")
}

func keepsEditsOverAnAppend(t *testing.T, wayOut string) {
	cli := withMadeLakes(t)
	const table = "lakes/delta-history"
	mount := cli.MountAt("mnt", "--rw", table)
	cli.Shell("printf two > mnt/a.txt; printf three > mnt/e.txt; sync mnt/e.txt")
	mount.Signal(unix.SIGKILL)
	mount.Unmount()

	commits := testutil.Must(filepath.Glob(cli.Path(table, "_delta_log", "*.json")))
	theirs := testutil.Must(filepath.Glob(testutil.Testdata("lake", "troubles", "iceberg-moved-from-delta", "part-*")))[0]
	write(t, cli.Path(table, "theirs.parquet"), read(t, theirs))
	write(t, cli.Path(table, "_delta_log", fmt.Sprintf("%020d.json", len(commits))), `{"add":{"path":"theirs.parquet"}}`)
	contains(t, cli.Must("status", table).Stdout, "modified a.txt")
	fails(t, cli.Run("commit", table), "a.txt is taken") // one of their rows has that name
	cli.Shell("TABLE=" + table + "; " + wayOut)
	if got := cli.Must("cat", table, "e.txt", "b.txt").Stdout; got != "threeb delta" {
		t.Errorf("got %q", got)
	}
}

func TestADeltaFeatureThatIsNotWrittenIsRefusedAtMount(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t)
	testutil.Check(t, os.CopyFS(cli.Path("t"), os.DirFS(testutil.Testdata("lake", "troubles", "delta-variant-beside-text"))))
	fails(t, cli.Run("mount", "--rw", "t", "mnt"), "its column v holds variants (variantType)")
}
