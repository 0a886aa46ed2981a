package publish_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/storetest"
)

// datasets makes a dataset, some links into it, and files that have nothing to do with it.
func datasets(t *testing.T) (dir string) {
	dir = t.TempDir()
	storetest.WriteFile(t, dir+"/repo/README.md", []byte("---\nconfigs: []\n---\n"))
	for _, name := range []string{"repo/data/a.parquet", "repo/data/b.parquet", "plain/a.parquet", "plain/b.parquet", "plain/README.md", "linked/c.parquet"} {
		storetest.WriteFile(t, filepath.Join(dir, name), nil)
	}
	for link, to := range map[string]string{"alias": "repo/data", "shard.parquet": "repo/data/a.parquet", "linked/a.parquet": "../plain/a.parquet"} {
		testutil.Check(t, os.Symlink(to, filepath.Join(dir, link)))
	}
	return dir
}

func TestATableHasOneWriterUnderAnyName(t *testing.T) {
	t.Setenv("HF_ENDPOINT", "http://127.0.0.1:9") // nothing is opened
	t.Chdir(datasets(t))
	cache := t.TempDir()
	for _, c := range []struct {
		a, b    string
		exclude bool
	}{
		{"repo", "repo/", true}, {"repo", "repo/data", true}, {"repo", "repo/data/a.parquet", true},
		{"repo/data/a.parquet", "repo/data/b.parquet", true}, {"repo", "repo/data/new.parquet", true},
		{"repo", "alias", true}, {"alias", "shard.parquet", true}, {"alias/../data", "repo", true},
		{"plain", "plain/a.parquet", true}, {"linked", "linked/a.parquet", true},
		{"plain/a.parquet", "plain/b.parquet", false}, {"repo", "plain", false}, {"linked/c.parquet", "plain", false},
		{"s3://b/repo", "s3://b/repo/", true}, {"s3://b/repo/", "s3://b/repo/data/a.parquet", true},
		{"s3://b/repo", "s3://b/repo2", false}, {"s3://b/a.parquet", "s3://b/b.parquet", false},
		{"hf://datasets/o/n/data", "hf://datasets/O/N@main/other", true}, {"hf://datasets/o/n", "hf://datasets/o/n@dev", false},
	} {
		for _, order := range [][2]string{{c.a, c.b}, {c.b, c.a}} {
			wantSecond := func(while, advice string) {
				t.Helper()
				second, err := publish.Hold(t.Context(), order[1], cache)
				if err == nil {
					second.Release()
				}
				if errors.Is(err, publish.ErrLocked) != c.exclude || err != nil && !strings.Contains(err.Error(), advice) {
					t.Errorf("while %s %s, %s gives %v", order[0], while, order[1], err)
				}
			}
			first := testutil.Must(publish.Hold(t.Context(), order[0], cache))
			wantSecond("is held", "being written")
			journal := storetest.WriteFile(t, filepath.Join(first.Home, publish.SegmentPrefix+"1"), nil)
			first.Release()
			wantSecond("has edits", "parquetfs commit "+first.Source)
			testutil.Check(t, os.Remove(journal))
			testutil.Must(publish.Hold(t.Context(), order[0], cache)).Release()
		}
	}
	wantEntries(t, "repo/data", "a.parquet", "b.parquet")
	wantEntries(t, cache+"/staging")
}

func TestWritersOfOneTableTakeTurns(t *testing.T) {
	dir := datasets(t)
	var inside atomic.Int32
	var writers sync.WaitGroup
	for _, name := range []string{"repo", "repo/data", "alias/a.parquet", "repo/data/b.parquet"} {
		writers.Go(func() {
			staging := testutil.Must(publish.LocateStaging(filepath.Join(dir, name), ""))
			for range 5 {
				lock := testutil.Must(staging.Lock(t.Context(), sys.OS{}))
				if inside.Add(1) > 1 {
					t.Error("two writers hold the lock")
				}
				time.Sleep(time.Millisecond)
				inside.Add(-1)
				lock.Release()
			}
		})
	}
	writers.Wait()
}

func TestJournalsUnderTwoNamesCanBothBeCommitted(t *testing.T) {
	dir := datasets(t)
	storetest.WriteFile(t, dir+"/.repo.parquetfs/journal-1", nil)
	storetest.WriteFile(t, dir+"/repo/.data.parquetfs/journal-1", nil)
	for _, name := range []string{"/repo", "/repo/data"} {
		testutil.Must(testutil.Must(publish.LocateStaging(dir+name, "")).Lock(t.Context(), sys.OS{})).Release()
	}
}

func TestAJobHoldsTheLockWhileItReplaces(t *testing.T) {
	s, dir := storetest.NewStore(t, store.Config{}), datasets(t)
	out := testutil.Must(publish.NewOutput(s, dir+"/shard.parquet", false, true))
	_, err := publish.Hold(t.Context(), dir+"/repo", "")
	storetest.WantIs(t, err, publish.ErrLocked)
	_, err = publish.NewOutput(s, dir+"/repo/data/new.parquet", false, false)
	storetest.WantIs(t, err, publish.ErrLocked)
	// A reader does not wait for it.
	testutil.Must(testutil.Must(publish.LocateStaging(dir+"/repo", "")).Await(t.Context()))
	testutil.Check(t, storetest.Fill(t, out, "", []byte("new")).Publish(t.Context()))
	wantEntries(t, dir+"/repo/data", "a.parquet", "b.parquet")
}
