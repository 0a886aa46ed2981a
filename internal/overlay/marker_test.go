package overlay

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/storetest"
)

// These test package publish, and are here for the simulated disk.

// reshuffle has all that a commit can do: a chain and a cycle of renames, new files under
// freed names, a new folder, a folder that is emptied, and the cards.
var reshuffle = struct {
	old, next map[string]string
	files     []string
	change    publish.Change
}{
	old: map[string]string{
		"README.md": "card", ".huggingface.yaml": "yaml", "data/0.parquet": "a", "data/1.parquet": "b",
		"data/x.parquet": "x", "data/y.parquet": "y", "gone/deep/0.parquet": "c", "data/z.parquet": "z",
	},
	next: map[string]string{
		"README.md": "new card", ".huggingface.yaml": "yaml", "data/0.parquet": "new", "data/1.parquet": "a", "data/z.parquet": "b",
		"data/x.parquet": "y", "data/y.parquet": "x", "new/deep/0.parquet": "d",
	},
	files: []string{"README.md", "data/0.parquet", "new/deep/0.parquet"},
	change: publish.Change{
		Renamed: []publish.Rename{
			{From: "data/0.parquet", To: "data/1.parquet"}, {From: "data/1.parquet", To: "data/z.parquet"},
			{From: "data/x.parquet", To: "data/y.parquet"}, {From: "data/y.parquet", To: "data/x.parquet"},
		},
		Obsolete: []string{"gone/deep/0.parquet", "data/z.parquet"},
	},
}

func imageOf(files map[string]string) image {
	img := image{}
	for name, content := range files {
		img["repo/"+name] = []byte(content)
		for dir := "repo/" + name; dir != "."; {
			dir = path.Dir(dir)
			img[dir] = nil
		}
	}
	return img
}

// holds compares all but the drafts.
func holds(t *testing.T, root string, files map[string]string) bool {
	disk := newSimDisk(t, root)
	defer disk.close()
	found := disk.crash(newRandom(0), 1)
	maps.DeleteFunc(found, func(name string, _ []byte) bool { return strings.Contains(name, publish.DraftPrefix) })
	return maps.EqualFunc(found, imageOf(files), bytes.Equal)
}

func committerOf(t *testing.T, root string, disk sys.Disk) publish.Committer {
	return testutil.Must(publish.NewCommitter(publish.Config{Store: storetest.NewStore(t, store.Config{}), Location: root + "/repo", Disk: disk}))
}

// startReshuffle leaves the drafts durable, as a writer does before it publishes.
func startReshuffle(t *testing.T, root string) (*simDisk, publish.Committer, publish.Identity, publish.Change) {
	imageOf(reshuffle.old).restore(t, root)
	disk := newSimDisk(t, root)
	committer := committerOf(t, root, disk)
	base := testutil.Must(committer.Identify(t.Context()))
	committer.Distrust()
	drafts := publish.NewDrafts(disk, committer, true)
	for _, name := range reshuffle.files {
		out := testutil.Must(drafts.Create())
		testutil.Must(out.Write([]byte(reshuffle.next[name])))
		testutil.Check(t, out.Finish(name))
	}
	testutil.Check(t, disk.Sync(committer.DraftDir(true)))
	change := drafts.Change()
	change.Renamed, change.Obsolete = reshuffle.change.Renamed, reshuffle.change.Obsolete
	return disk, committer, base, change
}

func TestFolderCommitSurvivesACrashAtEveryStep(t *testing.T) {
	root, random := fastDir(t), newRandom(1)
	disk, committer, base, change := startReshuffle(t, root)
	var crashes []image
	disk.step = func() error {
		for _, chance := range []float64{0, 0.5, 0.5, 1} {
			crashes = append(crashes, disk.crash(random, chance))
		}
		return nil
	}
	next := testutil.Must(committer.Publish(t.Context(), base, change))
	disk.crash(random, 0).restore(t, root)
	if !holds(t, root, reshuffle.next) {
		t.Fatal("the commit is not durable")
	}
	s, finished := storetest.NewStore(t, store.Config{}), 0
	for i, img := range crashes {
		img.restore(t, root)
		// A reader comes first to every other one, by one of the folder's names.
		if i%2 == 0 {
			if place := []string{"/repo", "/repo/data", ""}[i/2%3]; i%8 == 0 {
				testutil.Check(t, testutil.Must(publish.Open(s, root+"/repo/data/1.parquet")).Close())
			} else {
				testutil.Must(publish.Survey(s, root+place))
			}
			if holds(t, root, reshuffle.next) {
				finished++
			} else if !holds(t, root, reshuffle.old) {
				t.Fatalf("after crash %d a reader sees a mix", i)
			}
		}
		got, err := committerOf(t, root, quickDisk{}).Publish(t.Context(), base, change)
		if err != nil || !maps.Equal(got, next) || !holds(t, root, reshuffle.next) {
			t.Fatalf("after crash %d the journal's recovery gives %v, %v", i, got, err)
		}
	}
	if finished < 20 {
		t.Errorf("readers finished only %d of %d crashes", finished, len(crashes))
	}
}

func TestFolderCommitCanBeRepeatedAfterAFaultAtEveryStep(t *testing.T) {
	root := fastDir(t)
	for failAt, steps := 1, 1; failAt <= steps; failAt++ {
		disk, committer, base, change := startReshuffle(t, root)
		steps = 0
		disk.step = func() error {
			steps++
			if steps == failAt {
				return syscall.EIO
			}
			return nil
		}
		_, err := committer.Publish(t.Context(), base, change)
		if err != nil {
			_, err = committer.Publish(t.Context(), base, change)
		}
		left, _ := filepath.Glob(root + "/repo/.parquetfs*")
		img := disk.crash(newRandom(0), 0)
		disk.close()
		img.restore(t, root)
		_ = os.RemoveAll(root + "/repo/gone") // an empty folder that cannot be removed stays
		if err != nil || len(left) > 0 || !holds(t, root, reshuffle.next) {
			t.Fatalf("after a fault at step %d: %v, leaving %q", failAt, err, left)
		}
	}
}

func TestCommitThatCannotBeFinishedIsRefusedAndKept(t *testing.T) {
	root := fastDir(t)
	disk, committer, base, change := startReshuffle(t, root)
	disk.step = func() error {
		if _, err := os.Stat(root + "/repo/data/1.parquet"); err != nil {
			return syscall.EIO
		}
		return nil
	}
	_, err := committer.Publish(t.Context(), base, change)
	testutil.WantError(t, err, "half way through a commit")

	draft, s := filepath.Join(root, "repo", change.Files[1].Draft), storetest.NewStore(t, store.Config{})
	testutil.Check(t, os.Rename(draft, root+"/aside"))
	_, err = publish.Survey(s, root+"/repo/data")
	testutil.WantError(t, err, "the new data/0.parquet is missing", draft)
	if errors.Is(err, fs.ErrNotExist) {
		t.Error("it passes for a missing table, which a writer would create")
	}
	publish.Sweep(sys.OS{}, root+"/repo")
	testutil.Check(t, os.Rename(root+"/aside", draft))
	testutil.Check(t, os.WriteFile(root+"/repo/README.md", []byte("by hand"), 0o600))
	_, err = publish.Survey(s, root+"/repo")
	testutil.WantError(t, err, "README.md has been changed since, and must be moved away")
	testutil.Check(t, os.Remove(root+"/repo/README.md"))
	testutil.Must(publish.Survey(s, root+"/repo"))
	if !holds(t, root, reshuffle.next) {
		t.Error("the commit was not finished")
	}
}
